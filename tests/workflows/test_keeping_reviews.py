"""Decisions stay with their content, settings with their logs, and people's files whole."""

import os
import shutil
import sqlite3
import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from log_files import uneven_bearings, write_bag
from survey_scenes import CYLINDER, distance_m, line_over, navigated

import sonar_atr
from sonar_atr import simulate
from sonar_atr.classify import SrcClassifier
from sonar_atr.core.errors import FileError
from sonar_atr.formats.logs.xtf.writer import write_xtf
from sonar_atr.report.page import write_report
from sonar_atr.survey.store import Store
from sonar_atr.survey.store.examples import Examples
from sonar_atr.workflows.scan import rescan

BLOCK = "block", 0.9, 0.8, 0.7
YEAR_S = 365 * 86400


def write_line(path, *things, later_s=0):
    line = line_over(things, pings=300).line(0)
    path.parent.mkdir(exist_ok=True)
    write_xtf(path, [navigated(line, time_s=line.navigation.time_s + later_s)])
    return path


def judge(out, **statuses):
    with Store(out) as store:
        for status, ids in statuses.items():
            for contact_id in ids:
                store.review(contact_id, status=status)
        return store.contacts()


@pytest.fixture(scope="module")
def two_lines(tmp_path_factory):
    survey = simulate.survey(lines=2, pings=500, samples=512, objects=6, out_m=(12, 28), seed=5)
    return survey, survey.write(tmp_path_factory.mktemp("lines"))[0].parent


@pytest.fixture
def logs(two_lines, tmp_path):
    return shutil.copytree(two_lines[1], tmp_path / "logs")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.mark.parametrize(
    ("status", "later_s", "out_m", "thing", "contacts"),
    [
        ("rejected", YEAR_S, 23, CYLINDER, 2),
        ("rejected", YEAR_S, 20, BLOCK, 2),
        ("rejected", 600, 20, BLOCK, 1),
        ("confirmed", 600, 20, BLOCK, 1),
        ("confirmed", YEAR_S, 20, BLOCK, 2),
        ("confirmed", YEAR_S, 23, CYLINDER, 2),
    ],
)
def test_what_a_verdict_covers_in_a_later_log(
    tmp_path, out, status, later_s, out_m, thing, contacts
):
    write_line(tmp_path / "logs/first.xtf", (150, 20, *BLOCK, 70))
    (first,) = sonar_atr.scan(tmp_path / "logs", out=out)
    judge(out, **{status: [first.id]})
    write_line(tmp_path / "logs/later.xtf", (150, out_m, *thing, 70), later_s=later_s)
    after = {contact.id: contact for contact in sonar_atr.scan(tmp_path / "logs", out=out)}
    judged = after.pop(first.id)
    assert (judged.status, judged.file, judged.x_px) == (status, first.file, first.x_px)
    assert [contact.status for contact in after.values()] == ["unreviewed"] * (contacts - 1)
    shown = contacts - (status == "rejected")
    assert (out / "contacts.gpx").read_text().count("<wpt") == shown


def test_a_replaced_log_keeps_its_reviews_to_itself_until_it_is_back(tmp_path, out, caplog):
    path = write_line(tmp_path / "logs/line.xtf", (150, 20, *CYLINDER, 70))
    original = path.read_bytes()
    (old,) = sonar_atr.scan(path, out=out)
    judge(out, confirmed=[old.id])
    write_line(path, (158, 21, *CYLINDER, 40))

    def chips():
        with Store(out) as store:
            return Examples(store).chips()[1]

    assert chips() == []
    assert "line.xtf: now holds other data" in caplog.text
    after = {contact.status: contact.file for contact in sonar_atr.scan(path, out=out)}
    assert after == {"confirmed": f"{path} (replaced)", "unreviewed": str(path)}
    assert chips() == []
    (path.parent / "old.xtf").write_bytes(original)
    after = {contact.status: contact.file for contact in sonar_atr.scan(path.parent, out=out)}
    assert after == {"confirmed": str(path.parent / "old.xtf"), "unreviewed": str(path)}
    assert chips() == ["target"]


