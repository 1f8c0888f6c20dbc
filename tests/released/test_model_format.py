"""What each method stores is its format. A change to it needs a new version and a migration."""

from pathlib import Path

import numpy as np
import pytest

import sonar_atr
from sonar_atr import classify, detect, simulate
from sonar_atr.core.modelfile import FORMAT_VERSION, read_model_file

FORMAT_1 = Path(__file__).parent / "0.1.0"


def test_every_method_has_a_released_file():
    assert FORMAT_VERSION == 2
    methods = {read_model_file(path)[0] for path in FORMAT_1.glob("*.model")}
    assert methods == {*classify.METHODS, *detect.METHODS} - {"anomaly"}  # It learns nothing.


@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("*.model")), ids=lambda path: path.stem)
def test_a_released_model_is_saved_as_it_was_read(path, tmp_path):
    sonar_atr.load(path).save(tmp_path / "again")
    before, after = (read_model_file(file)[1] for file in (path, tmp_path / "again"))
    assert after.settings == before.settings
    assert after.arrays.keys() == before.arrays.keys()
    for name, array in before.arrays.items():
        np.testing.assert_array_equal(after.arrays[name], array, err_msg=name)


@pytest.mark.parametrize("method", classify.METHODS)
def test_a_new_classifier_stores_the_released_names_and_types(method):
    def layout(state):
        arrays = {name: (array.dtype, array.ndim) for name, array in state.arrays.items()}
        return set(state.settings), arrays

    model = classify.METHODS[method]().fit(*simulate.chips(2))
    state = model.state()
    for name in [name for name in state.arrays if name.startswith("trunk.") or name == "layers"]:
        del state.arrays[name]  # The network's own table describes these.
    assert layout(state) == layout(read_model_file(FORMAT_1 / f"{method}.model")[1])
    assert set(model.stored_settings) == set(model.get_params())
