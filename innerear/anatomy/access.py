"""The code of the measurements on the surgeon's way in. Without a cochlea, they go to the cavity in its place."""

from itertools import product

import numpy as np
from scipy.spatial import KDTree

from ..catalogue.structures import LABYRINTH, Structure
from ..core.geometry import distances, flattened, present, unit
from ..scan.volume import Volume
from .aligned_ear import AlignedEar, Placed, UnmeasurableError
from .axes import UNIT_BALL
from .calipers import measurement

# Means of three real bones and of the simulator, from the vestibule's centre.
FACIAL_COURSE = np.array([(1.3, -4.4, 3.2), (-0.2, -6, 2.6), (-2.3, -3.9, 1), (-3.8, -1, -0.6), (-5, 1.8, -2.4)])
HYPOTYMPANUM, ANTRUM = np.array([-3.2, -3.2, -5.6]), np.array([-10.5, 4, 1.6])
OUT_OF_ROUND_WINDOW = unit([-0.55, 0.45, -0.7])

AIR_BELOW, BONE_ABOVE, DENSE_BONE = -400, 350, 1300  # HU
RAY_STEP = 0.1  # mm
THINNEST = 10  # the percentile of the rays that counts, so that one noisy ray does not


@measurement
def facial_displacement(ear: AlignedEar) -> np.ndarray:
    course, canal = ear.usual["vestibule"] + FACIAL_COURSE, ear.points(Structure.FACIAL_CANAL)
    gaps, nearest = KDTree(canal).query(course)
    usual, wall = course[gaps.argmax()], canal[nearest[gaps.argmax()]]
    return np.array([usual, canal[distances(canal, wall) < 1].mean(axis=0)])


@measurement
def facial_to_round_window(ear: AlignedEar) -> np.ndarray:
    return _gap(ear, Structure.FACIAL_CANAL, ear.entry)


@measurement
def facial_to_cochlea(ear: AlignedEar) -> np.ndarray:
    return _gap(ear, Structure.FACIAL_CANAL, ear.target)


@measurement
def facial_recess(ear: AlignedEar) -> np.ndarray:
    canal = ear.points(Structure.FACIAL_CANAL)
    level = canal[(np.abs(canal[:, 2] - ear.entry[2]) < 1) & (canal[:, 1] > ear.entry[1])]
    if not len(level):
        raise UnmeasurableError("The facial canal was not found behind the round window.")
    return _gap(ear, Structure.FACIAL_CANAL, Structure.EXTERNAL_CANAL, only=level)


@measurement
def bulb_to_round_window(ear: AlignedEar) -> np.ndarray:
    return _gap(ear, _wall(ear, Structure.JUGULAR_BULB, "jugular_bulb"), ear.entry)


@measurement
def carotid_to_cochlea(ear: AlignedEar) -> np.ndarray:
    return _gap(ear, _wall(ear, Structure.CAROTID, "carotid_artery"), ear.target)


@measurement
def sinus_to_external_canal(ear: AlignedEar) -> np.ndarray:
    sinus = _wall(ear, Structure.SIGMOID_SINUS, "sigmoid_sinus")
    return _gap(ear, sinus, _wall(ear, Structure.EXTERNAL_CANAL, "external_canal"))


@measurement
def bulb_height(ear: AlignedEar) -> Placed:
    bulb, floor = ear.points(Structure.JUGULAR_BULB), ear.points(ear.target)[:, 2].min()
    crown = bulb[bulb[:, 2] > bulb[:, 2].max() - 0.5].mean(axis=0)
    top = _on_wall(ear, Structure.JUGULAR_BULB, crown, crown + (0, 0, 1))
    return Placed(float(top[2] - floor), top)


@measurement
def bulb_cover(ear: AlignedEar) -> Placed:
    bulb, cavity = ear.points(Structure.JUGULAR_BULB), ear.usual["vestibule"] + HYPOTYMPANUM
    facing = bulb[distances(bulb, cavity) < distances(bulb, cavity).min() + 2]
    starts = facing[np.linspace(0, len(facing) - 1, 40).astype(int)]
    # The outline can overshoot a thin cover, so the rays start well inside it.
    starts = starts + 1.5 * unit(starts.mean(axis=0) - cavity)
    if (_greys(ear, starts) < AIR_BELOW / 2).mean() > THINNEST / 100:
        raise UnmeasurableError("The bulb's outline takes in air cells, so its cover cannot be read.")
    return _thinnest_bone(ear, starts, np.broadcast_to(cavity, starts.shape))


