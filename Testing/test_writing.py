"""Locks, kills, locked files, lack of memory, and results of other releases."""

import json
import os
import signal
import stat
import subprocess
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch
from cohorts import STORED, done_anew, files_in

import innerear
from innerear import analysis
from innerear.cli import main
from innerear.core.atomic import atomic_write
from innerear.storage.locks import locked
from innerear.storage.result_folder import parse_result, read_result, read_summary
from innerear.storage.result_writer import write_result

pytest_plugins = ["cohort_fixtures"]
OLD, NEW = {"gone": b"1", "side/both": b"2", "last": b"3"}, {"side/both": b"4", "added": b"5", "last": b"6"}
# Replaces OLD by NEW, and sends itself a signal before the nth rename.
KILLED_WRITE = """
import os, sys
from pathlib import Path
from innerear.core.atomic import atomic_write
from innerear.storage.locks import locked
folder, number, renames = Path(sys.argv[1]), int(sys.argv[2]), iter(range(int(sys.argv[3]), -99, -1))
sys.addaudithook(lambda event, _: event == "os.rename" and not next(renames) and os.kill(os.getpid(), number))
with locked(folder), atomic_write(folder, ["gone", "side/both", "added", "last"]) as draft:
    (draft / "side").mkdir()
    for name in ("side/both", "added", "last"):
        (draft / name).write_text("new")
"""


def replace_files(folder, files):
    with atomic_write(folder, ["gone", "side/both", "added", "last"]) as draft:
        (draft / "side").mkdir()
        for name, content in files.items():
            (draft / name).write_bytes(content)


@pytest.mark.parametrize("failing", range(6))
def test_a_rename_that_fails_leaves_the_earlier_files(tmp_path, monkeypatch, failing):
    """As on Windows, where a file that is open cannot be renamed."""
    replace_files(tmp_path, OLD)
    rename, calls = Path.replace, count()

    def locked_once(source, target):
        if next(calls) == failing:
            raise PermissionError
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", locked_once)
    with pytest.raises(PermissionError):
        replace_files(tmp_path, NEW)
    assert files_in(tmp_path) == OLD
    replace_files(tmp_path, NEW)
    assert files_in(tmp_path) == NEW and not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(("number", "rename"), [(signal.SIGTERM, 4), (signal.SIGKILL, 1), (signal.SIGKILL, 5)])
def test_a_killed_write_is_undone_and_blocks_nothing(tmp_path, number, rename):
    replace_files(tmp_path, OLD)
    command = [sys.executable, "-c", KILLED_WRITE, tmp_path, str(int(number)), str(rename)]
    assert subprocess.run(command).returncode == -number
    if number == signal.SIGKILL:
        assert not (tmp_path / "last").exists()
        with locked(tmp_path):
            pass
    assert files_in(tmp_path) == OLD and not list(tmp_path.glob(".*"))


def test_a_draft_is_as_open_as_any_new_folder(tmp_path):
    (tmp_path / "plain").mkdir()
    with atomic_write(tmp_path / "new", []) as draft:
        modes = {stat.S_IMODE(path.stat().st_mode) for path in (draft, draft.parent, tmp_path / "plain")}
    assert len(modes) == 1


def test_a_second_run_into_a_folder_is_refused(scans, tmp_path, canned):
    out, refused = tmp_path / "out", []

    def second_run(stage, done):
        if done < 1:
            refused.append(main(["analyze", str(scans / "b.nrrd"), "-o", str(out), "--overwrite"]))
            refused.append(main(["batch", str(scans), "-o", str(out)]))

    result = innerear.analyze(scans / "a.nrrd", out, progress=second_run)
    assert innerear.load_result(out) == result
    innerear.run_batch(scans, out, progress=second_run)
    assert set(refused) == {2} and not list(out.rglob(".*"))


