import csv
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import weakref
from pathlib import Path

import numpy as np
import psutil
import pytest
from cohorts import done_anew, rows_of, statuses
from dicom_series import write_series
from distributed import LocalCluster

import innerear
from innerear import analysis
from innerear.batch import ledger, tasks
from innerear.batch import run as batch
from innerear.cli import main
from innerear.core import workers
from innerear.scan.volume import Volume
from innerear.storage import result_writer

pytest_plugins = ["cohort_fixtures"]


def copies(scan_file, folder, count):
    folder.mkdir()
    for number in range(count):
        shutil.copy(scan_file, folder / f"head{number}.nrrd")
    return folder


def test_bad_scans_do_not_stop_the_rest_and_nothing_connects(scan_file, result, tmp_path):
    for name in ("one", "two"):
        (tmp_path / "in" / name).mkdir(parents=True)
    shutil.copy(scan_file, tmp_path / "in" / "one")
    (tmp_path / "in" / "two" / "ct.nrrd").write_bytes(scan_file.read_bytes()[:5000])
    # Python loads this in the command and in each worker.
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\nsys.addaudithook(lambda event, _: event in ('socket.connect', 'socket.bind') and os._exit(9))"
    )
    command = [sys.executable, "-m", "innerear", "batch", "in", "absent.nii", "-o", "out", "--jobs", "2"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path])}
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.returncode == 1 and "100%" in run.stdout and "left" in run.stdout and "Traceback" not in run.stderr

    rows = rows_of(tmp_path / "out")
    assert [(row["case"], row["side"]) for row in rows] == [
        (case, side) for case in ("one_ct", "two_ct", "absent") for side in ("right", "left")
    ]
    assert [float(row["score"]) for row in rows[:2]] == pytest.approx([ear.score for ear in result.ears.values()], 0.01)
    assert "cut short" in rows[2]["reason"] and "does not exist" in rows[4]["reason"]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["index.html", "one_ct", "summary.csv"]


def square_or_die(number):
    print("chatter")
    return os.abort() if number == 2 else (number**2, os.getpid())


def test_a_crash_costs_one_task_and_workers_are_reused():
    answers = dict(workers.run_locally(square_or_die, range(5), jobs=1))
    assert [answer and answer[0] for answer in answers.values()] == [0, 1, None, 9, 16]
    assert answers[0][1] == answers[1][1] != answers[3][1] == answers[4][1]


def test_after_a_kill_only_the_rest_is_done(scan_file, tmp_path, inline):
    scans, out = copies(scan_file, tmp_path / "in", 2), tmp_path / "out"
    process = subprocess.Popen([sys.executable, "-m", "innerear", "batch", scans, "-o", out, "--roi-only"])
    while not (out / "head0").exists():
        assert process.poll() is None
        time.sleep(0.02)
    children = psutil.Process(process.pid).children()
    process.kill()
    process.wait()
    assert innerear.load_result(out / "head0").ears["left"].images
    (out / ".unfinished-left-behind").mkdir()
    assert done_anew(scans, out, score=False) == ["head1"]
    assert sorted(path.name for path in out.iterdir()) == ["head0", "head1", "index.html", "summary.csv"]
    alive = psutil.wait_procs(children, timeout=1)[1]
    assert children and all(child.status() == psutil.STATUS_ZOMBIE for child in alive)


def test_a_full_disk_stops_the_batch_and_leaves_no_half_result(scans, tmp_path, canned, monkeypatch):
    out, write_boxes = tmp_path / "out", result_writer.write_boxes

    def write_until_full(path, boxes):
        if (out / "a").exists():
            raise OSError(28, "No space left on device")
        write_boxes(path, boxes)

    with monkeypatch.context() as patch, pytest.raises(innerear.InputError, match="free space"):
        patch.setattr(result_writer, "write_boxes", write_until_full)
        patch.setattr(ledger, "FULL_DISK", np.inf)
        done_anew(scans, out)
    assert statuses(out) == {"a": "scored", "b": "failed", "c": "waiting"}
    assert sorted(path.name for path in out.iterdir()) == ["a", "index.html", "summary.csv"]
    assert done_anew(scans, out) == ["b", "c"]


def test_a_scan_whose_headers_are_cut_short_does_not_vanish(case, tmp_path, inline):
    for path in write_series(tmp_path / "in" / "Secret", case.scan, range(3)):
        path.write_bytes(path.read_bytes()[:400])
    (outcome,) = innerear.run_batch(tmp_path / "in", tmp_path / "out")
    assert "cut short" in outcome.failure and "Secret" not in outcome.case + outcome.failure


def test_results_among_the_scans_are_not_taken_for_scans(scans, out, result, canned):
    shutil.copytree(out, scans / "earlier")
    assert done_anew(scans, scans / "out") == ["a", "b", "c"] and done_anew(scans, scans / "out") == []


def test_models_load_once_and_no_result_is_kept(scans, tmp_path, canned, monkeypatch):
    loads, results, load_bundle, analyze = [], [], tasks.load_bundle, analysis.run_pipeline

    def watched(*arguments):
        assert sum(earlier() is not None for earlier in results) <= 1
        results.append(weakref.ref((answer := analyze(*arguments)).ears["left"]))
        return answer

    tasks._bundle.cache_clear()
    monkeypatch.setattr(tasks, "load_bundle", lambda *arguments: loads.append(1) or load_bundle(*arguments))
    monkeypatch.setattr(analysis, "run_pipeline", watched)
    done_anew(scans, tmp_path / "out")
    assert set(statuses(tmp_path / "out").values()) == {"scored"}
    assert len(loads) == 1