@measurement
def superior_canal_cover(ear: AlignedEar) -> Placed:
    ear.require("superior_canal", "superior canal")
    lumen, vestibule = ear.points(Structure.VESTIBULE), ear.found["vestibule"]
    arc = lumen[lumen @ ear.axes.up > (lumen @ ear.axes.up).max() - 2]
    starts = arc[np.linspace(0, len(arc) - 1, 60).astype(int)]
    outwards = unit(unit(flattened(starts - vestibule - 3 * ear.axes.up, ear.axes.superior)) + ear.axes.up)
    return _thinnest_bone(ear, starts, starts + 4 * outwards)


@measurement
def round_window_bone(ear: AlignedEar) -> Placed:
    if ear.target == Structure.VESTIBULE:
        raise UnmeasurableError("No cochlea was found, so there is no round window.")
    shifts = np.array(list(product((-0.5, 0, 0.5), repeat=3)))
    through, ways = (each.reshape(-1, 3) for each in np.broadcast_arrays(shifts[:, None], shifts))
    through, ways = through + ear.round_window, unit(ways + OUT_OF_ROUND_WINDOW)
    starts, ends = through - 0.7 * ways, through + 1.2 * ways
    leaves = ear.segmentation.filled(LABYRINTH, ends) < 0.1
    if not leaves.any():
        raise UnmeasurableError("The round window's landmarks lie inside the labyrinth.")
    return Placed(_thinnest_bone(ear, starts[leaves], ends[leaves]).value, ear.round_window)


@measurement
def middle_ear_air(ear: AlignedEar) -> Placed:
    malleus = ear.points(Structure.MALLEUS)
    # Medial to the handle, where the cavity is widest.
    return _share_of_air(ear, malleus[malleus[:, 2] < np.median(malleus[:, 2])].mean(axis=0) + (0.8, 0.8, -0.5), 2.5)


@measurement
def mastoid_air(ear: AlignedEar) -> Placed:
    return _share_of_air(ear, ear.usual["vestibule"] + ANTRUM, 3.5)


def _wall(ear: AlignedEar, structure: Structure, landmark: str) -> Structure | np.ndarray:
    """Its outline; or its landmark, if a person has placed that or there is no outline."""
    if landmark not in ear.placed and ear.has(structure):
        return structure
    if not present(ear.found[landmark]):
        raise UnmeasurableError(f"The {structure.title.lower()} is not visible in this scan.")
    return ear.found[landmark]


def _gap(
    ear: AlignedEar, one: Structure | np.ndarray, other: Structure | np.ndarray, only: np.ndarray | None = None
) -> np.ndarray:
    """The closest two points of two walls. Either may be a point; `only` limits the first to some of its voxels."""
    own, others = (ear.points(each) if isinstance(each, Structure) else each[None] for each in (one, other))
    own = own if only is None else only
    gaps, nearest = KDTree(others).query(own)
    ends = [own[gaps.argmin()], others[nearest[gaps.argmin()]]]
    start, end = (
        _on_wall(ear, each, inside, towards) if isinstance(each, Structure) else inside
        for each, inside, towards in zip((one, other), ends, ends[::-1], strict=True)
    )
    return np.array([start, end if (end - start) @ (ends[1] - ends[0]) > 0 else start])


def _on_wall(ear: AlignedEar, structure: Structure, inside: np.ndarray, towards: np.ndarray) -> np.ndarray:
    """Where a line from one of the structure's outermost voxels leaves it."""
    outline = ear.outline(structure)
    steps = np.linspace(0, outline.labels.spacing.max(), 11)[1:, None] * unit(towards - inside + 1e-9)
    return inside + steps[-1] * (outline.filled((structure,), inside + steps) > 0.5).mean()


def _greys(ear: AlignedEar, points: np.ndarray) -> np.ndarray:
    scan: Volume | None = ear.scan
    if scan is None or not scan.contains(points, margin=float(scan.spacing.max()) / 2).all():
        raise UnmeasurableError("The scan does not cover this place.")
    return scan.sample(points)


def _thinnest_bone(ear: AlignedEar, starts: np.ndarray, ends: np.ndarray) -> Placed:
    """Along rays, as mm of dense bone. Blur spreads thin bone out, but hardly changes this sum."""
    lengths = distances(starts, ends)
    greys = _greys(ear, np.linspace(starts, ends, round(lengths.max() / RAY_STEP) + 1, axis=1))
    thicknesses = np.interp(greys, (BONE_ABOVE, DENSE_BONE), (0, 1)).mean(axis=1) * lengths
    ray = np.argsort(thicknesses)[len(starts) * THINNEST // 100]
    return Placed(float(thicknesses[ray]), starts[ray])


def _share_of_air(ear: AlignedEar, centre: np.ndarray, radius: float) -> Placed:
    """In percent of what is not bone in a ball."""
    greys = _greys(ear, centre + radius * UNIT_BALL)
    if (space := greys < BONE_ABOVE).mean() < 0.1:
        raise UnmeasurableError("There is only bone where this space usually lies.")
    return Placed(100 * float((greys[space] < AIR_BELOW).mean()), centre)
