"""Hands a volume node to the worker as the views show it, and makes nodes of the scans that come back."""

from dataclasses import replace
from pathlib import Path
from uuid import uuid4

import numpy as np
import slicer

from innerear.core.errors import InputError
from innerear.core.geometry import affine_of, transform
from innerear.scan.images import check_size
from innerear.scan.volume import Slices, Volume

from . import acquisition, parts
from .coordinates import Fingerprint, fill, is_warped, lattice, to_index, to_world, world_volume
from .worker import scan_file
from .worker.origin import Origin

SERIES = "InnerEar.Series"  # the DICOM series number
ORIGIN = "InnerEar.Origin"  # a random key into `_origins`; node IDs are reused once a scene is closed
WARP_LATTICE = 4.0  # mm between the points of a slice at which a non-linear transform is evaluated

# Kept out of the scene, since a file's path may hold the patient's name.
_origins: dict[str, tuple[Fingerprint, Origin]] = {}


def add(volume: Volume, name: str) -> parts.Scan:
    scene = slicer.mrmlScene
    node = fill(scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", scene.GenerateUniqueName(name)), volume)
    acquisition.remember(node, volume.slices)
    if volume.series is not None:
        node.SetAttribute(SERIES, str(volume.series))
    return node


def remember_origin(node: parts.Scan, origin: Origin | None) -> None:
    if origin:
        node.SetAttribute(ORIGIN, token := uuid4().hex)
        _origins[token] = Fingerprint.of(node), origin


def origin(node: parts.Scan) -> Origin | None:
    """The files that the node was opened from, if they hold other series and it has not been moved or changed."""
    as_opened, files = _origins.get(node.GetAttribute(ORIGIN), (None, None))
    return files if as_opened and as_opened.matches(Fingerprint.of(node)) else None


def check(node: parts.Scan | None) -> parts.Scan:
    """The node, if it is a scan that can be analysed. Raises `InputError` otherwise."""
    if not isinstance(node, slicer.vtkMRMLScalarVolumeNode) or not slicer.mrmlScene.IsNodePresent(node):
        raise InputError("There is no scan. Choose a loaded CT, or open one.")
    if node.GetAttribute(parts.CROPS_ONLY):
        raise InputError(f"{node.GetName()} holds only the crops of a result. Open the scan itself.")
    check_size(world_volume(node).size.tolist())
    return node


def send(node: parts.Scan, folder: Path) -> None:
    """Writes the node into a job's folder, placed as the views show it."""
    slices = acquisition.acquired_slices(node)
    series = node.GetAttribute(SERIES)
    volume = replace(world_volume(node), slices=slices, series=int(series) if series else None)
    if is_warped(node):
        affine, warp = _warp(node, volume, slices)
        scan_file.write(folder, replace(volume, affine=affine), warp)
    else:
        scan_file.write(folder, volume)


def _warp(node: parts.Scan, volume: Volume, slices: Slices) -> tuple[np.ndarray, scan_file.Warp]:
    """The affine of an even grid around the warped volume, and where in the node each of its voxels comes from."""
    closer = np.percentile(np.abs(np.diff(slices.positions)), 25)
    steps = np.array([1, 1, max(closer / (slices.normal @ volume.affine[:3, 2]), 0.1)])
    reach = volume.to_index(to_world(node, lattice(node, 9)))
    size = (np.ptp(reach, axis=0) / steps).round().astype(int) + 1
    check_size(size.tolist())
    affine = volume.affine @ affine_of(np.diag(steps), reach.min(axis=0))

    knots = [*(2 + size[:2] * volume.spacing[:2] // WARP_LATTICE).astype(int), size[2]]
    axes = [np.linspace(0, length - 1, count) for length, count in zip(size, knots, strict=True)]
    sources = to_index(node, transform(affine, np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)))
    return affine, scan_file.Warp(size[::-1], sources.T[::-1])
