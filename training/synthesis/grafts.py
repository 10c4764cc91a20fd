"""Malformations put into the bone of real, normal ears. Each function returns an altered copy of the scan."""

from dataclasses import replace

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull, Delaunay, KDTree

from innerear.catalogue.structures import INNER_EAR, Structure
from innerear.core.geometry import affine_of, transform
from innerear.scan.volume import Volume
from innerear.simulate.anatomy import Anatomy
from innerear.simulate.cochlea import COCHLEAR_BASE
from innerear.simulate.labyrinth import draw_inner_ear
from innerear.simulate.malformations import NORMAL, Plan
from innerear.simulate.person import draw_person

from .alterations import flood

APLASIA_MARGIN = 0.5  # mm around the outline, which is a fitted mean and runs small
# The grid on which a graft is drawn, in the simulator's frame.
ORIGIN, STEP, SIZE = np.array([-12.0, -4, -8]), 0.25, np.array([96, 100, 76])
# How far beyond a structure's outline its filling reaches, in mm. A normal aqueduct is too thin to need one.
FILLED = {Structure.COCHLEA: 0.6, Structure.VESTIBULE: 0.6, Structure.NERVE_CANAL: 0.6, Structure.AUDITORY_CANAL: 1.2}
LEAST_CHANGE = 0.05  # of a structure's volume, below which it stays as the scan has it


def cochlea_distance(labyrinth: Volume, grid: Volume) -> np.ndarray:
    """How far each voxel of the grid is from the cochlea, in mm; large beyond a few mm."""
    padded = _padded(labyrinth, 15)
    gaps = ndimage.distance_transform_edt(padded.voxels != Structure.COCHLEA, sampling=padded.spacing[::-1])
    return replace(padded, voxels=gaps).resample(grid.affine, grid.voxels.shape, outside=100).voxels


def with_artificial_aplasia(scan: Volume, labyrinth: Volume, rng: np.random.Generator) -> Volume:
    """The paper's aplasia: the cochlea becomes noise with the mean and deviation of the tissue around it.

    Args:
        scan: Of a normal ear.
        labyrinth: That ear's outline.
        rng: For the noise.
    """
    scan = _copy(scan)
    near = scan.crop(labyrinth.corners(), margin=3)
    distance = cochlea_distance(labyrinth, near)
    cochlea = distance <= APLASIA_MARGIN
    around = near.voxels[~cochlea & (distance <= APLASIA_MARGIN + 1)]
    near.voxels[cochlea] = rng.normal(around.mean(), around.std(), cochlea.sum())
    return scan


def with_dense_aplasia(scan: Volume, labyrinth: Volume) -> Volume:
    """The cochlea becomes plain bone, as dense as this ear's otic capsule. Arguments as for the artificial aplasia."""
    scan = _copy(scan)
    near = scan.crop(labyrinth.corners(), margin=3)
    distance = cochlea_distance(labyrinth, near)
    capsule = np.percentile(near.voxels[(distance > APLASIA_MARGIN) & (distance <= APLASIA_MARGIN + 1)], 75)
    near.voxels[:] = near.voxels + (capsule - near.voxels) * np.interp(distance - APLASIA_MARGIN, (0, 0.3), (1, 0))
    return scan


def with_cystic_cochlea(scan: Volume, labyrinth: Volume) -> Volume:
    """The cochlea's convex outline becomes one space, as dark as this ear's vestibule."""
    grid = _padded(labyrinth, 8)
    cochlea = np.argwhere(grid.voxels == Structure.COCHLEA)
    outline = Delaunay(cochlea[ConvexHull(cochlea).vertices])
    cyst = outline.find_simplex(np.moveaxis(np.indices(grid.voxels.shape), 0, -1)) >= 0
    return _repainted(_copy(scan), grid, np.zeros_like(cyst), cyst)


