"""The benchmark's three scans, simulated from a seed that no model trained on."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pydicom
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid

from innerear.core.geometry import affine_of, transform
from innerear.scan.volume import AIR, Volume
from innerear.simulate.cases import simulate_head, write_case
from innerear.simulate.scanner import Scanner

SEED = 900_000
TITLES = {"ear": "One ear", "head": "512 x 512 x 300", "large": "1024 x 1024 x 750"}
SCANNER = Scanner(pixel=0.47, slice=0.6)


def write_scans(names: Iterable[str], folder: Path) -> dict[str, Path]:
    """By title. The ear is an NRRD file, and the others are uncompressed DICOM series."""
    paths, head = {}, None
    for name in names:
        if name == "ear":
            write_case(folder / name, SEED, {}, overwrite=False, protocol="temporal_bone", field="right")
            paths[TITLES[name]] = folder / name / "ct.nrrd"
            continue
        corner, size = np.array([-120.0, -135, -85]), SCANNER.spacing * (511.5, 511.5, 299.5)
        head = head or simulate_head(SEED, {"left": "hypoplasia_2"}, SCANNER, np.array([corner, corner + size])).scan
        paths[TITLES[name]] = folder / name
        if name == "head":
            _write_series(folder / name, head.voxels, head.affine)
        else:
            _write_series(
                folder / name, _finer_planes(head), head.affine @ affine_of(np.eye(3) / 2, (-0.25, -0.25, -75.25))
            )
    return paths


def _finer_planes(head: Volume) -> Iterable[np.ndarray]:
    """The head in voxels of half the size, with noise of their own, above 150 slices of air."""
    rng = np.random.default_rng(SEED)
    for source in [None] * 150 + [*np.arange(600) // 2]:
        plane = np.full((1024, 1024), AIR) if source is None else head.voxels[source].repeat(2, 0).repeat(2, 1)
        yield plane + rng.integers(-24, 25, plane.shape, dtype=np.int16)


def _write_series(folder: Path, planes: Iterable[np.ndarray], affine: np.ndarray) -> None:
    folder.mkdir()
    file = pydicom.Dataset()
    file.file_meta = pydicom.dataset.FileMetaDataset()
    file.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    file.SOPClassUID, file.Modality, file.SeriesInstanceUID = CTImageStorage, "CT", generate_uid()
    file.ImageOrientationPatient, file.PixelSpacing = [1, 0, 0, 0, 1, 0], [affine[1, 1], affine[0, 0]]
    file.SliceThickness, file.RescaleSlope, file.RescaleIntercept = affine[2, 2], 1, -1024
    for index, plane in enumerate(planes):
        file.ImagePositionPatient = transform(affine, (0, 0, index)).round(4).tolist()
        file.set_pixel_data((plane + 1024).clip(0).astype(np.uint16), "MONOCHROME2", 16)
        file.save_as(folder / f"{index:04}.dcm", enforce_file_format=True)
