import ast
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from host import ctk, qt
from host.desktop import MODULES

HERE = Path(__file__).parent
ROOT = HERE.parents[1]

FIRST_START = """
import sys
from pathlib import Path
from host import strict
from host.desktop import MODULES, Desktop

home, built = map(Path, sys.argv[1:])
desktop = Desktop(home, [built])
assert not {"scipy", "SimpleITK", "pydicom"} & set(sys.modules), "these would slow Slicer's start"
for name in MODULES:
    desktop.select(name)
    getattr(desktop.modules[name], f"{name}Test")().runTest()
    desktop.settle()
    assert desktop.descriptions[name].title and "research software" in desktop.descriptions[name].helpText
assert "Left ear: atypical" in desktop.text() and not strict.slot_errors
assert "torch" not in sys.modules and Path(sys.modules["innerear"].__file__).is_relative_to(built)
try:
    import tqdm
except ImportError:
    print("Only bundled packages were in reach.")
"""


def files_in(folder):
    return {
        path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts
    }


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built extension")
    options = [f"-DSlicer_DIR={HERE / 'cmake'}", "-DBUILD_TESTING=ON"]
    subprocess.run(["cmake", "-S", ROOT, "-B", folder / "build", *options], check=True)
    subprocess.run(["cmake", "--install", folder / "build", "--prefix", folder], check=True)
    return folder / "qt-scripted-modules"


def test_the_build_installs_every_file(built):
    shared = [Path(name, file) for name in ("innerear", "InnerEarLib") for file in files_in(ROOT / name)]
    own = [file for name in MODULES for file in files_in(ROOT / name) if file.name != "CMakeLists.txt"]
    assert sorted(files_in(built)) == sorted(shared + own)
    assert {path.stem for path in built.glob("*.py")} == set(MODULES), "Slicer takes each of these for a module"
    for file in ("innerear/bundle/shipped/head.npz", *(f"Resources/Icons/{name}.png" for name in MODULES)):
        assert (built / file).is_file()


def test_the_built_extension_passes_its_self_tests_with_only_what_slicer_bundles(built, tmp_path):
    paths = os.pathsep.join(map(str, (HERE, HERE / "host" / "bundled")))
    command = [sys.executable, "-B", "-c", FIRST_START, tmp_path, built]
    run = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True)
    assert run.returncode == 0 and "Traceback" not in run.stderr, run.stderr
    assert "Only bundled packages" in run.stdout


@pytest.mark.parametrize("name", MODULES)
def test_a_source_folder_finds_the_shared_packages_and_is_seen_as_a_module(name, tmp_path):
    classes = [
        each for each in ast.parse((ROOT / name / f"{name}.py").read_text()).body if isinstance(each, ast.ClassDef)
    ]
    assert [ast.unparse(base) for each in classes if each.name == name for base in each.bases] == [
        "ScriptedLoadableModule"
    ]
    assert not (ROOT / name / "__init__.py").exists()
    script = (
        "import sys, pathlib, host.desktop as d; d.MODULES = [sys.argv[1]];"
        "d.Desktop(pathlib.Path.cwd(), sys.argv[2:]); import innerear; print(innerear.__file__)"
    )
    paths = os.pathsep.join(map(str, (HERE, HERE / "host" / "bundled")))
    command = [sys.executable, "-c", script, name, ROOT / name]
    printed = subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths}, text=True)
    assert Path(printed.strip()) == ROOT / "innerear" / "__init__.py"


def test_the_catalogue_entry_agrees_with_the_build():
    cmake, entry = (ROOT / "CMakeLists.txt").read_text(), json.loads((ROOT / "InnerEar.json").read_text())
    settings = dict(re.findall(r'set\(EXTENSION_(\w+) "(.*)"\)', cmake))
    assert "project(InnerEar)" in cmake
    assert entry["build_dependencies"] == [settings["DEPENDS"]] and entry["scm_url"] == settings["HOMEPAGE"] + ".git"
    for url in (settings["ICONURL"], settings["SCREENSHOTURLS"]):
        assert (ROOT / url.partition("/main/")[2]).is_file()


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: qt.QLabel().text(),
        lambda: qt.QComboBox().count(),
        lambda: setattr(qt.QLabel(), "side", "left"),
        lambda: setattr(qt.QComboBox(), "count", 3),
        lambda: qt.QPushButton().connect("clicked(int)", print),
        lambda: qt.Qt.TextFormat.PlainText,
        lambda: qt.QLabel(text="by keyword"),
        lambda: ctk.ctkSliderWidget().setRange(0, 1),
    ],
)
def test_the_stand_in_refuses_what_pythonqt_would(desktop, mistake):
    with pytest.raises((AttributeError, TypeError)):
        mistake()
