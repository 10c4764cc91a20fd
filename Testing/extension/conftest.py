import os
import re
import sys
import tempfile
from pathlib import Path

import pytest

pytest.importorskip("slicer", reason="the extension's tests need Python 3.12, as in .ci/run")
pytest.importorskip("PySide6.QtGui", reason="the extension's tests need what .ci/run installs", exc_type=ImportError)

import slicer
from host import qt, strict
from host.desktop import MODULES, Desktop
from scenes import load, stop_worker

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def application(tmp_path_factory):
    path = os.environ["PATH"]
    yield Desktop(tmp_path_factory.mktemp("slicer"), [ROOT / name for name in MODULES])
    stop_worker()
    os.environ["PATH"] = path


@pytest.fixture
def desktop(application, capfd):
    """An empty scene. Slicer only prints the errors of slots and observers; here they fail the test."""
    yield application
    application.settle()
    slicer.mrmlScene.Clear()
    application.settle()
    application.close_panels()
    qt.QSettings().clear()
    if jobs := sys.modules.get("InnerEarLib.jobs"):
        vars(jobs.status).update(vars(jobs.Status()))
    errors, unused = strict.slot_errors[:], [*application.answers, *qt.QFileDialog.answers]
    for queue in (strict.slot_errors, application.answers, application.questions, qt.QFileDialog.answers):
        queue.clear()
    if errors:
        raise errors[0]
    assert not unused, "a dialog that the test expected never opened"
    # Slicer logs this one whenever it opens a scene with a turned slice view.
    printed = re.sub(r".*invalid orientation preset name: Reformat.*", "", capfd.readouterr().err)
    assert not re.search(r"Traceback|ERR\|", printed), printed


@pytest.fixture
def scan(desktop, scan_file):
    """The simulated head, loaded by Slicer's own reader."""
    return load(desktop, scan_file)


@pytest.fixture
def analysed(desktop, scan, result, out):
    """That scan with the command line's result, which spares a run."""
    return desktop.logic("InnerEarAnomaly").open_result(out, scan)


@pytest.fixture
def replayed(desktop, result, out, monkeypatch):
    """Every run gives the command line's result at once. For tests of what the panels do around a run."""
    from InnerEarLib.worker import main

    monkeypatch.setenv("REPLAYED_RESULT", str(out))
    monkeypatch.setattr(main, "__file__", str(Path(__file__).with_name("replaying_worker.py")))
    stop_worker()
    yield
    stop_worker()


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """Where jobs put their folders. On Windows its path holds the user's name."""
    folder = tmp_path / "Jürgen Иванов"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder
