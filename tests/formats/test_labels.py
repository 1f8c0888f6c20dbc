import json
import math
import unicodedata
from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sonar_atr.core.boxes import OrientedBox, upright_box
from sonar_atr.core.errors import FileError
from sonar_atr.core.frames import Frame
from sonar_atr.core.geometry import Fan, Geometry
from sonar_atr.core.targets import LabelledFrame, Target
from sonar_atr.formats.images import encode_image
from sonar_atr.formats.labels import (
    holds_labels,
    read_labels,
    read_sources,
    write_coco,
    write_yolo_obb,
)

IMAGE = np.random.default_rng(0).integers(0, 256, (100, 200), dtype=np.uint8)
PNG = encode_image(IMAGE, "png")
HULL = OrientedBox(100, 50, 60, 20, 240)
BOW = HULL.corners[:2].mean(axis=0)


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(content) if isinstance(content, dict) else content
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return folder


def coco(*notes, name="a.png", label="hull", **image):
    return {
        "images": [{"id": 7, "file_name": name, "width": 200, "height": 100} | image],
        "categories": [
            {"id": 1, "name": label, "keypoints": ["stern", "bow"]},
            {"id": 2, "name": "bow", "supercategory": "bow"},
        ],
        "annotations": [{"image_id": 7, "category_id": 1} | note for note in notes],
    }


def voc(*objects, name="a.png"):
    head = f"<filename>{name}</filename><size><width>0</width></size>"
    return f"<annotation>{head}{''.join(objects)}</annotation>"


def voc_box(label, *span, more=""):
    sides = "".join(
        f"<{t}>{v}</{t}>" for t, v in zip(["xmin", "ymin", "xmax", "ymax"], span, strict=True)
    )
    return f"<object><name>{label}</name><bndbox>{sides}</bndbox>{more}</object>"


def labelme(*shapes, name="a.png"):
    drawn = [
        {"label": label, "shape_type": kind, "points": np.array(points).tolist()}
        for label, kind, points in shapes
    ]
    return {"imagePath": name, "imageWidth": 200, "imageHeight": 100, "shapes": drawn}


def yolo_line(number, points):
    return f"{number} " + " ".join(map(str, (np.array(points) / (200, 100)).flat))


def only_target(path):
    (frame,) = read_labels(path)
    (target,) = frame.targets
    return target


