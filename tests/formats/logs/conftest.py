import itertools
import json

import pytest

from sonar_atr.formats.logs import open_log


@pytest.fixture
def log_of(tmp_path):
    """Open bytes as a log. The file's name says nothing of its format."""
    numbers = itertools.count()

    def opened(*parts, name=None, **options):
        path = tmp_path / (name or f"log{next(numbers)}")
        path.write_bytes(b"".join(parts))
        return open_log(path, **options)

    return opened


@pytest.fixture(scope="session")
def expected(data):
    return json.loads((data / "logs" / "expected.json").read_text())
