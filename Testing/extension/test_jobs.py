import csv
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import slicer
from host import SampleData
from scenes import add_volume, drawn_in_3d, head_of, move, show, stop_worker

import innerear
from innerear import InputError
from innerear.catalogue.landmarks import HEAD, from_named


def workers():
    launchers = [child for child in psutil.Process().children() if "PythonSlicer" in child.name()]
    return [process for launcher in launchers for process in (launcher, *launcher.children(recursive=True))]


def is_batch_worker(process):
    with suppress(psutil.Error):  # torch starts helpers that end at once
        return "serve()" in " ".join(process.cmdline())


def all_ended(processes):
    _, alive = psutil.wait_procs(processes, timeout=2)
    return all(process.status() == psutil.STATUS_ZOMBIE for process in alive)


@pytest.mark.parametrize("how", ["cancel", "close the scene", "delete the scan", "quit"])
def test_stopping_a_run_leaves_nothing(desktop, scan, temporary, how):
    stop_worker()
    desktop.select("InnerEarAnomaly")
    desktop.press("Analyse", wait=False)
    desktop.wait_until(lambda: len(workers()) >= 2)
    running = workers()
    {
        "cancel": lambda: desktop.button("Cancel").click(),
        "close the scene": slicer.mrmlScene.Clear,
        "delete the scan": lambda: slicer.mrmlScene.RemoveNode(scan),
        "quit": desktop.application.aboutToQuit.emit,
    }[how]()
    desktop.settle()
    assert "Cancelled." in desktop.text() and all_ended(running)
    assert not any(temporary.iterdir()) and not slicer.util.getNodes("Patient A: *")
    assert desktop.button("Analyse").isEnabled() == (how in ("cancel", "quit"))


def test_cancel_also_ends_the_workers_own_children(desktop, scan_file, tmp_path):
    from InnerEarLib import actions

    desktop.select("InnerEarAnomaly")
    job = actions.run_batch(scan_file, tmp_path)
    desktop.wait_until(lambda: any(map(is_batch_worker, workers())))
    running = workers()
    desktop.press("Cancel")
    assert len(running) >= 3 and all_ended(running)
    with pytest.raises(InputError, match="Cancelled"):
        job.wait()


def test_a_worker_that_dies_or_never_starts_is_reported(desktop, scan, monkeypatch):
    stop_worker()
    desktop.select("InnerEarAnomaly")
    desktop.press("Analyse", wait=False)
    desktop.wait_until(lambda: len(workers()) >= 2)
    workers()[1].kill()
    desktop.wait()
    assert "stopped unexpectedly" in desktop.text()
    monkeypatch.setenv("PATH", "/nowhere")
    desktop.press("Analyse")
    assert "did not start" in desktop.text() and desktop.button("Analyse").isEnabled()


def test_the_worker_stays_for_the_next_job_and_ends_with_slicer(desktop, scan_file):
    logic = desktop.logic("InnerEarAnomaly")
    logic.open_scan(scan_file)
    first = workers()
    with pytest.raises(InputError, match="does not exist"):
        logic.open_scan("nowhere")
    assert len(first) >= 2 and workers() == first
    desktop.application.aboutToQuit.emit()
    assert all_ended(first)


def test_a_run_that_ends_behind_another_patient_spares_views_and_corrections(desktop, analysed, case, replayed):
    second = add_volume(desktop, case.scan)
    show(desktop, analysed)
    desktop.select("InnerEarAnomaly")
    desktop.button("Analyse").click()  # the run cannot end until events are processed
    move("nasion", (0, 0, 2))
    corrected = head_of()
    slicer.util.setSliceViewerLayers(background=second)
    with pytest.raises(InputError, match="still working"):
        desktop.logic("InnerEarROI").extract_rois(second)
    desktop.wait()
    assert desktop.views["Red"].logic.GetBackgroundLayer().GetVolumeNode() is second
    assert "Patient B has not been analysed" in desktop.text() and not drawn_in_3d(desktop)
    np.testing.assert_allclose(head_of(), corrected, atol=0.01)
    assert desktop.logic("InnerEarAnomaly").result(analysed) is None, "it was made before the correction"


def test_a_scan_that_changes_during_the_run_gets_no_result(desktop, scan, replayed):
    desktop.select("InnerEarAnomaly")
    desktop.button("Analyse").click()
    scan.SetOrigin(0, 0, 0)
    desktop.wait()
    assert "changed during the run" in desktop.text() and not slicer.util.getNodes("Patient A: *")


@pytest.mark.parametrize(
    ("installed", "words"), [(None, "agree to install"), ("torch", "Starting"), ("", "Extensions Manager")]
)
def test_missing_torch_is_installed_after_asking(desktop, scan, monkeypatch, installed, words):
    from InnerEarLib import pytorch

    calls = []
    logic = SimpleNamespace(installTorch=lambda **options: calls.append(options) or installed)
    monkeypatch.setitem(sys.modules, "PyTorchUtils", SimpleNamespace(PyTorchUtilsLogic=lambda: logic))
    monkeypatch.setattr(pytorch, "find_spec", lambda name: name != "torch" and installed != "")
    desktop.select("InnerEarAnomaly")
    desktop.press("Analyse", wait=False)
    assert words in desktop.text()
    assert calls == ([] if installed == "" else [{"askConfirmation": True, "torchVersionRequirement": ">=2.2"}])


def test_the_researchers_lines_in_the_manual_run(desktop, scan_file, result, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "slicer-python.md").read_text()
    monkeypatch.chdir(tmp_path)
    Path("scans").mkdir()
    shutil.copy(scan_file, "scans/head.nrrd")
    Path("scans/notes.nrrd").write_text("damaged")
    names = {"slicer": slicer}
    for block in manual.split("```python\n")[1:]:
        exec(block.split("```")[0], names)

    assert not desktop.widgets
    for folder in ("one", "cohort/head"):
        found = innerear.load_result(folder)
        np.testing.assert_allclose(*(from_named(HEAD, each.head.landmarks) for each in (found, result)), atol=0.01)
        assert found.ears["left"].score == pytest.approx(result.ears["left"].score, abs=0.01)
    with Path("cohort/summary.csv").open(encoding="utf-8-sig") as file:
        assert [row["status"] for row in csv.DictReader(file)] == ["scored", "scored", "failed", "failed"]
    assert set(names["crops"]) == {"right", "left"} and names["anomaly"].result(names["opened"])


def test_sample_data_offers_the_simulated_head_once(desktop):
    desktop.select("InnerEarROI")
    (source,) = SampleData.sources
    assert Path(source["thumbnailFileName"]).is_file()
    source["customDownloader"](source)
    desktop.settle()
    assert slicer.util.arrayFromVolume(slicer.util.getNode("Simulated head")).max() > 1500
    assert desktop.button("Find landmarks").isEnabled()
