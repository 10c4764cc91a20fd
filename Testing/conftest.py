import os
from pathlib import Path

import pytest

import innerear
from innerear.core.startup import tune_process
from innerear.scan.images import write_image
from innerear.simulate.cases import simulate_head
from innerear.simulate.scanner import Scanner

SLOWEST = ("test_site.py", "test_manual.py", "test_build.py", "test_devices.py")


def pytest_configure():
    tune_process()


def pytest_collection_modifyitems(items):
    """The slowest files start first, so that no core idles at the end."""
    items.sort(key=lambda item: item.path.name not in SLOWEST)


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("INNEREAR_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not (folder / "heads").is_dir():
        pytest.skip("the real scans are absent: set INNEREAR_DATA")
    return folder


@pytest.fixture(scope="session")
def case():
    """A simulated head whose right ear is normal and whose left has no cochlea."""
    return simulate_head(3, {"left": "cochlear_aplasia"}, Scanner(pixel=0.75, slice=0.9, blur=0.4))


@pytest.fixture(scope="session")
def scan_file(case, tmp_path_factory):
    path = tmp_path_factory.mktemp("scan") / "ct.nrrd"
    write_image(path, case.scan.to_image())
    return path


@pytest.fixture(scope="session")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("analysis") / "out"


@pytest.fixture(scope="session")
def result(scan_file, out):
    return innerear.analyze(scan_file, out, all_crops=True)