def test_a_fault_in_the_program_fails_only_its_scan(scans, tmp_path, inline, monkeypatch):
    monkeypatch.setattr(tasks, "open_scan", lambda scan, series: int(str(scan)))
    failures = [each.failure for each in innerear.run_batch(scans, tmp_path / "out")]
    assert len(failures) == 3 and all("ValueError" in failure and str(scans) not in failure for failure in failures)


@pytest.mark.parametrize("name", ["=1+1", "+x", "-x", "@x", "007", "1-2", "1e5"])
def test_file_names_stay_text_in_a_spreadsheet(scans, tmp_path, canned, name):
    done_anew((scans / "a.nrrd").rename(scans / f"{name}.nrrd"), tmp_path / "out")
    assert list(statuses(tmp_path / "out")) == [f"'{name}"] and (tmp_path / "out" / name).is_dir()


def test_patients_are_cases_and_no_output_names_them(case, tmp_path, inline, capsys):
    small = Volume(case.scan.voxels[::3, ::2, ::2], case.scan.affine @ np.diag([2, 2, 3, 1]))
    shared, own = tmp_path / "in" / "ward", tmp_path / "in" / "MÜLLER_Zoe 2019-03-04"
    write_series(shared, small, PatientName="Secret^Ann", PatientID="id4711")
    write_series(shared, small, PatientName="Secret^Bob", PatientID="id4712")
    damaged = write_series(own, small, PatientName="Muller^Zoe", PatientID="id4713", PatientBirthDate="20190304")[5]
    damaged.write_bytes(damaged.read_bytes()[:-500])
    outcomes = innerear.run_batch(tmp_path / "in", tmp_path / "out", score=False, progress=None)
    assert [bool(each.failure) for each in outcomes] == [True, False, False]

    for path in (tmp_path / "out").rglob("*"):
        written = str(path.relative_to(tmp_path)).encode() + (
            path.read_bytes() if path.suffix in (".csv", ".json") else b""
        )
        assert not any(clue in written.lower() for clue in (b"secret", b"ller", b"zoe", b"id471", b"2019-", b"/in/"))
    assert main(["batch", str(tmp_path / "in"), "-o", str(tmp_path / "out"), "--list"]) == 0
    key = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    assert [(row["case"], Path(row["scan"])) for row in key] == [(each.case, each.scan) for each in outcomes]


@pytest.mark.parametrize(
    "text",
    [
        "scan,case\nin/a.nrrd,first\nin/b.nrrd,\n",
        "\ufeffCase;Scan;Notes\r\nfirst;in/a.nrrd;x, y\r\n;;\r\n\r\n;in/b.nrrd;\r\n",
        'Cohort 2\n\nPATH\tName\n"in/a.nrrd"\t first \nin/b.nrrd\n',
    ],
)
def test_lists_load_as_spreadsheets_save_them(scans, tmp_path, text):
    (tmp_path / "list.CSV").write_bytes(text.encode())
    cases = batch.list_cases(tmp_path / "list.CSV", tmp_path / "out")
    assert {name: scan.path for name, scan in cases.items()} == {"first": scans / "a.nrrd", "b": scans / "b.nrrd"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"in/a.nrrd\n", "no column named 'scan'"),
        (b"scan\n", "no scans"),
        (b"scan,case\nin/a.nrrd,x\nin/b.nrrd,X\n", "Two scans have the case name"),
        (b"scan,case\nin/a.nrrd,../x\n", "line 2, has the case '../x'"),
        (b"scan,case\n,x\n", "line 2, names no scan"),
        (b"scan,side\nin/a.nrrd,up\n", "side 'up'"),
        (b"scan,case\nin/a, b.nrrd,x\n", "more cells"),
        (b"scan\nM\xfcller.nrrd\n", "UTF-8"),
    ],
)
def test_a_faulty_list_is_refused_before_any_work(scans, tmp_path, capsys, text, cause):
    (tmp_path / "list.csv").write_bytes(text)
    assert main(["batch", str(tmp_path / "list.csv"), "-o", str(tmp_path / "out")]) == 2
    assert cause in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_a_list_sets_the_side_and_the_landmarks(scan_file, out, result, tmp_path, inline):
    (tmp_path / "list.csv").write_text(f"scan,side,landmarks\n{scan_file},Left,{out / 'head.mrk.json'}\n")
    (outcome,) = innerear.run_batch(tmp_path / "list.csv", tmp_path / "out", score=False)
    stored = innerear.load_result(outcome.folder)
    assert (list(stored.ears), stored.head.source) == (["left"], "given")


def test_a_cluster_survives_a_killed_worker(scan_file, result, tmp_path):
    scans, out = copies(scan_file, tmp_path / "in", 3), tmp_path / "out"
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": None}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        first_worker = cluster.workers[0].pid

        def kill_midway(stage, done):
            if stage.startswith("1 of"):
                os.kill(first_worker, signal.SIGKILL)

        outcomes = innerear.run_batch(
            scans, out, scheduler=cluster.scheduler_address, score=False, progress=kill_midway
        )
        assert cluster.workers[0].pid != first_worker
    assert [innerear.load_result(each.folder).head.yaw for each in outcomes] == pytest.approx(
        [result.head.yaw] * 3, abs=0.05
    )


def test_a_scheduler_that_does_not_answer_is_named(scans, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_TIMEOUT", 0.5)
    with socket.socket() as closed, pytest.raises(innerear.InputError, match="No Dask scheduler answers"):
        closed.bind(("127.0.0.1", 0))
        innerear.run_batch(scans, tmp_path / "out", scheduler=f"127.0.0.1:{closed.getsockname()[1]}")
