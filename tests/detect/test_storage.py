"""The names in a detector's file are its format. A change to them needs a migration."""

import json
import zipfile
from pathlib import Path

import sonar_atr

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0"
SHARED = {"classes", "heading_classes", "is_oriented", "threshold", "resolution_m", "look_deg"}
SHARED.add("framing")


def saved_again(name, folder):
    sonar_atr.load(RELEASED / f"{name}.model").save(folder / "again.model")
    with zipfile.ZipFile(folder / "again.model") as archive:
        settings = json.loads(archive.read("sonar-atr.json"))["settings"]
        return settings, {name.removesuffix(".npy") for name in archive.namelist()[1:]}


def test_what_hog_svm_stores(tmp_path):
    settings, arrays = saved_again("hog-svm", tmp_path)
    own = {"steps", "pyramid_ratio", "step_cells", "refine", "seed", "windows"}
    window = {"label", "shape", "cell_px", "cell_range_px", "is_oriented", "roundness"}
    assert set(settings) == SHARED | own
    assert set(settings["windows"][0]) == window
    assert arrays == {"finder.0", "heads.0", "biases.0", "seen"}
    assert set(settings["framing"]) == {
        "splits_waterfalls",
        "expects_waterfalls",
        "swath_px",
        "sizes_px",
    }


def test_what_hog_net_stores(tmp_path):
    settings, arrays = saved_again("hog-net-pretrained", tmp_path)
    own = {"seed", "pretrained", "steps", "scales", "views", "layers", "calibration"}
    own |= {"agreeing_iou", "class_weight", "second_guess", "lengths_m", "keep_examples"}
    assert set(settings) == SHARED | own
    assert set(settings["calibration"]) == {"slope", "bias"}
    assert settings["layers"][1] == ["a0", "stage2", 12, 1, "a", False, 1, False, True]
    assert {"a0.kernel", "out.bias", "backbone.layer2.0.downsample.0.kernel"} < arrays
