import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from made_up_scans import add_file, seen

import sonar_atr
from sonar_atr.core.errors import FileError
from sonar_atr.core.lengths import ClassLengths
from sonar_atr.formats.images import write_image
from sonar_atr.formats.labels import read_labels
from sonar_atr.survey.store import Store
from sonar_atr.survey.store.examples import Examples
from sonar_atr.workflows import teach
from sonar_atr.workflows.labelled import read_labelled
from sonar_atr.workflows.labelling import list_for_labelling
from sonar_atr.workflows.scan import rescan


def test_only_reviewed_contacts_teach_and_each_sighting_does(scan):
    with Store(scan) as store:
        twice, once = ([c.id for c in store.contacts() if c.sightings == n] for n in (2, 1))
        store.review(twice[0], status="confirmed", label="cone")
        store.review(once[0], status="confirmed")
        store.review(once[1], status="rejected")
        store.review(once[2], label="named but not judged")
        assert sorted(Examples(store).chips()[1]) == ["clutter", "cone", "cone", "target"]
        frames = Examples(store).frames()
    assert {target.label for frame in frames for target in frame.targets} == {"cone", "target"}
    assert any(frame.rejected for frame in frames)
    assert any(frame.ignored for frame in frames)


def test_training_says_what_it_lacks(scan):
    with pytest.raises(FileError, match="no contact is confirmed"):
        sonar_atr.train(scan)
    with Store(scan) as store:
        store.review(1, status="confirmed")
    with pytest.raises(FileError, match="two named classes, or rejected"):
        sonar_atr.train(scan, method="src")


def test_a_taught_classifier_refuses_a_class_of_another_length(scan, tmp_path):
    with Store(scan) as store:
        for contact in store.contacts()[:4]:
            store.review(contact.id, status="confirmed", label=f"kind {contact.id % 2}")
        logs = [file.path for file in store.files()]
    sonar_atr.train(scan, out=tmp_path / "kinds.model")
    model = sonar_atr.load(tmp_path / "kinds.model")
    assert model.lengths_.plausibility("kind 0", 40) < 0.01
    assert {contact.label for contact in sonar_atr.scan(logs[0], model)} - {"unknown"}
    model.lengths_ = ClassLengths().including([("kind 0", 40), ("kind 1", 40)])
    assert {contact.label for contact in sonar_atr.scan(logs[0], model)} == {"unknown"}


def test_teaching_sinks_what_was_rejected(scan):
    with Store(scan) as store:
        before = {contact.id: contact.score for contact in store.contacts()}
        for contact_id in range(1, 9):
            store.review(contact_id, status="confirmed" if contact_id % 2 else "rejected")
    after = rescan(scan, [sonar_atr.train(scan)])
    assert {contact.id for contact in after} == set(before)
    gain = {contact.id: contact.score - before[contact.id] for contact in after}
    assert max(gain[i] for i in (2, 4, 6, 8)) < min(gain[i] for i in (1, 3, 5, 7))


def test_drawn_boxes_train_a_detector_that_finds_them_again(images):
    folder, frames = images
    list_for_labelling(folder)
    with Store(folder) as store:
        for file, frame in zip(store.files(), frames, strict=True):
            store.draw(file.open().sighting(frame.targets[0].corners, label="block"))
        assert teach.needs_detector(folder, Examples(store))
    contacts = rescan(folder, [sonar_atr.train(folder, method="hog-svm")])
    confirmed = {c.id: c.machine_label for c in contacts if c.status == "confirmed"}
    assert confirmed == {1: "block", 2: "block", 3: "block"}


def test_an_export_replaces_the_last_one(images):
    folder, frames = images
    list_for_labelling(folder)
    with Store(folder) as store:
        for file, frame in zip(store.files(), frames, strict=True):
            store.draw(file.open().sighting(frame.targets[0].corners, label="block"))
        teach.export_labels(folder)
        store.undo(3)
        store.review(2, status="unreviewed")
    labels = teach.export_labels(folder)
    assert len(read_labels(labels / "coco" / "labels.json")) == 1
    assert len(read_labels(labels / "yolo-obb")) == 1


def label_all(folder, frames):
    list_for_labelling(folder)
    with Store(folder) as store:
        for file, frame in zip(store.files(), frames, strict=True):
            draw(store, file, frame.targets[0].corners, f"in {file.path.stem}")


def draw(store, file, corners, label):
    return store.draw(replace(file.open().sighting(corners, label=label), file=file.name))[0]


def exported(folder, form):
    """Each exported picture's pixels, with the classes on it."""
    labels = teach.export_labels(folder) / {"coco": "coco/labels.json", "yolo": "yolo-obb"}[form]
    return {f.load().image.tobytes(): [t.label for t in f.targets] for f in read_labelled(labels)}


