"""Whole scans: resuming, splitting the work, and surviving bad files and kills."""

import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace

import pytest
from pyproj import Geod

import sonar_atr
from sonar_atr import simulate
from sonar_atr.classify import SrcClassifier
from sonar_atr.survey.scanning.workers import on_processes
from sonar_atr.survey.store import Store
from sonar_atr.workflows import scan_job

GEOD = Geod(ellps="WGS84")
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


@pytest.fixture(scope="module")
def truth():
    return simulate.survey(lines=4, pings=300, samples=512, objects=6, out_m=(18, 38), seed=5)


@pytest.fixture(scope="module")
def logs(truth, tmp_path_factory):
    return truth.write(tmp_path_factory.mktemp("logs"))[0].parent


@pytest.fixture(scope="module")
def expected(logs):
    return sonar_atr.scan(logs, workers=1)


@pytest.fixture
def scanned(monkeypatch):
    names, scan_source = [], scan_job.scan_source

    def spy(source, *arguments, **options):
        result = scan_source(source, *arguments, **options)
        names.append(source.log.path.name)
        return result

    monkeypatch.setattr(scan_job, "scan_source", spy)
    return names


def apart_m(a, b):
    return GEOD.inv(a.lon, a.lat, b.lon, b.lat)[2]


def command(*arguments):
    return [sys.executable, "-m", "sonar_atr", *map(str, arguments)]


def finished_files(out):
    try:
        with closing(sqlite3.connect(f"file:{out}/scan.sqlite?mode=ro", uri=True)) as connection:
            return connection.execute("SELECT count(*) FROM results").fetchone()[0]
    except sqlite3.OperationalError:
        return 0


def test_overlapping_lines_give_one_contact_an_object(truth, expected):
    near = [[c for c in expected if apart_m(c, thing) < 3] for thing in truth.objects]
    assert [len(contacts) for contacts in near] == [1] * 6
    assert max(contact.sightings for contact in expected) == 2
    assert expected.failures == []


def test_only_what_changed_is_scanned_again(logs, tmp_path, scanned):
    survey = shutil.copytree(logs, tmp_path / "survey", ignore=lambda *_: ["line-04.xtf"])

    def again(**options):
        scanned.clear()
        sonar_atr.scan(survey, out=survey / "out", workers=1, **options)
        return scanned

    assert len(again()) == 3
    assert again() == []
    shutil.copy(logs / "line-04.xtf", survey)
    assert again() == ["line-04.xtf"]
    os.truncate(survey / "line-02.xtf", 400_000)
    assert again() == ["line-02.xtf"]
    assert len(again(utc_offset_h=1)) == 4
    model = SrcClassifier().fit(*simulate.chips(2))
    assert len(again(utc_offset_h=1, models=[model])) == 4
    assert again(utc_offset_h=1, models=[model]) == []
    assert len(again(utc_offset_h=1, models=[model.fit(*simulate.chips(3))])) == 4
    assert len(list((survey / "out" / "scan-models").iterdir())) == 1


def test_a_drawn_box_moves_with_a_corrected_clock(logs, tmp_path):
    best = sonar_atr.scan(logs / "line-01.xtf", out=tmp_path)[0]
    with Store(tmp_path) as store:
        store.review(best.id, status="confirmed", label="anchor", box=store.sightings(best.id)[0])
    contacts = sonar_atr.scan(logs / "line-01.xtf", out=tmp_path, utc_offset_h=2)
    (anchor,) = [contact for contact in contacts if contact.label == "anchor"]
    assert (anchor.id, anchor.status) == (best.id, "confirmed")
    assert anchor.time_s == pytest.approx(best.time_s - 7200, abs=1)


def test_a_survey_and_its_scan_can_move_together(logs, tmp_path):
    shutil.copytree(logs, tmp_path / "here" / "logs")
    before = sonar_atr.scan(tmp_path / "here/logs", out=tmp_path / "here/out")
    (tmp_path / "here").rename(tmp_path / "there")
    with Store(tmp_path / "there/out") as store:
        assert all(file.path.exists() for file in store.files())
    after = sonar_atr.scan(tmp_path / "there/logs", out=tmp_path / "there/out")
    assert [replace(c, file="") for c in after] == [replace(c, file="") for c in before]