BOX = {"bbox": [20, 30, 60, 20]}
LINE = "0 0.25 0.4 0.3 0.2"
LAYOUTS = {
    "coco": {"a.png": PNG, "l.json": coco(BOX)},
    "coco with the box as a polygon": {
        "a.png": PNG,
        "l.json": coco(BOX | {"segmentation": [[20, 30, 80, 30, 80, 50, 20, 50]]}),
    },
    "coco with numbers as text": {
        "a.png": PNG,
        "l.json": coco({"bbox": ["20", "30", "60", "20"], "iscrowd": "0", "image_id": "7"}),
    },
    "coco with a mask": {
        "images/a.png": PNG,
        "annotations/l.json": coco(BOX | {"segmentation": {"counts": "x"}}),
    },
    "coco's own layout": {"val2017/a.png": PNG, "annotations/instances_val2017.json": coco(BOX)},
    "coco from windows": {
        unicodedata.normalize("NFD", "Dive 1/épave.PNG"): PNG,
        "L.JSON": b"\xef\xbb\xbf"
        + json.dumps(coco(BOX, name="C:\\Users\\me\\dive 1\\épave.png", label=" hull "), indent=1)
        .replace("\n", "\r\n")
        .encode(),
    },
    "yolo flat": {"a.png": PNG, "a.txt": LINE, "classes.txt": "hull\n", "README.txt": "hello"},
    "yolo from windows": {
        "Images/a.b.PNG": PNG,
        "Images/Thumbs.db": "x",
        "Labels/a.b.TXT": f"\ufeff{LINE} \r\n\r\n",
        "Labels/classes.txt": "\ufeffhull\r\n",
    },
    "yolo by ultralytics": {
        "images/train/a.png": PNG,
        "labels/train/a.txt": LINE,
        "data.yaml": "path: D:\\sets\\x\ntrain: images/train\ntest:\nnames:\n  0: hull",
    },
    "yolo by roboflow": {
        "train/images/a.png": PNG,
        "train/labels/a.txt": LINE,
        "data.yaml": "train: ../train/images\nnames: ['hull']",
    },
    "yolo with a list": {
        "images/a.png": PNG,
        "labels/a.txt": LINE,
        "train.txt": "./images/a.png\n",
        "set.yml": "train: train.txt\nnames: [hull]",
    },
    "yolo by darknet": {
        "obj_train_data/a.png": PNG,
        "obj_train_data/a.txt": LINE,
        "obj.names": "hull",
    },
    "voc": {
        "JPEGImages/a.png": PNG,
        "SegmentationClass/a.png": PNG,
        "Annotations/a.xml": voc(voc_box("hull", 20, 30, 80, 50)),
    },
    "voc renamed": {
        "b.png": PNG,
        "b.XML": voc(voc_box("hull", 80, 50, 20, 30), name="old.jpg").encode("utf-16"),
    },
    "labelme": {
        "a.png": PNG,
        "a.json": labelme(("hull", "rectangle", [(80, 30), (20, 50)])),
        "meta.json": {"a": 1},
    },
    "labelme apart": {
        "pics/a.png": PNG,
        "out/a.json": labelme(("hull", "rectangle", [(20, 30), (80, 50)]), name="..\\pics\\a.png"),
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_box(tmp_path, layout):
    put(tmp_path, LAYOUTS[layout])
    assert holds_labels(tmp_path)
    target = only_target(tmp_path)
    assert (target.label, target.is_oriented) == ("hull", False)
    assert target.bbox == pytest.approx((20, 30, 60, 20))
    assert np.array_equal(read_labels(tmp_path)[0].load().image, IMAGE)


@pytest.mark.parametrize(
    ("layout", "path"),
    [
        ("voc", "Annotations"),
        ("voc", "Annotations/a.xml"),
        ("labelme", "a.json"),
        ("yolo flat", "a.txt"),
        ("yolo flat", "classes.txt"),
        ("yolo by ultralytics", "data.yaml"),
        ("yolo by ultralytics", "images/train"),
        ("yolo by roboflow", "train"),
        ("yolo by roboflow", "train/labels"),
    ],
)
def test_any_part_of_a_set_may_be_named(tmp_path, monkeypatch, layout, path):
    monkeypatch.chdir(put(tmp_path, LAYOUTS[layout]))
    assert only_target(path).label == "hull"


POLYGON = {"segmentation": [HULL.corners.ravel().tolist()]}
TURNED = "<robndbox><cx>100</cx><cy>50</cy><w>60</w><h>20</h><angle>2.617994</angle></robndbox>"
BOWS = {
    "coco keypoint": {"l.json": coco(POLYGON | {"keypoints": [0, 0, 0, *BOW, 2]})},
    "coco class": {"l.json": coco(POLYGON, {"category_id": 2, "bbox": [*(BOW - 1), 2, 2]})},
    "cvat": {
        "l.json": coco(
            {
                "bbox": [70, 40, 60, 20],
                "attributes": {"rotation": 150},
                "keypoints": [0, 0, 0, *BOW, 1],
            }
        )
    },
    "yolo class": {
        "classes.txt": "hull\nBow",
        "a.txt": yolo_line(1, [BOW, (3, 3)]) + "\n" + yolo_line(0, np.roll(HULL.corners, 1, 0)),
    },
    "yolo order": {
        "data.yaml": "names: [hull]\nbow_first: [hull]",
        "a.txt": yolo_line(0, HULL.corners),
    },
    "voc": {
        "a.xml": voc(
            voc_box("bow", *(BOW - 2), *(BOW + 2)), f"<object><name>hull</name>{TURNED}</object>"
        )
    },
    "labelme": {"a.json": labelme(("hull", "polygon", HULL.corners), ("bow", "point", [BOW + 2]))},
}


@pytest.mark.parametrize("way", BOWS)
def test_every_format_marks_the_bow(tmp_path, way):
    target = only_target(put(tmp_path, {"a.png": PNG} | BOWS[way]))
    assert target.has_heading
    assert astuple(target.box) == pytest.approx(astuple(HULL), abs=1e-3)


def test_a_bow_turns_an_upright_box(tmp_path):
    # An ellipse 60 long and 20 wide, heading 240, spans 52.9 by 34.6.
    boxes = voc_box("hull", 73.54, 32.68, 126.46, 67.32), voc_box("bow", *BOW, *BOW)
    target = only_target(put(tmp_path, {"a.png": PNG, "a.xml": voc(*boxes)}))
    assert astuple(target.box) == pytest.approx(astuple(HULL), abs=0.1)


def test_frames_without_labels_are_negatives(tmp_path, caplog):
    files = {
        "images/b.png": PNG,
        "images/c10.png": PNG,
        "images/c2.png": PNG,
        "labels/b.txt": "",
        "labels/c10.txt": LINE,
    }
    frames = read_labels(put(tmp_path, files))
    assert [(f.name, len(f.targets)) for f in frames] == [
        ("images/b.png", 0),
        ("images/c2.png", 0),
        ("images/c10.png", 1),
    ]
    assert "1 image(s) have no label file" in caplog.text
    assert frames[2].targets[0].label == "0"


def test_a_data_yaml_keeps_its_splits_apart(tmp_path):
    files = {
        f"{kind}/{s}/{s}.{end}": content
        for s in ("t", "v")
        for kind, end, content in [("images", "png", PNG), ("labels", "txt", LINE)]
    }
    put(tmp_path, files | {"data.yaml": "train: images/t\nval: [images/v]\nnames: [no]"})
    assert [frame.name for frame in read_labels(tmp_path)] == ["images/t/t.png"]
    (frame,) = read_labels(tmp_path, split="test")
    assert (frame.name, frame.targets[0].label) == ("images/v/v.png", "no")


def test_crowds_and_difficult_objects_are_ignored(tmp_path):
    hard = voc(voc_box("hull", 20, 30, 80, 50, more="<difficult>1</difficult>"))
    put(tmp_path, {"a.png": PNG, "a.xml": hard, "l.json": coco(BOX | {"iscrowd": 1})})
    for name in ("a.xml", "l.json"):
        (frame,) = read_labels(tmp_path / name)
        assert (frame.targets, frame.ignored) == ((), (OrientedBox(50, 40, 60, 20, 90),))


def test_overhanging_labels_are_clipped(tmp_path):
    box = OrientedBox(190, 50, 60, 20, 90)
    shapes = (
        ("hull", "polygon", box.corners),
        ("bow", "point", [(220, 50)]),
        ("rock", "rectangle", [(-5, -5), (10, 20)]),
    )
    hull, rock = read_labels(put(tmp_path, {"a.png": PNG, "a.json": labelme(*shapes)}))[0].targets
    assert astuple(hull.box) == pytest.approx((180, 50, 40, 20, 90), abs=1e-3)
    assert hull.bbox == pytest.approx((160, 40, 40, 20), abs=1e-3)
    assert rock.bbox == (0, 0, 10, 20)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (
            {"l.json": coco({"bbox": [200, 30, 60, 20]})},
            r"l\.json: a\.png: the 'hull' at \(230, 40\) lies wholly outside",
        ),
        ({"l.json": coco({"segmentation": [[-30, 10, 10, -30, -30, -30]]})}, "wholly outside"),
        ({"l.json": coco({"bbox": [20, 30, 0, 20]})}, "has no area"),
        ({"l.json": coco({"bbox": [20, 30, math.nan, 20]})}, "expected x, y numbers"),
        ({"l.json": coco({})}, "'bbox' is missing"),
        ({"l.json": coco(BOX, label=" ")}, r"l\.json: a\.png: a class has an empty name"),
        ({"l.json": coco(BOX | {"category_id": 9})}, "category_id 9"),
        ({"l.json": coco(BOX, name="gone.png")}, r"gone\.png: no such file"),
        ({"l.json": coco(BOX, width=400)}, "labelled at 400x100 but is 200x100"),
        ({"l.json": coco(BOX, resolution_m=-1)}, "resolution_m cannot be -1"),
        ({"l.json": coco(BOX), "a.png": "text"}, r"a\.png: not a PNG"),
        (
            {"l.json": coco(BOX), "m.json": coco(BOX)},
            r"several sets of labels \(l\.json, m\.json\)",
        ),
        ({"l.json": coco(BOX, {"category_id": 2, "bbox": [150, 80, 2, 2]})}, "lies on no object"),
        ({"l.json": '{"images": ['}, r"l\.json: not valid JSON"),
        ({"l.json": "[" * 200_000}, "nested too deeply"),
        ({"a.xml": "<annotation>"}, r"a\.xml: not valid XML"),
        ({"a.xml": voc("<object><name>x</name></object>")}, "no <xmin>"),
        ({"b.xml": voc(name="b.png")}, r"its image b\.png"),
        ({"a.txt": f"{LINE}\n0 50 40 60 20"}, r"a\.txt: line 2: 60 lies outside"),
        ({"a.txt": "0 0,25 0,4 0,3 0,2"}, "line 1: expected x, y numbers"),
        ({"a.txt": "0 0.5 0.5 -0.1 0.1"}, "negative size"),
        ({"a.txt": f"{LINE} 0.9"}, "found 6 value"),
        ({"a.txt": "1" + LINE[1:], "classes.txt": "hull"}, "class 1 is not among the 1"),
        ({"a.txt": "1" + LINE[1:], "classes.txt": "hull\n\nrock"}, "empty name"),
        ({"a.txt": LINE, "classes.txt": "épave".encode("cp1252")}, r"classes\.txt: not UTF-8"),
        ({"a.txt": LINE, "a.jpg": PNG}, "could belong to"),
        ({"a.txt": LINE, "data.yaml": "names: [a]\ntrain: gone"}, "gone does not exist"),
        (
            {"images/a.png": PNG, "labels/a.txt": LINE, "labels/b.txt": LINE},
            r"b\.txt: its image b ",
        ),
        ({}, "holds no COCO"),
    ],
)
def test_faults_name_the_file_and_the_cause(tmp_path, files, message):
    with pytest.raises(FileError, match=message):
        read_labels(put(tmp_path, {"a.png": PNG} | files))