def test_a_result_that_arrives_during_a_batch_is_not_replaced(scans, tmp_path, canned):
    def analyse_by_hand(stage, done):
        if stage.startswith("1 of"):
            innerear.analyze(scans / "a.nrrd", tmp_path / "out" / "c", progress=None)

    outcomes = innerear.run_batch(scans, tmp_path / "out", progress=analyse_by_hand)
    assert [bool(each.failure) for each in outcomes] == [False, False, True]
    assert innerear.load_result(tmp_path / "out" / "c") == innerear.load_result(tmp_path / "out" / "a")


@pytest.mark.parametrize("allocate", [np.empty, torch.empty])
def test_lack_of_memory_is_named_in_one_line(scans, tmp_path, inline, monkeypatch, capsys, allocate):
    monkeypatch.setattr(analysis, "run_pipeline", lambda *_: allocate(2**57))
    with pytest.raises(innerear.InputError, match="ran out of memory"):
        innerear.analyze(scans / "a.nrrd")
    assert main(["analyze", str(scans / "a.nrrd"), "-o", str(tmp_path / "new" / "out")]) == 2
    assert not (tmp_path / "new").exists()
    assert main(["batch", str(scans / "a.nrrd"), "-o", str(tmp_path / "out")]) == 1
    assert ["ran out of memory" in line for line in capsys.readouterr().err.splitlines()] == [True, True]


def test_a_result_lists_its_files_and_segments_as_the_migration_does(tmp_path):
    result = read_result(STORED)
    write_result(result, tmp_path)
    contents, migrated = (read_summary(folder)[1] for folder in (tmp_path, STORED))
    assert {*contents.files, "result.json"} == set(files_in(tmp_path))
    assert set(contents.files) - {"left/thumbnail.jpg"} == {name for name in migrated.files if (STORED / name).exists()}
    assert contents.segments == migrated.segments == {"left/labyrinth.seg.nrrd": {"cochlea": 1, "vestibule": 2}}
    assert [parse_result((each / "result.json").read_text()) for each in (tmp_path, STORED)] == [result, result]


def test_a_new_image_is_stored_loaded_and_replaced_like_any_other(tmp_path):
    result = read_result(STORED)
    ear = result.ears["left"]
    grown = replace(ear, images=ear.images | {"anatomy.seg": ear.images["labyrinth.seg"]})
    write_result(replace(result, ears={"left": grown}), tmp_path)
    assert set(innerear.load_result(tmp_path).ears["left"].images) == set(grown.images)
    write_result(result, tmp_path)
    assert not (tmp_path / "left" / "anatomy.seg.nrrd").exists()


def test_unknown_keys_and_measurements_break_nothing(scans, tmp_path, canned):
    done_anew(scans / "a.nrrd", tmp_path / "out")
    file = tmp_path / "out" / "a" / "result.json"
    stored = json.loads(file.read_bytes())
    ear = stored["ears"]["left"]
    ear["measurements"]["stapes_height"] = ear["measurements"]["cochlear_a"] | {"novel": 1}
    for record in (stored, stored["head"], stored["scan"], ear, ear["boxes"]["small"]):
        record["novel"] = [1]
    file.write_text(json.dumps(stored))
    assert innerear.load_result(file).ears["left"].measurements["stapes_height"]["value"] == 6.6
    assert done_anew(scans / "a.nrrd", tmp_path / "out") == done_anew(scans / "a.nrrd", tmp_path / "out") == []
    file.write_text(json.dumps(stored | {"format": 3}))
    with pytest.raises(innerear.InputError, match="Upgrade"):
        innerear.load_result(file)


def test_a_result_cannot_list_files_outside_its_folder(scans, tmp_path, canned):
    innerear.analyze(scans / "a.nrrd", tmp_path / "out")
    file = tmp_path / "out" / "result.json"
    stored = json.loads(file.read_bytes())
    file.write_text(json.dumps(stored | {"files": [*stored["files"], "../in/b.nrrd", str(scans / "c.nrrd")]}))
    innerear.analyze(scans / "a.nrrd", tmp_path / "out", overwrite=True)
    assert sorted(os.listdir(scans)) == ["a.nrrd", "b.nrrd", "c.nrrd"]  # noqa: PTH208