def test_bad_files_are_listed_and_the_rest_scanned(logs, expected, tmp_path):
    (tmp_path / "bad").mkdir()
    (tmp_path / "bad" / "letter.xtf").write_bytes(b"PK\3\4" + bytes(2000))
    (tmp_path / "bad" / "notes.txt").write_text("calm sea")
    call = command("scan", logs, tmp_path / "bad", "gone.xtf", "-o", tmp_path / "out")
    done = subprocess.run(call, capture_output=True, text=True)
    errors = [line for line in done.stderr.splitlines() if line.startswith("error")]
    assert (done.returncode, len(errors)) == (1, 2)
    assert "letter.xtf" in errors[0]
    assert "gone.xtf" in errors[1]
    assert "letter.xtf" in (tmp_path / "out" / "report.html").read_text()
    with Store(tmp_path / "out") as store:
        assert store.contacts() == expected


def test_a_folder_with_nothing_to_scan_is_an_error(tmp_path):
    (tmp_path / "notes.txt").write_text("calm sea")
    with pytest.raises(sonar_atr.SonarError, match="holds no sonar log or image"):
        sonar_atr.scan(tmp_path)


def test_images_are_one_clip_only_when_the_user_says_so(tmp_path):
    from sonar_atr.workflows.simulate import simulate_clip

    images = simulate_clip(tmp_path, 6, seed=2)
    model = sonar_atr.train(tmp_path / "labels.json", "hog-svm")
    assert len(sonar_atr.scan(images, model)) >= 6
    (hull,) = sonar_atr.scan(images, model, tmp_path / "out", rate_hz=5, video=True)
    assert (hull.label, hull.track_id) == ("hull", 1)
    (video,) = (tmp_path / "out" / "annotated").iterdir()
    assert sonar_atr.info(video)["frames"] == 6
    assert sonar_atr.scan([images, tmp_path / "out"], model, tmp_path / "out") == [hull]


def test_two_processes_give_the_same_contacts(logs, expected):
    assert sonar_atr.scan(logs, workers=2) == expected


@posix
def test_a_job_that_kills_its_worker_costs_no_other(tmp_path):
    def work(job):
        if job == "always" or (job == "once" and not (tmp_path / "died").exists()):
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return job.upper()

    results = dict(on_processes(work, ["once", "a", "b", "c", "d", "always", "e"], 2))
    assert results == {"once": "ONCE", "always": None} | {job: job.upper() for job in "abcde"}


@posix
def test_a_cluster_that_loses_a_worker_gives_the_same_contacts(logs, expected, tmp_path):
    distributed = pytest.importorskip("distributed")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = ["worker", address, "--nthreads", "1", "--no-nanny"]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *role, *local], cwd=tmp_path)
        for role in (["scheduler", "--port", str(port)], worker, worker)
    ]
    try:
        with distributed.Client(address, timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            scan = subprocess.Popen(command("scan", logs, "-o", tmp_path, "--scheduler", address))
            processes.append(scan)
            while scan.poll() is None and not all(client.processing().values()):
                time.sleep(0.02)
        processes[1].kill()
        assert scan.wait(300) == 0
    finally:
        for process in processes:
            process.kill()
            process.wait()
    with Store(tmp_path) as store:
        assert store.contacts() == expected


@posix
@pytest.mark.parametrize("stop", ["SIGKILL", "SIGINT"])
def test_a_stopped_scan_resumes(logs, expected, tmp_path, scanned, stop):
    call = command("scan", logs, "-o", tmp_path, "--workers", 1)
    with subprocess.Popen(call, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not finished_files(tmp_path):
            time.sleep(0.005)
        process.send_signal(getattr(signal, stop))
        assert "Traceback" not in process.stderr.read()
    done = finished_files(tmp_path)
    assert sonar_atr.scan(logs, out=tmp_path, workers=1) == expected
    assert len(scanned) == 4 - done < 4


@posix
def test_a_full_disk_loses_no_review(logs, tmp_path):
    best = sonar_atr.scan(logs / "line-01.xtf", out=tmp_path)[0]
    with Store(tmp_path) as store:
        store.review(best.id, status="confirmed", note="dive here")
    exported = (tmp_path / "contacts.csv").read_bytes()
    small_disk = ["sh", "-c", 'ulimit -f 120; exec "$@"', "sh"]  # In blocks of 512 bytes.
    done = subprocess.run(
        [*small_disk, *command("scan", logs, "-o", tmp_path, "--workers", 1)],
        capture_output=True,
        text=True,
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert "scan.sqlite" in done.stderr
    assert (tmp_path / "contacts.csv").read_bytes() == exported
    noted = [c for c in sonar_atr.scan(logs, out=tmp_path) if c.note == "dive here"]
    assert [(c.id, c.status) for c in noted] == [(best.id, "confirmed")]