def test_a_log_that_has_grown_is_the_same_log(tmp_path, out):
    path = write_line(tmp_path / "line.xtf", (80, 20, *CYLINDER, 70), (250, -20, *CYLINDER, 70))
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) * 6 // 10])
    (early,) = sonar_atr.scan(path, out=out)
    judge(out, confirmed=[early.id])
    path.write_bytes(whole)
    after = sorted(sonar_atr.scan(path, out=out), key=lambda contact: contact.ping)
    assert [(c.file, c.status) for c in after] == [
        (str(path), "confirmed"),
        (str(path), "unreviewed"),
    ]


def test_swapped_names_and_copies_change_no_contact(logs, out, caplog):
    before = sonar_atr.scan(logs, out=out)
    before = judge(out, confirmed=[before[0].id], rejected=[before[1].id])
    one, two = sorted(logs.glob("*.xtf"))
    os.utime(two, ns=(one.stat().st_atime_ns, one.stat().st_mtime_ns))
    sonar_atr.scan(logs, out=out)
    one.rename(logs / "spare"), two.rename(one), (logs / "spare").rename(two)
    shutil.copy(one, logs / "z.xtf")
    swapped = {str(one): str(two), str(two): str(one)}
    assert sonar_atr.scan(logs, out=out) == [replace(c, file=swapped[c.file]) for c in before]
    assert "z.xtf is a copy of" in caplog.text


def test_correcting_a_layback_leaves_one_contact_an_object(two_lines, logs, out):
    objects = two_lines[0].objects
    right = sonar_atr.scan(logs)
    wrong = sonar_atr.scan(logs, out=out, layback_m=8)
    assert len(wrong) > len(right) == len(objects)
    with Store(out) as store:
        for contact in wrong:  # Of two that are one object, one may be rejected as a duplicate.
            status = "confirmed" if contact.file.endswith("01.xtf") else "rejected"
            store.review(contact.id, status=status, note=f"note {contact.id}.")
    before = judge(out)
    after = sonar_atr.scan(logs, out=out, layback_m=0)
    assert len(after) == len(objects)
    assert all(min(distance_m(c, truth) for c in after) < 1 for truth in objects)
    assert all(f"note {contact.id}." in "".join(c.note for c in after) for contact in wrong)
    assert {c.status for c in after if c.sightings == 2} == {"confirmed"}
    with Store(out) as store:
        chips, *_ = Examples(store).chips()
    assert len({chip.tobytes() for chip in chips}) == len(chips) == len(wrong)
    again = sonar_atr.scan(logs, out=out, layback_m=8)
    assert [(c.id, c.status) for c in again] == [(c.id, c.status) for c in before]


def test_each_log_keeps_the_settings_given_for_it(logs, out, tmp_path):
    later = (logs / "line-02.xtf").rename(tmp_path / "line-02.xtf")
    sonar_atr.scan(logs, out=out, layback_m=20, offset_starboard_m=3)
    later.rename(logs / later.name)

    def settings(**options):
        sonar_atr.scan(logs, out=out, **options)
        with Store(out) as store:
            return [(f.settings.layback_m, f.settings.offset_starboard_m) for f in store.files()]

    assert settings() == [(20, 3), (None, 0)]
    (logs / "line-01.xtf").rename(logs / "renamed.xtf")
    assert settings(offset_starboard_m=0) == [(20, 0), (None, 0)]
    assert settings(reset_settings=True) == [(None, 0), (None, 0)]


def write_navigation(path, line):
    rows = np.column_stack([line.navigation.time_s, line.navigation.y + 0.01, line.navigation.x])
    np.savetxt(path, rows, "%.8f", ",", header="time,lat,lon", comments="")