JSON = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=6) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=8,
)


@given(
    st.sampled_from(
        [
            "bbox",
            "segmentation",
            "keypoints",
            "oriented_box",
            "attributes",
            "file_name",
            "width",
            "fan",
            "frame",
            "ignored",
            "id",
        ]
    ),
    JSON,
)
def test_any_value_gives_labels_or_a_clear_error(tmp_path, key, value):
    put(tmp_path, {"a.png": PNG, "l.json": coco(BOX | {key: value}, **{key: value})})
    try:
        target = only_target(tmp_path)
    except FileError:
        return
    assert np.isfinite(target.corners).all()


def test_classes_that_differ_only_in_case_get_a_warning(tmp_path, caplog):
    boxes = voc_box("hull", 20, 30, 80, 50), voc_box("Hull", 90, 30, 150, 50)
    read_labels(put(tmp_path, {"a.png": PNG, "a.xml": voc(*boxes)}))
    assert "'Hull' and 'hull' count as two classes" in caplog.text


def test_class_folders_hold_no_labels(tmp_path):
    put(
        tmp_path,
        {
            "rock/a.png": PNG,
            "mine/b.png": PNG,
            "README.txt": "hello",
            "info.json": {"a": 1},
            "classes.txt": "rock\nmine",
        },
    )
    assert not holds_labels(tmp_path)