def with_graft(scan: Volume, labyrinth: Volume, frame: np.ndarray, plan: Plan, seed: int) -> Volume:
    """Fills the structures that a malformation changes with bone, then hollows out their malformed shapes.

    Args:
        scan: Of a normal ear.
        labyrinth: That ear's outline.
        frame: That ear's frame.
        plan: The malformation.
        seed: Of the simulated person whose shapes are used.
    """
    normal, malformed = (_drawn(each, seed) for each in (NORMAL, plan))
    grid = _grid_on(labyrinth, normal, frame @ affine_of(np.eye(3), -COCHLEAR_BASE / 2))
    own = np.zeros_like(normal)
    for structure in (Structure.COCHLEA, Structure.VESTIBULE):
        mask = replace(labyrinth, voxels=(labyrinth.voxels == structure).astype(np.float32))
        own[mask.resample(grid, own.shape, outside=0).voxels > 0.5] = structure

    fill, hollow, kept = (np.zeros(own.shape, dtype=bool) for _ in range(3))
    for structure in INNER_EAR:
        before, after = normal == structure, malformed == structure
        if (before != after).sum() <= LEAST_CHANGE * before.sum():
            kept |= (own == structure) if (own == structure).any() else before
            continue
        hollow |= after
        if structure in FILLED:
            gaps = ndimage.distance_transform_edt(~before & (own != structure), sampling=STEP)
            fill |= gaps <= FILLED[structure] + _blur(scan)
    scan = _copy(scan)
    flood(scan, transform(frame, (8, 4, 2)), radius=9)  # a cadaver's auditory canal may hold air
    return _repainted(scan, Volume(own, grid), fill, hollow | (kept & fill))


def _padded(labels: Volume, voxels: int) -> Volume:
    return Volume(np.pad(labels.voxels, voxels), labels.affine @ affine_of(np.eye(3), -voxels))


def _copy(scan: Volume) -> Volume:
    return replace(scan, voxels=scan.voxels.copy())


def _drawn(plan: Plan, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    person = draw_person(rng)
    spaces: Anatomy = draw_inner_ear(rng, plan).spaces(person, bone=[])
    return spaces.label(ORIGIN, np.full(3, STEP), SIZE)


def _grid_on(labyrinth: Volume, drawn: np.ndarray, placement: np.ndarray) -> np.ndarray:
    """The affine that lays the drawing's voxels on the labyrinth."""
    parts = [
        (
            np.argwhere(drawn == part)[:, ::-1],
            transform(labyrinth.affine, np.argwhere(labyrinth.voxels == part)[:, ::-1]),
        )
        for part in (Structure.COCHLEA, Structure.VESTIBULE)
    ]
    return register(parts, placement @ affine_of(np.eye(3) * STEP, ORIGIN))


def register(parts: list[tuple[np.ndarray, np.ndarray]], start: np.ndarray) -> np.ndarray:
    """Iterative closest points, matched in both directions. Returns the affine from moving to fixed.

    Args:
        parts: The moving and the fixed points of each structure.
        start: The first guess of the affine.
    """
    affine, rng = start.copy(), np.random.default_rng(0)
    samples = [(rng.choice(moving, 800), KDTree(rng.choice(fixed, 800))) for moving, fixed in parts]
    for _ in range(30):
        sources, targets = [], []
        for moving, fixed in samples:
            placed = transform(affine, moving)
            sources += [moving, moving[KDTree(placed).query(fixed.data)[1]]]
            targets += [fixed.data[fixed.query(placed)[1]], fixed.data]
        source = np.concatenate(sources)
        affine[:3] = np.linalg.lstsq(np.column_stack([source, np.ones(len(source))]), np.concatenate(targets), None)[
            0
        ].T
    return affine


def _blur(scan: Volume) -> float:
    """A likely deviation of the scanner's kernel, in mm."""
    return 0.1 + 0.5 * float(scan.spacing.prod()) ** (1 / 3)


def _repainted(scan: Volume, labyrinth: Volume, fill: np.ndarray, hollow: np.ndarray) -> Volume:
    """In place: bone in `fill`, then fluid in `hollow`, with this ear's own densities and this scan's blur."""
    values = scan.resample(labyrinth.affine, labyrinth.voxels.shape).voxels
    capsule = ndimage.distance_transform_edt(labyrinth.voxels == 0, sampling=labyrinth.spacing[::-1]) < 2
    bone, fluid = np.percentile(values[capsule], 80), np.percentile(values[labyrinth.voxels == Structure.VESTIBULE], 3)
    near = scan.crop(labyrinth.corners(), margin=0)

    def cover(mask: np.ndarray, blur: float) -> np.ndarray:
        soft = ndimage.gaussian_filter(mask.astype(np.float32), blur / labyrinth.spacing[::-1])
        return replace(labyrinth, voxels=soft).resample(near.affine, near.voxels.shape, outside=0).voxels

    # The middle ear beside a filled structure keeps its air.
    filled = near.voxels + (bone - near.voxels) * cover(fill, 0.3) * (1 + near.voxels / 400).clip(0, 1) ** 2
    lumen = cover(hollow, _blur(scan))
    hollowed = np.minimum(filled, bone + (fluid - bone) * lumen)
    near.voxels[:] = filled + (hollowed - filled) * (5 * lumen).clip(max=1)
    return scan