def test_boxes_stay_with_their_picture_through_moves_and_copies(images, tmp_path, caplog):
    folder, frames = images
    label_all(folder, frames)
    expected = exported(folder, "coco")
    assert sorted(expected.values()) == [[f"in frame-{i}"] for i in range(3)]
    (folder / "sub").mkdir()
    for i, name in enumerate("cab"):
        (folder / f"frame-{i}.png").rename(folder / f"sub/{name}.png")
    list_for_labelling(folder)
    copy = shutil.copytree(folder, tmp_path / "copy")
    list_for_labelling(copy)
    with Store(copy) as store:
        assert [file.path.parent for file in store.files()] == [copy / "sub"] * 3
    assert exported(copy, "coco") == expected
    (folder / "sub/c.png").unlink()
    write_image(np.full((90, 90), 7, "u1"), folder, "new")
    list_for_labelling(folder)
    assert exported(folder, "yolo") == {k: v for k, v in expected.items() if v != ["in frame-0"]}
    assert "c.png: is gone, so its reviews were left out" in caplog.text


def test_scanning_before_training_spoils_no_export(images):
    folder, frames = images
    label_all(folder, frames)
    expected = exported(folder, "yolo")
    contacts = sonar_atr.scan(folder, out=folder, threshold=0.05)
    assert any(contact.status == "unreviewed" for contact in contacts)
    assert exported(folder, "yolo") == expected


@pytest.mark.parametrize("name", ["clutter", "Unknown", None])
def test_a_negative_speaks_only_for_itself(images, name):
    folder, frames = images
    list_for_labelling(folder)
    with Store(folder) as store:
        first, second, _ = store.files()
        draw(store, first, frames[0].targets[0].corners, "block")
        stray = draw(store, second, [(10, 10), (30, 10), (30, 30), (10, 30)], name or "block")
        if name is None:
            store.review(stray, status="rejected")
        taught = [
            (len(f.targets), len(f.rejected), f.is_complete) for f in Examples(store).frames()
        ]
    assert taught == [(1, 0, True), (0, 1, False)]
    for form in ("coco", "yolo"):
        assert list(exported(folder, form).values()) == [["block"]]


def test_a_box_that_was_rejected_and_drawn_again_is_no_negative(images):
    folder, frames = images
    list_for_labelling(folder)
    with Store(folder) as store:
        file, corners = store.files()[0], frames[0].targets[0].corners
        store.review(draw(store, file, corners + 1, "block"), status="rejected")
        draw(store, file, corners, "block")
        assert Examples(store).chips()[1] == ["block"]


def test_confirming_guesses_does_not_make_later_ones_background(images, tmp_path):
    folder, _ = images
    contacts = sonar_atr.scan(folder, out=tmp_path / "out")
    with Store(tmp_path / "out") as store:
        for contact in contacts:
            store.review(contact.id, status="confirmed")
    assert len(sonar_atr.scan(folder, out=tmp_path / "out", threshold=0.05)) > len(contacts)
    labels = teach.export_labels(tmp_path / "out")
    assert any(frame.ignored for frame in read_labelled(labels / "coco/labels.json"))


def test_a_box_mostly_over_the_edge_is_clipped(images):
    folder, _ = images
    list_for_labelling(folder)
    with Store(folder) as store:
        draw(store, store.files()[0], [(-20, -20), (30, -20), (30, 40), (-20, 40)], "block")
    labels = teach.export_labels(folder)
    (box,) = json.loads((labels / "coco/labels.json").read_text())["annotations"]
    assert (box["bbox"], box["iscrowd"]) == (pytest.approx([0, 0, 30, 40]), 0)
    (text,) = (labels / "yolo-obb").rglob("*.txt")
    assert all(0 <= float(number) <= 1 for number in text.read_text().split()[1:])


def test_an_edited_export_is_set_aside(images):
    folder, frames = images
    label_all(folder, frames)
    labels = teach.export_labels(folder)
    (labels / "coco/labels.json").write_text("my corrections")
    (labels / "yolo-obb/notes.md").write_text("my notes")
    teach.export_labels(folder)
    assert [path.read_text() for path in labels.glob("set-aside/*/*/*")] == ["my corrections"]
    assert (labels / "yolo-obb/notes.md").read_text() == "my notes"


def test_a_tracked_object_is_never_background_and_keeps_its_track(images, tmp_path):
    trails = [tuple((frame, x + 10.0 * frame, 50.0) for frame in range(3)) for x in (60, 160)]
    tracks = [seen(60, frame=0, trail_px=trails[0]), seen(180, frame=2, trail_px=trails[1])]
    with Store(tmp_path / "out", create=True) as store:
        add_file(store, "images", tracks, kind="forward-looking")
        (file,) = store.files()
        wider = file.open().sighting([(40, 40), (90, 40), (90, 60), (40, 60)], frame=0)
        store.review(1, status="confirmed", box=replace(wider, file=file.name))
        assert [x for _, x, _ in store.contact(1).trail_px] == [65, 75, 85]
        (frame,) = Examples(store).frames()
        assert ([t.box.x for t in frame.targets], [box.x for box in frame.ignored]) == ([65], [160])
        store.review(2, status="confirmed")
        boxes = [[target.box.x for target in frame.targets] for frame in Examples(store).frames()]
    assert boxes == [[65, 160], [85, 180]]
