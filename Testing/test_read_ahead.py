import numpy as np
import pytest

import innerear
from innerear import read_ahead
from innerear.scan.read import read_scan


@pytest.fixture(autouse=True)
def any_size(monkeypatch):
    monkeypatch.setattr(read_ahead, "LARGE_FILE", range(10**9))
    monkeypatch.setattr(read_ahead.os, "cpu_count", lambda: 2)


def test_a_scan_that_another_process_read_is_the_same(scan_file):
    with read_ahead.read_ahead(str(scan_file), None) as source:
        assert source.answer.result()
        (read,) = source.readers()
    ahead, usual = read(), read_scan(scan_file)
    assert np.array_equal(ahead.voxels, usual.voxels) and np.array_equal(ahead.affine, usual.affine)


def test_a_broken_file_gets_its_usual_error(scan_file, tmp_path):
    (tmp_path / "ct.nrrd").write_bytes(scan_file.read_bytes()[:5000])
    with (
        read_ahead.read_ahead(str(tmp_path / "ct.nrrd"), None) as source,
        pytest.raises(innerear.InputError, match="cut short"),
    ):
        source.readers()[0]()
