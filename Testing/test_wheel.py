import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = {"innerear": "innerear", "training": "innerear_training"}


def files_in(folder):
    return {p.relative_to(folder) for p in folder.rglob("*") if p.is_file() and "__pycache__" not in p.parts}


def test_the_wheel_holds_every_file_and_runs_the_demo_away_from_the_checkout(tmp_path):
    source, installed = tmp_path / "source", tmp_path / "installed"
    for name in PACKAGES:
        shutil.copytree(ROOT / name, source / name)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, source], check=True)
    (wheel,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", "--no-compile", "--target", installed, wheel], check=True)
    for folder, package in PACKAGES.items():
        assert files_in(installed / package) == files_in(ROOT / folder)

    def printed(*command):
        return subprocess.check_output(
            command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(installed)}, text=True
        )

    assert printed(sys.executable, "-c", "import innerear; print(innerear.__file__)").startswith(str(installed))
    assert "calibrate" in printed(installed / "bin" / "innerear-train", "--help")
    summary = printed(installed / "bin" / "innerear", "demo", "-o", "demo")
    assert "Right ear: typical" in summary and "Left ear: atypical" in summary
    stored = json.loads((tmp_path / "demo" / "result.json").read_text())
    assert stored["format"] == 2 and all(stored["ears"]["left"]["scores"][name]["set_b"] > 0 for name in "DUC")
    assert (tmp_path / "demo" / "report.html").is_file()
