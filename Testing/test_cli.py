import json
import resource
import shutil
import subprocess
import sys

import pytest

import innerear
from innerear.bundle.files import SHIPPED_BUNDLE
from innerear.catalogue.landmarks import EAR
from innerear.cli import main
from innerear.storage import result_writer
from innerear.storage.markups import read_points


def run(*arguments):
    return main([str(argument) for argument in arguments])


def contents(out):
    return {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}


@pytest.fixture
def earlier(out, result, tmp_path):
    return shutil.copytree(out, tmp_path / "earlier")


def test_simulate_writes_training_cases(tmp_path):
    assert run("simulate", "-o", tmp_path, "--seed", 4, "--malformation", "cochlear_aplasia", "--side", "right") == 0
    case = tmp_path / "case_0004"
    assert json.loads((case / "case.json").read_text())["ears"] == {"right": "malformed", "left": "normal"}
    apical_turns = [
        read_points(case / f"{side}.mrk.json", EAR)[EAR.index("apical_turn"), 0] for side in ("right", "left")
    ]
    assert [x > 0 for x in apical_turns] == [False, True]  # absent, and on the left
    assert run("simulate", "-o", tmp_path, "--seed", 4) == 2


@pytest.mark.parametrize("name", ["absent.nrrd", "text.nrrd", "text.mha", "text.nii.gz", "text.dcm", "empty"])
def test_unreadable_input_gets_one_line_and_status_2(tmp_path, capfd, name):
    if name == "empty":
        (tmp_path / name).mkdir()
    elif name.startswith("text"):
        (tmp_path / name).write_text("not a scan")
    assert run("analyze", tmp_path / name, "-o", tmp_path / "out") == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert name in line
    assert not (tmp_path / "out").exists()


def test_a_result_is_left_alone_without_overwrite(scan_file, earlier, capsys):
    before = contents(earlier)
    assert run("analyze", scan_file, "-o", earlier) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert contents(earlier) == before


def test_overwriting_drops_stale_files_and_keeps_corrections(scan_file, earlier):
    kept = [earlier / "head.corrected.mrk.json", earlier / "left" / "landmarks.corrected.mrk.json"]
    for path in kept:
        path.write_text("corrected")
    assert run("roi", scan_file, "-o", earlier, "--side", "right", "--overwrite") == 0
    written = [earlier / name for name in ("result.json", "head.mrk.json", "right/roi.nrrd", "right/roi.mrk.json")]
    assert set(contents(earlier)) == {*kept, *written}


def test_a_failed_write_keeps_the_earlier_result(result, earlier, monkeypatch):
    def full_disk(*arguments):
        raise OSError(28, "No space left on device")

    before = contents(earlier)
    monkeypatch.setattr(result_writer, "write_image", full_disk)
    with pytest.raises(innerear.InputError, match="free space"):
        result_writer.write_result(result, earlier)
    assert contents(earlier) == before


def test_an_image_whose_end_does_not_fit_is_noticed(result, out, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    largest = max(path.stat().st_size for path in out.rglob("*.nrrd"))
    resource.setrlimit(resource.RLIMIT_FSIZE, (largest - 100, limits[1]))
    try:
        with pytest.raises(innerear.InputError, match="free space"):
            result_writer.write_result(result, tmp_path / "new", with_report=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.iterdir())


def test_a_damaged_model_is_refused(scan_file, tmp_path, capsys):
    model = shutil.copytree(SHIPPED_BUNDLE, tmp_path / "model")
    with (model / "ear.npz").open("r+b") as file:
        file.seek(100_000)
        file.write(b"damaged")
    assert run("analyze", scan_file, "-o", tmp_path / "out", "--model", model) == 2
    assert "checksum" in capsys.readouterr().err


def test_the_parts_that_slicer_loads_need_no_torch():
    code = "import sys, innerear.cli, innerear.roi.boxes, innerear_training.cli; innerear.load_result; "
    subprocess.run([sys.executable, "-c", code + "assert 'torch' not in sys.modules"], check=True)
