"""The code of each measurement of the inner ear in `catalogue/measurements.py`: where its calipers go."""

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

from ..catalogue import measurements
from ..catalogue.measurements import COCHLEA, VESTIBULE
from ..catalogue.structures import LABYRINTH, Structure
from ..core.geometry import distances, flattened, transform, unit
from ..records.anatomy import WALL_STEP
from .aligned_ear import AlignedEar, Caliper, Placed, UnmeasurableError
from .chambers import Chamber

PIXEL = 0.1  # mm, of the planes in which a caliper looks for its place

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
    assert ear.wall
    return ear.wall.turns


@measurement
def fused_volume(ear: AlignedEar) -> float | Placed:
    ear.require("cochlea")
    return _volume_of(ear, Structure.FUSED_TURNS)


@measurement
def new_bone_volume(ear: AlignedEar) -> float | Placed:
    return _volume_of(ear, Structure.NEW_BONE)


def _volume_of(ear: AlignedEar, structure: Structure) -> float | Placed:
    """0 if it is no more than normal ears show."""
    if not ear.has(structure):
        return 0.0
    return Placed(ear.outline(structure).volume(structure), ear.points(structure).mean(axis=0))


@measurement
def new_bone_angle(ear: AlignedEar) -> float:
    if not ear.has(Structure.NEW_BONE):
        raise UnmeasurableError("There is no new bone.")
    return float(np.percentile(_angles_of_new_bone(ear), 98))


@measurement
def open_angle(ear: AlignedEar) -> float:
    ends = []
    if ear.has(Structure.NEW_BONE):
        ends.append(np.percentile(_angles_of_new_bone(ear), 2).clip(0) // WALL_STEP * WALL_STEP)
    if ear.has(Structure.FUSED_TURNS) and ear.wall:
        is_fused = ear.outline(Structure.FUSED_TURNS).filled((Structure.FUSED_TURNS,), ear.wall.duct) > 0.5
        ends.append(min(np.append(is_fused, True).argmax() * WALL_STEP, 540))
    if not ends:
        raise UnmeasurableError("Neither new bone nor fused turns end the duct.")
    return float(min(ends))


def _angles_of_new_bone(ear: AlignedEar) -> np.ndarray:
    """Degrees from the round window, for each voxel. The agents are lost in new bone, so the mean cochlea serves."""
    usual, axis = ear.usual, ear.axes.axis
    start = unit(flattened(usual["round_window_anterior"] - usual["modiolus"], axis))
    onwards = unit(flattened(flattened(usual["basal_turn_inferior"] - usual["modiolus"], axis), start))
    offsets = ear.points(Structure.NEW_BONE) - usual["modiolus"]
    angles = np.degrees(np.arctan2(offsets @ onwards, offsets @ start))
    # The hook lies just before the window, and the basal turn's end beside it, but nearer the modiolus.
    is_hook = (angles > -45) & (angles < 0) & (np.linalg.norm(flattened(offsets, axis), axis=1) > 3.3)
    return np.where(is_hook, 0, angles % 360)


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
def neck_width(ear: AlignedEar) -> Placed:
    ear.require("vestibule")
    near = ear.segmentation.labels.crop(ear.cochlea, 4)
    radii = ndimage.distance_transform_edt(np.isin(near.voxels, LABYRINTH), near.spacing[::-1])
    radii *= (near.voxels == Structure.COCHLEA) & ndimage.binary_dilation(near.voxels == Structure.VESTIBULE)
    widest = np.unravel_index(radii.argmax(), radii.shape)
    return Placed(2 * float(radii[widest]), transform(near.affine, widest[::-1]))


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
    middle = (ear.found["nerve_canal_anterior"] + ear.found["nerve_canal_posterior"]) / 2 - 0.05 * axis
    across, is_open = unit(np.cross(axis, ear.axes.up)), "modiolus" in ear.axes.absent
    canal = ear.segmentation.points(Structure.NERVE_CANAL)
    if len(section := canal[np.abs((canal - middle) @ axis) < 0.45]):
        middle = middle + flattened(section.mean(axis=0) - middle, axis)
    # Without a modiolus, the cochlea opens straight into the auditory canal.
    spaces = (Structure.NERVE_CANAL, Structure.AUDITORY_CANAL, *(COCHLEA if is_open else ()))
    return ear.segmentation.width(spaces, middle, across, 2.5)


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
