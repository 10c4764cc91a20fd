"""Altered copies of real scans, for data augmentation."""

from dataclasses import replace

import numpy as np
from torch.nn import functional

from innerear.catalogue.landmarks import Side, temporal_bone_rows
from innerear.core.geometry import affine_of, distances, rotation
from innerear.networks.devices import to_array, to_tensor
from innerear.scan.volume import AIR, Volume
from innerear.simulate import Protocol
from innerear.simulate.cases import Case
from innerear.simulate.scanner import Scanner, draw_scanner, reconstruct
from innerear.simulate.shapes import Warp, ripple

LABYRINTH_REACH = 20.0  # mm within which a shrunken head keeps its ears adult-sized


def rescan(case: Case, warp: Warp, scanner: Scanner, field: np.ndarray, rng: np.random.Generator) -> Case:
    """Warps a scan and its landmarks, and simulates scanning it again.

    Args:
        case: The scan and its landmarks.
        warp: Takes a position in the new scan to the one in the old scan that it shows.
        scanner: Gives the new voxel size, blur and noise.
        field: The lowest and highest corner of the new scan, in mm.
        rng: For the noise.
    """
    size = np.ceil((field[1] - field[0]) / scanner.spacing).astype(int)
    # Two planes are sampled per slice and averaged, which gives the slice its thickness.
    first, last = field[0] - (0, 0, scanner.slice / 4), field[0] + scanner.spacing * (size - (1, 1, 0.75))
    knots = np.meshgrid(*(np.linspace(a, b, int((b - a) / 3) + 2) for a, b in zip(first, last, strict=True)))
    sources = warp(np.stack(knots, axis=-1).transpose(2, 0, 1, 3))
    old = case.scan.crop(sources, margin=2)
    coarse = to_tensor((2 * old.to_index(sources) + 1) / old.size - 1).movedim(-1, 0)[None]
    grid = functional.interpolate(coarse, (2 * size[2], size[1], size[0]), mode="trilinear", align_corners=True)
    planes = functional.grid_sample(
        to_tensor(old.voxels)[None, None].sub_(AIR), grid.movedim(1, -1), align_corners=False
    )
    voxels = to_array(planes[0, 0].unflatten(0, (-1, 2)).mean(dim=1) + AIR)
    scan = reconstruct(Volume(voxels, affine_of(np.diag(scanner.spacing), field[0])), scanner, rng)
    return Case(scan, unwarp(warp, case.head), {side: unwarp(warp, ear) for side, ear in case.ears.items()})


def unwarp(warp: Warp, targets: np.ndarray) -> np.ndarray:
    """The points that a mild warp takes to the targets."""
    points = targets
    for _ in range(100):
        points = points + 0.4 * (targets - warp(points))
    return points


def draw_warp(rng: np.random.Generator, centre: np.ndarray, ripples: dict[float, float]) -> Warp:
    """A random rotation plus smooth random displacements.

    Args:
        rng: The source of randomness.
        centre: Of the rotation.
        ripples: The displacements' standard deviation by their wavelength, both in mm.
    """
    turn = rotation(rng.normal(size=3) * (7, 3, 3))
    fields = [(ripple(rng, wavelength), deviation) for wavelength, deviation in ripples.items()]
    return lambda p: centre + (p - centre) @ turn.T + sum(deviation * field(p) for field, deviation in fields)


def shrunken(warp: Warp, labyrinths: np.ndarray, size: float) -> Warp:
    """Gives an adult a child's proportions: a smaller head around labyrinths of the same size.

    Args:
        warp: The warp to add this to.
        labyrinths: Their centres.
        size: The head's scale factor.
    """
    centre = labyrinths.mean(axis=0)
    moved = centre + (labyrinths - centre) * size

    def enlarged(points: np.ndarray) -> np.ndarray:
        offsets = points[..., None, :] - moved
        kept = np.exp(-((np.linalg.norm(offsets, axis=-1, keepdims=True) / LABYRINTH_REACH) ** 3))
        return centre + (points - centre) / size - (kept * offsets).sum(axis=-2) * (1 / size - 1)

    return lambda points: warp(enlarged(points))


def draw_rescanner(rng: np.random.Generator, source: Volume, finest: float) -> Scanner:
    """A random scanner for `rescan`. It blurs less than a simulated one, since a real scan is blurred already.

    Args:
        rng: The source of randomness.
        source: The real scan.
        finest: The least voxel size, in mm.
    """
    thin = source.spacing.max() < 0.8
    protocol: Protocol = "thin_head" if rng.random() < (0.7 if thin else 0.25) else "routine_head"
    scanner = draw_scanner(rng, protocol, max(finest, 0.65 * source.spacing.min()))
    blur = scanner.blur * rng.uniform(0.1, 0.9 if thin else 0.4)
    return replace(scanner, blur=blur, overlap=0, sharpening=rng.uniform(0, 2))


def fill_air_with_fluid(scan: Volume, head: np.ndarray, side: Side, rng: np.random.Generator) -> None:
    """Often fills the auditory canal, which holds air only in cadavers, and at times the middle ear.

    Args:
        scan: Changed in place.
        head: Its head landmarks.
        side: Which ear.
        rng: The source of randomness.
    """
    apex, _, canal, _ = head[temporal_bone_rows(side)]
    if rng.random() < 0.8:
        flood(scan, canal + 0.7 * (canal - apex), 16)
    if rng.random() < 0.15:
        flood(scan, apex - 0.8 * (canal - apex) + (0, 12, 0), 17)


def flood(scan: Volume, centre: np.ndarray, radius: float) -> None:
    """Fills the air in a ball with fluid, in place."""
    near = scan.crop(centre, radius)
    inside = distances(near.positions(), centre) < radius
    near.voxels[inside] = np.maximum(near.voxels[inside], 20)
