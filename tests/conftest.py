import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=5000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(scope="session")
def data():
    """The folder of real sonar data, which is not ours to ship."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("SONAR_ATR_DATA", default))
    if not folder.is_dir():
        pytest.skip("needs real sonar data: set SONAR_ATR_DATA to its folder")
    return folder