def test_coco_may_name_a_frame_of_a_log(tmp_path):
    (source,) = read_sources(
        put(tmp_path, {"dive.aris": "DDF", "l.json": coco(BOX, name="dive.aris", frame=12)})
    )
    assert (source.file, source.frame, source.targets[0].bbox) == (
        tmp_path / "dive.aris",
        12,
        (20, 30, 60, 20),
    )


@given(
    st.floats(0, 359.9),
    st.floats(5, 40),
    st.floats(5, 40),
    st.sampled_from(["no", "007", "a: b", "épave #1"]),
)
def test_writers_round_trip(tmp_path_factory, angle, length, width, label):
    folder = tmp_path_factory.mktemp("labels")
    box = OrientedBox(100, 50, length, width, angle)
    hull = Target(label=label, box=box, bbox=upright_box(box.corners), has_heading=True)
    rock = Target(
        label="rock", box=OrientedBox(30, 20, 20, 10, 90), bbox=(20, 15, 20, 10), is_oriented=False
    )
    geometry = Geometry(0.05, fan=Fan(100, 0, 120, 99, 3))
    full = LabelledFrame(
        name="../dive 1.xtf#3",
        load=lambda: Frame(IMAGE, geometry),
        targets=(hull, rock),
        group="g",
        ignored=(HULL,),
        rejected=(box,),
    )
    frames = [full, replace(full, targets=())]
    write_coco(frames, folder / "coco" / "labels.json")
    write_yolo_obb(frames, folder / "yolo")
    for name in ("yolo", "coco"):
        one, other = sorted(read_labels(folder / name), key=lambda frame: -len(frame.targets))
        assert [(t.label, t.has_heading) for t in one.targets] == [(label, True), ("rock", False)]
        assert one.targets[0].corners == pytest.approx(box.corners, abs=1e-2)
        assert one.targets[1].bbox == pytest.approx(rock.bbox, abs=1e-2)
        assert other.targets == ()
        assert np.array_equal(one.load().image, IMAGE)
    assert (one.load().geometry, one.group, one.ignored, one.rejected) == (
        geometry,
        "g",
        (HULL,),
        (box,),
    )
    assert not one.targets[1].is_oriented


def test_real_labels_agree_with_pycocotools(data):
    from pycocotools.coco import COCO

    oracle = COCO(str(data / "tank" / "few.json"))
    for frame, key in zip(read_labels(data / "tank" / "few.json"), oracle.imgs, strict=True):
        notes = oracle.imgToAnns[key]
        assert [t.label for t in frame.targets] == [
            oracle.cats[n["category_id"]]["name"] for n in notes
        ]
        assert np.allclose([t.bbox for t in frame.targets], [note["bbox"] for note in notes])
