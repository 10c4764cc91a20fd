"""DICOM and STL export. The DICOM files go through a validator, and through a PACS on this machine and back."""

import io
import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from dataclasses import replace
from urllib.request import ProxyHandler, build_opener

import highdicom as hd
import numpy as np
import pydicom
import pytest
from dicom_series import merge_into_enhanced, write_series
from pydicom.uid import generate_uid

import innerear
from innerear import cli, exporting
from innerear.anatomy.meshes import meshes
from innerear.catalogue.structures import BY_ID, Structure
from innerear.core.geometry import affine_of, rotation
from innerear.export.stl import TRIANGLE
from innerear.scan.read import read_scan
from innerear.scan.volume import Volume

STUDY = {"StudyInstanceUID": generate_uid(), "FrameOfReferenceUID": generate_uid()}


def program(name):
    if not (path := shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")) and not os.environ.get("CI"):
        pytest.skip(f"needs {name}, which .ci/run installs")
    return path


@pytest.fixture(scope="module")
def around_ears(case, result):
    return case.scan.crop(np.array([ear.boxes["small"].centre for ear in result.ears.values()]), 32)


@pytest.fixture(scope="module")
def source(around_ears, tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    write_series(folder, around_ears, PatientName="Müller^Zoë", SpecificCharacterSet="ISO_IR 100", **STUDY)
    return folder


@pytest.fixture(scope="module")
def exported(result, out, source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dicom")
    assert cli.main(["export", str(out), "-o", str(folder), "--format", "dicom", "--scan", str(source)]) == 0
    return folder


@pytest.fixture
def pacs(tmp_path):
    """Calls Orthanc's REST interface."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {"HttpPort": port, "DicomServerEnabled": False, "RemoteAccessAllowed": False, "Plugins": []}
    places = dict.fromkeys(("StorageDirectory", "IndexDirectory"), str(tmp_path / "pacs"))
    (tmp_path / "pacs.json").write_text(json.dumps(settings | places | {"SyncStorageArea": False}))

    def call(path, data=None):
        return build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/{path}", data).read()

    with subprocess.Popen([program("Orthanc"), tmp_path / "pacs.json"], stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(300):
                with suppress(OSError):
                    call("system")
                    break
                time.sleep(0.1)
            yield call
        finally:
            server.kill()


def test_the_files_are_valid(exported):
    for name in ("report.dcm", "segmentation.dcm", "left_poschl/001.dcm"):
        said = subprocess.run([program("dciodvfy"), exported / name], capture_output=True, text=True, errors="replace")
        assert [line for line in said.stderr.splitlines() if "Error" in line] == [], name


def test_they_come_back_from_a_pacs_onto_the_source(pacs, exported, source, result, around_ears, tmp_path):
    files = [*source.iterdir(), *exported.glob("*.dcm"), *exported.glob("right_cochlear_view/*")]
    stored = {file: json.loads(pacs("instances", file.read_bytes()))["ID"] for file in files}
    assert [len(json.loads(pacs(kind))) for kind in ("patients", "studies", "series")] == [1, 1, 4]
    back = {file: pacs(f"instances/{stored[file]}/file") for file in files if exported in file.parents}

    segmentation = hd.seg.segread(io.BytesIO(back[exported / "segmentation.dcm"]))
    assert (segmentation.PatientName, segmentation.FrameOfReferenceUID) == ("Müller^Zoë", STUDY["FrameOfReferenceUID"])
    segments = {each.SegmentLabel: each for each in segmentation.SegmentSequence}
    assert "Left cochlea" not in segments and "research" in segmentation.SeriesDescription
    slices = sorted(map(pydicom.dcmread, source.iterdir()), key=lambda file: file.ImagePositionPatient[2])
    for side, label, landmark in [
        ("right", "cochlea", "basal_turn_medial"),
        ("left", "vestibule and canals", "vestibule"),
    ]:
        segment = segments[f"{side.capitalize()} {label}"]
        modifier = segment.SegmentedPropertyTypeCodeSequence[0].SegmentedPropertyTypeModifierCodeSequence[0]
        mask = segmentation.get_pixels_by_source_instance(
            [file.SOPInstanceUID for file in slices], [segment.SegmentNumber], assert_missing_frames_are_empty=True
        )[..., 0]
        index = around_ears.to_index(np.array(result.ears[side].landmarks[landmark])).round().astype(int)
        assert mask[tuple(index[::-1])] and modifier.CodeMeaning.lower() == side

    report = hd.sr.srread(io.BytesIO(back[exported / "report.dcm"]))
    right, left = report.content.get_image_measurement_groups()
    (cochlear_a,) = [each for each in right.get_measurements() if each.name.meaning == "Cochlear A"]
    expected = result.ears["right"].measurements["cochlear_a"]
    assert cochlear_a.value == expected["value"] and left.finding_sites[0].laterality.meaning == "Left"
    np.testing.assert_allclose(cochlear_a.referenced_coordinates[0].value, expected["ends"], atol=1e-3)
    assert "No cochlea found" in [item.get("TextValue") for item in left[0].ContentSequence]

    for file in exported.glob("right_cochlear_view/*"):
        (tmp_path / "planes").mkdir(exist_ok=True)
        (tmp_path / "planes" / file.name).write_bytes(back[file])
    planes = read_scan(tmp_path / "planes")
    assert np.abs(planes.voxels - around_ears.resample(planes.affine, planes.voxels.shape).voxels).mean() < 2


def test_an_enhanced_file_is_a_source_too(result, around_ears, tmp_path):
    file = merge_into_enhanced(write_series(tmp_path / "scan", around_ears, **STUDY))
    without_planes = replace(result, ears={"right": replace(result.ears["right"], planes={})})
    innerear.export_result(without_planes, tmp_path / "out", "dicom", file)
    assert len(hd.seg.segread(tmp_path / "out" / "segmentation.dcm").SegmentSequence) > 6


def test_another_scan_and_missing_parts_are_refused(
    result, out, around_ears, scan_file, exported, source, tmp_path, monkeypatch
):
    write_series(tmp_path / "other", replace(around_ears, voxels=around_ears.voxels[:, :, ::-1]), **STUDY)
    write_series(tmp_path / "bare", around_ears)
    refusals = {"is not from": "other", "no StudyInstanceUID": "bare", "not DICOM": scan_file, "needs the scan": None}
    for words, scan in refusals.items():
        with pytest.raises(innerear.InputError, match=words):
            innerear.export_result(result, tmp_path / "out", "dicom", scan and tmp_path / scan)
    with pytest.raises(innerear.InputError, match="already holds"):
        innerear.export_result(result, exported, "dicom", source)
    monkeypatch.setattr(exporting, "find_spec", lambda name: None)
    assert cli.main(["export", str(out), "-o", str(tmp_path / "out"), "--format", "dicom"]) == 2
    assert not (tmp_path / "out").exists()


def enclosed_volume(corners):
    """Of triangles that must form a closed surface."""
    faces = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)[1].reshape(-1, 3)
    edges = np.stack([faces, np.roll(faces, 1, axis=1)], axis=-1).reshape(-1, 2)
    assert sorted(map(tuple, edges)) == sorted(map(tuple, edges[:, ::-1])), "each edge runs once each way"
    return np.linalg.det(corners - corners[0, 0]).sum() / 6


def test_stl_has_one_closed_mesh_for_each_structure_in_its_place(result, out, tmp_path):
    (tmp_path / "left_cochlea.stl").write_text("of an earlier result")
    files = innerear.export_result(out, tmp_path, "stl", overwrite=True)
    assert {"right_cochlea", "right_facial_canal", "left_incus"} <= {file.stem for file in files}
    assert sorted(files) == sorted(tmp_path.iterdir()) and not (tmp_path / "left_cochlea.stl").exists()
    for file in files:
        side, _, name = file.stem.partition("_")
        labels = Volume.from_image(result.ears[side].images[BY_ID[name].image])
        corners = np.frombuffer(file.read_bytes(), TRIANGLE, offset=84)["corners"].astype(float)
        own = np.argwhere(labels.voxels == BY_ID[name])[:, ::-1]
        assert labels.to_index(corners).min(axis=(0, 1)) == pytest.approx(own.min(axis=0), abs=4), name
        if len(corners) < 30_000:
            assert enclosed_volume(corners) == pytest.approx(len(own) * labels.spacing.prod(), rel=0.1), name


@pytest.mark.parametrize("seed", range(6))
def test_a_ball_keeps_its_place_and_volume_on_any_grid(seed):
    rng = np.random.default_rng(seed)
    linear = rotation(rng.normal(size=3) * 40) * rng.uniform(0.2, 0.4, 3) * (1, 1, (-1) ** seed)
    grid = Volume(np.zeros((41, 41, 41)), affine_of(linear, rng.normal(size=3) * 50))
    centre = grid.corners().mean(axis=0)
    ball = (np.linalg.norm(grid.positions() - centre, axis=-1) < 3.5) * np.uint8(Structure.INCUS)
    mesh = meshes(replace(grid, voxels=ball), 500 if seed < 3 else np.inf)[Structure.INCUS]
    assert enclosed_volume(mesh.vertices[mesh.faces]) == pytest.approx(4 / 3 * np.pi * 3.5**3, rel=0.08)
    assert np.linalg.norm(mesh.vertices - centre, axis=1) == pytest.approx(3.5, abs=0.3)
