import pytest

import sonar_atr
from sonar_atr.core.errors import FileError
from sonar_atr.formats.labels import read_labels
from sonar_atr.survey.store import Store
from sonar_atr.workflows import teach
from sonar_atr.workflows.scan import list_for_labelling, rescan


def test_only_reviewed_contacts_teach_and_each_sighting_does(scan):
    with Store(scan) as store:
        twice, once = ([c.id for c in store.contacts() if c.sightings == n] for n in (2, 1))
        store.review(twice[0], status="confirmed", label="cone")
        store.review(once[0], status="confirmed")
        store.review(once[1], status="rejected")
        store.review(once[2], label="named but not judged")
        assert sorted(teach.reviewed_chips(store)[1]) == ["clutter", "cone", "cone", "target"]
        frames = teach.reviewed_frames(store)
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
            store.draw(teach.source_of(file).sighting(frame.targets[0].corners, label="block"))
        assert teach.needs_detector(store, store.contacts())
    contacts = rescan(folder, [sonar_atr.train(folder, method="hog-svm")])
    confirmed = {c.id: c.machine_label for c in contacts if c.status == "confirmed"}
    assert confirmed == {1: "block", 2: "block", 3: "block"}


def test_an_export_replaces_the_last_one(images):
    folder, frames = images
    list_for_labelling(folder)
    with Store(folder) as store:
        for file, frame in zip(store.files(), frames, strict=True):
            store.draw(teach.source_of(file).sighting(frame.targets[0].corners, label="block"))
        teach.export_labels(folder)
        store.undo(3)
        store.review(2, status="unreviewed")
    labels = teach.export_labels(folder)
    assert len(read_labels(labels / "coco" / "labels.json")) == 1
    assert len(read_labels(labels / "yolo-obb")) == 1
