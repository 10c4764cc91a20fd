"""The code of each measurement in `catalogue/measurements.py`: where its calipers go."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

from ..catalogue import measurements
from ..catalogue.measurements import COCHLEA, VESTIBULE
from ..catalogue.structures import Structure
from ..core.geometry import distances, flattened, unit
from ..scan.volume import Volume
from .aligned_ear import AlignedEar, UnmeasurableError
from .chambers import Chamber
from .segmentation import middle_run

PIXEL = 0.1  # mm, of the planes in which a caliper looks for its place
WALL = 1100  # HU, about halfway from soft tissue to the otic capsule
NARROW_CANAL = 2.0  # mm³; a nerve canal that is narrow all along holds less

Reading = np.ndarray | float  # two end points, or a number
Caliper = Callable[[AlignedEar], Reading]
CALIPERS: dict[str, Caliper] = {}


def measurement(caliper: Caliper) -> Caliper:
    """Makes the function the code of the measurement that has its name."""
    CALIPERS[caliper.__name__] = caliper
    return caliper


@measurement
def cochlear_a(ear: AlignedEar) -> np.ndarray:
    return _across_cochlea(ear, ear.from_round_window)


@measurement
def cochlear_b(ear: AlignedEar) -> np.ndarray:
    return _across_cochlea(ear, np.cross(ear.from_round_window, ear.axes.axis))


def _across_cochlea(ear: AlignedEar, direction: np.ndarray) -> np.ndarray:
    # The cochlear view is a slab, so that it shows the whole basal turn.
    ends = ear.segmentation.span(COCHLEA, ear.cochlear_centre, direction, 8, 2.5 * ear.axes.axis)
    if ends is None:
        raise UnmeasurableError("The cochlea has no outline to measure across.")
    return ends


@measurement
def cochlear_height(ear: AlignedEar) -> np.ndarray:
    points, up = ear.cochlea, ear.axes.up
    column = np.unique(np.round(flattened(points, up) / 0.4), axis=0, return_inverse=True)[1].ravel()
    heights, labels = points @ up, np.arange(column.max() + 1)
    extents = ndimage.maximum(heights, column, labels) - ndimage.minimum(heights, column, labels)
    tallest = (points[column == each].mean(axis=0) for each in np.argsort(extents)[-8:])
    spans = [span for point in tallest if (span := ear.segmentation.span(COCHLEA, point, up, 8, 0 * up)) is not None]
    if not spans:
        raise UnmeasurableError("The cochlea is too small to measure.")
    return max(spans, key=lambda ends: distances(*ends))


@measurement
def cochlear_turns(ear: AlignedEar) -> float:
    ear.require_spiral()
    axis, found, to_window = ear.axes.axis, ear.found, -ear.from_round_window
    per_turn = 24
    angles = 2 * np.pi * np.arange(per_turn)[:, None] / per_turn
    outwards = np.cos(angles) * to_window + np.sin(angles) * np.cross(axis, to_window)
    if (found["basal_turn_medial"] - found["modiolus"]) @ outwards[per_turn // 3] < 0:
        outwards = np.roll(outwards[::-1], 1, axis=0)
    radii, heights = np.arange(0, 4.5, PIXEL), np.arange(-2.5, 4.5, PIXEL)
    fan = found["modiolus"] + heights[:, None, None] * axis + outwards[:, None, None] * radii[:, None]
    filled = ear.segmentation.filled(COCHLEA, fan)
    wall = (np.maximum.accumulate(filled[..., ::-1], axis=-1)).sum(axis=-1) * PIXEL  # (angles, heights)

    track = [float(heights[wall[per_turn // 4].argmax()])] * (per_turn // 4 + 1)
    while len(track) < 3.2 * per_turn:
        profile = wall[len(track) % per_turn]
        # Each turn rides on the one below it.
        floor = track[-per_turn] + 1.0 if len(track) >= per_turn else -np.inf
        allowed = (heights >= max(track[-1] - PIXEL, floor)) & (heights <= max(track[-1], floor) + 0.25)
        if not allowed.any() or profile[allowed].max() < 1.0:
            break
        track.append(float(heights[allowed][profile[allowed].argmax()]))
    return len(track) / per_turn


@measurement
def cochlear_volume(ear: AlignedEar) -> float:
    return ear.segmentation.volume(Structure.COCHLEA)


@measurement
def cochlear_lumen(ear: AlignedEar) -> float:
    ear.require("cochlea")
    return Chamber.of(ear.segmentation, Structure.COCHLEA).width


@measurement
def duct_length(ear: AlignedEar) -> float:
    ear.require_spiral()
    return measurements.duct_length(float(distances(*_across_cochlea(ear, ear.from_round_window))))


@measurement
def vestibular_volume(ear: AlignedEar) -> float:
    return ear.segmentation.volume(Structure.VESTIBULE)


@measurement
def vestibule_length(ear: AlignedEar) -> float:
    return ear.vestibule.length


@measurement
def vestibule_width(ear: AlignedEar) -> float:
    return ear.vestibule.width


@measurement
def vestibule_forward(ear: AlignedEar) -> float:
    ear.require("auditory_canal", "internal auditory canal")
    x, y, _ = ear.segmentation.points(Structure.AUDITORY_CANAL).T
    back_wall = np.percentile(y[x < x.min() + 4], 98)
    return float(back_wall + ear.vestibule.reach(np.array([0, -1, 0])))


@measurement
def bone_island(ear: AlignedEar) -> np.ndarray:
    ear.require("vestibule")
    centre, up = (ear.found["lateral_canal"] + ear.found["vestibule"]) / 2, ear.axes.up
    first = unit(flattened(np.array([1.0, 0, 0]), up))
    u, v = np.meshgrid(*[np.arange(-6, 6, PIXEL)] * 2)
    plane = centre + u[..., None] * first + v[..., None] * np.cross(up, first)
    lumen = ear.segmentation.slab(VESTIBULE, plane, 0.9 * up) > 0.5
    holes, count = ndimage.label(ndimage.binary_fill_holes(lumen) & ~lumen)
    sizes = np.bincount(holes[np.hypot(u, v) < 2.5], minlength=count + 2)[1:]
    if sizes.max() < 10:
        if lumen[np.hypot(u, v) < 1].all():
            return np.array([centre, centre])
        raise UnmeasurableError("The lateral canal was not found as a closed ring.")
    island = holes == sizes.argmax() + 1
    rim = plane[island][ConvexHull(np.argwhere(island), qhull_options="QJ").vertices]
    return rim[list(np.unravel_index(cdist(rim, rim).argmax(), (len(rim), len(rim))))]


@measurement
def nerve_canal_width(ear: AlignedEar) -> np.ndarray:
    ear.require("cochlea")
    axis = ear.axes.axis
    # Halfway between the cochlea and the auditory canal.
    middle = (ear.found["nerve_canal_anterior"] + ear.found["nerve_canal_posterior"]) / 2 - 0.1 * axis
    canal = ear.segmentation.points(Structure.NERVE_CANAL)
    if len(section := canal[np.abs((canal - middle) @ axis) < 0.45]):
        middle = middle + flattened(section.mean(axis=0) - middle, axis)
    # Without a modiolus, the cochlea opens straight into the auditory canal.
    spaces = (Structure.NERVE_CANAL, Structure.AUDITORY_CANAL, *(COCHLEA if "modiolus" in ear.axes.absent else ()))
    across = unit(np.cross(axis, ear.axes.up))
    ends = ear.segmentation.width(spaces, middle, across, 2.5)
    # In real ears the outline can be bulky but miss a wall. The grey values must then agree that the canal is narrow.
    limit = measurements.QUANTITIES["nerve_canal_width"].low
    is_bulky = ear.segmentation.volume(Structure.NERVE_CANAL) > NARROW_CANAL
    if is_bulky and ear.scan and limit and distances(*ends) < limit < _gap_in_bone(ear.scan, ends.mean(axis=0), across):
        raise UnmeasurableError("Its walls are not clear in this scan.")
    return ends


def _gap_in_bone(scan: Volume, through: np.ndarray, direction: np.ndarray) -> float:
    """The distance from wall to wall along a line; 0 if the point lies in bone."""
    steps = np.arange(-25, 26) * PIXEL
    return float(middle_run(scan.sample(through + steps[:, None] * direction) < WALL).sum() * PIXEL)


@measurement
def auditory_canal_width(ear: AlignedEar) -> np.ndarray:
    ear.require("auditory_canal", "internal auditory canal")
    points = ear.segmentation.points(Structure.AUDITORY_CANAL)
    depth = points[:, 0] - points[:, 0].min()
    middle = min(5.0, depth.max() / 2)
    section = points[np.abs(depth - middle) <= max(0.5, np.abs(depth - middle).min())]
    front_to_back = np.cross(ear.axes.up, (1, 0, 0))
    return ear.segmentation.width((Structure.AUDITORY_CANAL,), section.mean(axis=0), front_to_back, 5)


@measurement
def aqueduct_midpoint(ear: AlignedEar) -> np.ndarray:
    return _across_aqueduct(ear, [0.5])


@measurement
def aqueduct_operculum(ear: AlignedEar) -> np.ndarray:
    return _across_aqueduct(ear, [0.6, 0.7, 0.8, 0.9])


def _across_aqueduct(ear: AlignedEar, fractions: list[float]) -> np.ndarray:
    """The widest of the sections at those fractions of the way from the vestibule to the opening."""
    points = ear.segmentation.points(Structure.AQUEDUCT)
    if ear.segmentation.volume(Structure.AQUEDUCT) < 0.53:  # mm³
        raise UnmeasurableError("The aqueduct is too thin to see, as a normal one often is.")
    along = distances(points, ear.found["vestibule"])
    start, end = 2.0, np.percentile(along, 99)
    across = unit(flattened(np.array([0.85, 0.52, 0]), ear.axes.up))

    def width_at(fraction: float) -> np.ndarray:
        misses = np.abs(along - start - fraction * (end - start))
        section = points[misses <= max(0.4, misses.min())]
        centre = section[distances(section, section.mean(axis=0)).argmin()]
        return ear.segmentation.width((Structure.AQUEDUCT,), centre, across, 5)

    return max(map(width_at, fractions), key=lambda ends: distances(*ends))


@measurement
def bulb_to_round_window(ear: AlignedEar) -> np.ndarray:
    ear.require("cochlea")
    return np.array([ear.found["jugular_bulb"], ear.round_window])


@measurement
def carotid_to_cochlea(ear: AlignedEar) -> np.ndarray:
    carotid = ear.found["carotid_artery"]
    nearest = ear.cochlea[distances(ear.cochlea, carotid).argmin()]
    half_a_voxel = ear.segmentation.labels.spacing.min() / 2
    return np.array([carotid, nearest + half_a_voxel * unit(carotid - nearest + 1e-9)])


@measurement
def sinus_to_external_canal(ear: AlignedEar) -> np.ndarray:
    return np.array([ear.found["sigmoid_sinus"], ear.found["external_canal"]])
