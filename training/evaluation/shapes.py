"""Trials on CT rendered from real labyrinths, which no model trained on. Each is set into a simulated temporal bone."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from innerear.anatomy.segmentation import Segmentation
from innerear.assessment import survey
from innerear.bundle.files import kept_bundle
from innerear.catalogue.landmarks import HEAD
from innerear.catalogue.structures import LABYRINTH
from innerear.core.geometry import MIRROR, affine_of, fit, transform
from innerear.scan.images import read_image
from innerear.scan.volume import Volume
from innerear.simulate.cases import Case, labyrinth_centre
from innerear.simulate.head import draw_head
from innerear.simulate.scanner import Scanner

from ..synthesis.alterations import rescan
from ..synthesis.grafts import register
from .simulated import true_labyrinth
from .trials import Subject, Trial

RENDERED = "real shapes, rendered"
FIRST_SEED = 600_000
STEP, WIDTH = 0.15, 33.0  # mm, of the grid on which a shape is drawn
SCANNERS = {0.3: Scanner(0.3, 0.3, blur=0.22, noise=100), 0.6: Scanner(0.6, 0.6, blur=0.35, noise=60)}
CAPSULE, FLUID = 2000, 50  # HU


def shape_trials(data: Path, model: Path) -> Iterator[Trial]:
    """From `labyrinths.npz` and `temporal_bones/` in the data folder, where it has them."""
    shapes: dict[str, Callable[[], np.ndarray]] = {}
    if (surfaces := data / "labyrinths.npz").exists():
        count = len(np.load(surfaces)["subject"])
        shapes |= {f"labyrinth_{index}": partial(_inside_surface, surfaces, index) for index in range(count)}
    shapes |= {path.stem: partial(_inside_bone, path) for path in sorted(data.glob("temporal_bones/*.nrrd"))}
    for seed, (name, inside) in enumerate(shapes.items(), FIRST_SEED):
        for voxel in SCANNERS:
            subject = partial(_rendered, inside, seed, voxel, model)
            yield Trial(RENDERED, f"{name}_{voxel}", name, subject, {"right": "normal"}, model, {"voxel": voxel})


def _inside_surface(path: Path, index: int) -> np.ndarray:
    """Points that fill a closed surface."""
    with np.load(path) as stored:
        triangles = stored["vertices"][index][stored["faces"]]
    step, samples = 0.1, 40
    weights = np.random.default_rng(0).dirichlet(np.ones(3), samples)
    surface = (weights @ triangles).reshape(-1, 3)
    origin = surface.min(axis=0) - 3 * step
    cells = ((surface - origin) / step).astype(int)
    areas = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2
    # A ray is inside once it has entered more surface than it has left. Three rays outvote a hole in the mesh.
    votes = []
    for axis in range(3):
        crossings = np.zeros(cells.max(axis=0) + 4, dtype=np.float32)
        np.add.at(crossings, tuple(cells.T), areas[:, axis].repeat(samples) / samples / step**2)
        votes.append(np.abs(ndimage.gaussian_filter(crossings.cumsum(axis=axis) - crossings / 2, 0.7)) > 0.5)
    return origin + step * (np.argwhere(np.sum(votes, axis=0) >= 2) + 0.5)


def _inside_bone(path: Path) -> np.ndarray:
    """Points that fill a segmented bone's labyrinth, as a right one. A left bone's name begins with L."""
    values = {name: int(value) for value, name in json.loads(path.with_name("labels.json").read_bytes()).items()}
    bone = read_image(path)
    near = bone.crop(transform(bone.affine, np.argwhere(bone.voxels == values["bony_labyrinth"])[:, ::-1]), 1)
    mask = replace(near, voxels=(near.voxels == values["bony_labyrinth"]).astype(np.float32))
    fine = mask.resample(mask.affine @ affine_of(np.eye(3) / 2), tuple(2 * np.array(mask.voxels.shape)), outside=0)
    points = transform(fine.affine, np.argwhere(fine.voxels > 0.5)[:, ::-1])
    return points @ MIRROR if path.name.startswith("L") else points


def _rendered(inside: Callable[[], np.ndarray], seed: int, voxel: float, model: Path) -> Subject:
    head, points = draw_head(seed, age="adult"), inside()
    own = true_labyrinth(head, "right")
    drawn = transform(own.affine, np.argwhere(own.voxels)[:, ::-1])
    stretch = register([(drawn, points)], affine_of(np.eye(3), points.mean(axis=0) - drawn.mean(axis=0)))
    into_bone = fit(transform(stretch, drawn), drawn)  # rigid, so the shape stays what it is
    points, onto_shape = transform(into_bone, points), into_bone @ stretch

    origin, size = labyrinth_centre(head.points(HEAD), "right") - WIDTH / 2, np.full(3, round(WIDTH / STEP))
    grid = Volume(head.paint(origin, np.full(3, STEP), size), affine_of(np.eye(3) * STEP, origin))
    counts = np.histogramdd(grid.to_index(points)[:, ::-1], [np.arange(n + 1) - 0.5 for n in size])[0]
    smooth = ndimage.gaussian_filter(counts.astype(np.float32), 0.7)
    lumen = (smooth / np.percentile(smooth[counts > 0], 75)).clip(0, 1)
    filled = (lumen > 0.5) | (own.resample(grid.affine, lumen.shape, outside=0).voxels > 0.3)
    # Windows and canals that open beside the labyrinth stay open.
    grid.voxels[ndimage.binary_dilation(filled, iterations=6) & (grid.voxels > 500)] = CAPSULE
    grid.voxels[ndimage.binary_dilation(filled, iterations=2)] = CAPSULE
    grid.voxels[:] += (FLUID - grid.voxels) * lumen

    labels = np.zeros(lumen.shape, dtype=np.uint8)
    centres = transform(grid.affine, np.argwhere(lumen > 0.5)[:, ::-1])
    labels[lumen > 0.5] = own.voxels[own.voxels > 0][KDTree(transform(onto_shape, drawn)).query(centres)[1]]
    truth = Volume(labels, grid.affine).crop(centres, 1)
    bundle = kept_bundle(model, "cpu")
    assert bundle.ear
    landmarks = transform(onto_shape, head.points(f"right_{name}" for name in bundle.ear.names))
    fitted = bundle.ear.aligned(np.eye(4), landmarks)
    true_a = survey(bundle, [Segmentation.of_labels(truth, LABYRINTH)], fitted, landmarks).value("cochlear_a")

    field, rng = origin + np.array([[0.5], [WIDTH - 0.5]]), np.random.default_rng(seed)
    scan = rescan(Case(grid, landmarks, {}), lambda p: p, SCANNERS[voxel], field, rng).scan
    return Subject(scan, labyrinths={"right": truth}, cochlear_a={"right": true_a} if true_a else {})