def test_a_log_keeps_its_navigation_when_that_files_name_is_used_again(tmp_path):
    site = tmp_path / "site"
    site.mkdir()
    line = line_over([(150, 20, *CYLINDER, 70)], pings=300).line(0)
    write_xtf(site / "day-1.xtf", [line])
    write_navigation(site / "nav.csv", line)
    (first,) = sonar_atr.scan(site, out=site / "out", navigation=site / "nav.csv")
    later = navigated(line, time_s=line.navigation.time_s + 86400, y=line.navigation.y + 1)
    write_xtf(site / "day-2.xtf", [later])
    write_navigation(site / "nav.csv", later)
    both = sonar_atr.scan(site, out=site / "out", navigation=site / "nav.csv")
    assert sorted(c.lat for c in both) == [first.lat, pytest.approx(first.lat + 1, abs=1e-4)]
    site = site.rename(tmp_path / "moved")
    again = sonar_atr.scan(site, out=site / "out", offset_starboard_m=0.01)
    assert again.failures == []
    assert sorted(c.lat for c in again) == pytest.approx(sorted(c.lat for c in both), abs=1e-6)
    with Store(site / "out") as store:
        assert store.files()[0].open().sighting(first.corners_px).lat == pytest.approx(first.lat)


def test_each_log_keeps_the_models_given_for_it(logs, out):
    model = SrcClassifier().fit(*simulate.chips(2))
    sonar_atr.scan(logs / "line-01.xtf", model, out)

    def methods(**options):
        assert sonar_atr.scan(logs, out=out, **options).failures == []
        with Store(out) as store:
            return [[one["method"] for one in file.recipe["models"]] for file in store.files()]

    assert methods(layback_m=1) == [["src"], []]
    assert methods(reset_settings=True) == [[], []]


def test_a_box_stays_on_its_object_at_another_frequency(tmp_path, out):
    line = line_over([(150, 20, *CYLINDER, 70)], pings=300).line(0)
    coarse = [
        replace(s, frequency_hz=1e5, samples=np.ascontiguousarray(s.samples[:, ::2]))
        for s in line.swaths
    ]
    write_xtf(tmp_path / "line.xtf", [replace(line, swaths=(*line.swaths, *coarse))])
    (fine,) = sonar_atr.scan(tmp_path / "line.xtf", out=out)
    with Store(out) as store:
        store.review(fine.id, status="confirmed", box=store.sightings(fine.id)[0])
    (after,) = sonar_atr.scan(tmp_path / "line.xtf", out=out, frequency_khz=100)
    assert (after.id, after.status) == (fine.id, "confirmed")
    assert after.x_px == pytest.approx(fine.x_px / 2, abs=2)
    assert distance_m(after, fine) < 0.3


def test_another_topic_of_a_bag_takes_no_reviews(tmp_path, out):
    ping = np.random.default_rng(0).integers(20, 60, (200, len(uneven_bearings(64))), "u1")
    write_bag(tmp_path / "dive", "mcap", [("/fore", ping), ("/aft", ping)])
    assert sonar_atr.scan(tmp_path / "dive", out=out, topic="fore").failures == []
    assert sonar_atr.scan(tmp_path / "dive", out=out, topic="/fore").failures == []
    (failure,) = sonar_atr.scan(tmp_path / "dive", out=out, topic="/aft").failures
    assert "holds its topic /fore" in failure.cause


def test_unjudged_contacts_go_only_when_the_user_says(logs, out, caplog):
    before = sonar_atr.scan(logs, out=out)
    judge(out, confirmed=[before[-1].id])
    detector = sonar_atr.load(Path(__file__).parents[1] / "released/0.1.0/hog-svm.model")
    detector.threshold_ = 1.0  # It finds nothing.
    assert [c.id for c in rescan(out, [detector])] == [c.id for c in before]
    assert f"{len(before) - 1} unreviewed contact(s) were not found again" in caplog.text
    moved = sonar_atr.scan(logs / "line-01.xtf", detector, out, offset_starboard_m=0.5)
    alone = [(a, b) for a, b in zip(before, moved, strict=True) if a.sightings == 1]
    assert all(
        distance_m(a, b) == pytest.approx(0.5 * a.file.endswith("01.xtf"), abs=0.1)
        for a, b in alone
    )
    (left,) = sonar_atr.scan(logs, detector, out, drop_unreviewed=True)
    assert left.id == before[-1].id


def test_a_threshold_is_the_users_say(logs, out):
    before = sonar_atr.scan(logs, out=out)
    judge(out, confirmed=[before[-1].id])
    threshold = (before[0].score + before[1].score) / 2
    after = sonar_atr.scan(logs, out=out, threshold=threshold)
    assert [c.id for c in after] == [before[0].id, before[-1].id]
    assert sonar_atr.scan(logs, out=out) == after


@pytest.mark.parametrize("harm", [os.remove, lambda path: os.truncate(path, 0)])
def test_the_exports_of_a_lost_store_are_kept(logs, out, harm):
    sonar_atr.scan(logs, out=out)
    only_copy = (out / "contacts.csv").read_bytes()
    harm(out / "scan.sqlite")
    with pytest.raises(FileError, match="would replace"):
        sonar_atr.scan(logs, out=out)
    with pytest.raises(FileError, match="holds no scan"):
        Store(out)
    assert (out / "contacts.csv").read_bytes() == only_copy


def test_notes_typed_into_an_export_are_set_aside(logs, out, caplog):
    sonar_atr.scan(logs, out=out)
    sonar_atr.scan(logs, out=out, utc_offset_h=1)
    assert not (out / "set-aside").exists()
    for name in ("contacts.csv", "report.html"):
        with (out / name).open("a") as file:
            file.write("dive on Tuesday")
    sonar_atr.scan(logs, out=out)
    kept = sorted((out / "set-aside").glob("*/*"), key=lambda path: path.name)
    assert [path.name for path in kept] == ["contacts.csv", "report.html"]
    assert all(p.read_text().endswith("dive on Tuesday") and str(p) in caplog.text for p in kept)
    assert "Tuesday" not in (out / "contacts.csv").read_text()


def test_a_users_report_stops_a_scan_after_a_failed_one_and_an_evaluation(logs, out, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/notes.txt").write_text("calm sea")
    with pytest.raises(FileError, match="holds no sonar log"):
        sonar_atr.scan(tmp_path / "notes", out=out)
    (out / "report.html").write_text("mine")
    with pytest.raises(FileError, match=r"report\.html: already exists"):
        sonar_atr.scan(logs, out=out)
    (out / "scan.sqlite").unlink()
    model = SrcClassifier().fit(*simulate.chips(2))
    with pytest.raises(FileError, match=r"report\.html: already exists"):
        sonar_atr.evaluate_model(model, logs, out=out)
    assert (out / "report.html").read_text() == "mine"


def test_a_users_own_annotated_folder_is_scanned(logs):
    later = (logs / "line-02.xtf").rename(logs / ".hidden")
    sonar_atr.scan(logs, out=logs)
    (logs / "annotated").mkdir()
    later.rename(logs / "annotated/line-02.xtf")
    sonar_atr.scan(logs, out=logs)
    with Store(logs) as store:
        assert len(store.files()) == 2


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
def test_a_named_pipe_is_read_once(data, tmp_path, out):
    pipe = tmp_path / "live"
    os.mkfifo(pipe)
    for scans in (1, 2):
        pings = (data / "logs/three_pings_8bit.raw").read_bytes()
        threading.Thread(target=pipe.write_bytes, args=[pings], daemon=True).start()
        assert sonar_atr.scan(pipe, out=out).failures == []
        with Store(out) as store:
            assert [file.summary["frames"] for file in store.files()] == [3] * scans
            with pytest.raises(FileError):
                store.files()[-1].open()
    assert rescan(out, []) is None


def test_any_zeroed_page_gives_a_message_or_does_no_harm(logs, out, tmp_path):
    judge(out, confirmed=[sonar_atr.scan(logs / "line-01.xtf", out=out)[0].id])
    with closing(sqlite3.connect(out / "scan.sqlite")) as connection:
        (size,) = connection.execute("PRAGMA page_size").fetchone()
    whole, refused = (out / "scan.sqlite").read_bytes(), []
    for start in range(0, len(whole), size):
        (out / "scan.sqlite").write_bytes(whole[:start] + bytes(size) + whole[start + size :])
        try:
            with Store(out) as store:
                for file in store.files():
                    store.routes(file), store.coverage(file), store.previews(file)
                if start % (8 * size) == 0:
                    write_report(store, tmp_path / "report.html")
                Examples(store)
        except FileError as error:
            refused.append(error.path)
    assert set(refused) == {str(out / "scan.sqlite")}
