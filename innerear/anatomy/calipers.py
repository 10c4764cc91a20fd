"""Where each measurement's calipers go, in the frame of `axes.py`."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

from ..catalogue.measurements import duct_length
from ..catalogue.structures import Structure
from ..core.geometry import distances, present, unit
from .axes import Axes, Points
from .segmentation import Segmentation

COCHLEA, VESTIBULE = (Structure.COCHLEA,), (Structure.VESTIBULE,)
PIXEL = 0.1  # mm, of the planes in which a caliper looks for its place


@dataclass(frozen=True)
class Unmeasurable:
    reason: str


# Two end points, a number, or why there is neither.
Reading = np.ndarray | float | Unmeasurable


def read_calipers(outline: Segmentation, axes: Axes, found: Points) -> dict[str, Reading]:
    window = (found["round_window_anterior"] + found["round_window_posterior"]) / 2
    cochlear = ("cochlear_a", "cochlear_b", "cochlear_height", "cochlear_turns", "duct_length", "carotid_to_cochlea")
    readings: dict[str, Reading] = dict.fromkeys(cochlear, Unmeasurable("No cochlea was found."))
    readings["bulb_to_round_window"] = readings["cochlear_a"]
    if "cochlea" not in axes.absent:
        readings |= _cochlea(outline, axes, found, window)
    return readings | {
        "cochlear_volume": outline.volume(Structure.COCHLEA),
        "vestibular_volume": outline.volume(Structure.VESTIBULE),
        "bone_island": _bone_island(outline, axes, found),
        "nerve_canal_width": _nerve_canal(outline, axes, found),
        "auditory_canal_width": _auditory_canal(outline, axes),
        **_aqueduct(outline, axes, found),
        "sinus_to_external_canal": _between(found["sigmoid_sinus"], found["external_canal"]),
    }


def _cochlea(outline: Segmentation, axes: Axes, found: Points, window: np.ndarray) -> dict[str, Reading]:
    points, axis = outline.points(Structure.COCHLEA), axes.axis
    centre = points.mean(axis=0) if axes.modiolar is None else found["modiolus"]
    along = unit(_flattened(centre - window, axis))
    missed = Unmeasurable("The cochlea has no outline to measure across.")
    # The cochlear view is a slab, so that it shows the whole basal turn.
    a, b = (outline.span(COCHLEA, centre, line, 8, 2.5 * axis) for line in (along, np.cross(along, axis)))
    no_spiral = Unmeasurable("The cochlea is not a spiral around a modiolus.")
    is_spiral = axes.modiolar is not None and "modiolus" not in axes.absent
    carotid = found["carotid_artery"]
    nearest = points[np.nan_to_num(distances(points, carotid)).argmin()]
    return {
        "cochlear_a": missed if a is None else a,
        "cochlear_b": missed if b is None else b,
        "cochlear_height": _coronal_height(outline, points, axes.up),
        "cochlear_turns": _turns(outline, axis, found, -along) if is_spiral else no_spiral,
        "duct_length": duct_length(float(distances(*a))) if is_spiral and a is not None else no_spiral,
        "carotid_to_cochlea": _between(carotid, nearest + 0.15 * unit(carotid - nearest + 1e-9)),
        "bulb_to_round_window": _between(found["jugular_bulb"], window),
    }


def _coronal_height(outline: Segmentation, points: np.ndarray, up: np.ndarray) -> Reading:
    """The longest upright line from wall to wall."""
    columns = np.round(_flattened(points, up) / 0.4)
    _, column = np.unique(columns, axis=0, return_inverse=True)
    heights, labels = points @ up, np.arange(column.max() + 1)
    extents = ndimage.maximum(heights, column.ravel(), labels) - ndimage.minimum(heights, column.ravel(), labels)
    tallest = (points[column.ravel() == each].mean(axis=0) for each in np.argsort(extents)[-8:])
    spans = [span for point in tallest if (span := outline.span(COCHLEA, point, up, 8, 0 * up)) is not None]
    return max(spans, key=lambda ends: distances(*ends), default=Unmeasurable("The cochlea is too small to measure."))


def _turns(outline: Segmentation, axis: np.ndarray, found: Points, to_window: np.ndarray) -> Reading:
    """Follows the outer wall's bulge from the round window, for as long as it climbs."""
    per_turn = 24
    angles = 2 * np.pi * np.arange(per_turn)[:, None] / per_turn
    outwards = np.cos(angles) * to_window + np.sin(angles) * np.cross(axis, to_window)
    if (found["basal_turn_medial"] - found["modiolus"]) @ outwards[per_turn // 3] < 0:
        outwards = np.roll(outwards[::-1], 1, axis=0)
    radii, heights = np.arange(0, 4.5, PIXEL), np.arange(-2.5, 4.5, PIXEL)
    fan = found["modiolus"] + heights[:, None, None] * axis + outwards[:, None, None] * radii[:, None]
    shares = outline.share(COCHLEA, fan)
    wall = (np.maximum.accumulate(shares[..., ::-1], axis=-1)).sum(axis=-1) * PIXEL  # (angles, heights)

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


def _bone_island(outline: Segmentation, axes: Axes, found: Points) -> Reading:
    """The greatest diameter of the bone that the lateral canal encloses."""
    if "vestibule" in axes.absent:
        return Unmeasurable("No vestibule was found.")
    centre, up = (found["lateral_canal"] + found["vestibule"]) / 2, axes.up
    first = unit(_flattened(np.array([1.0, 0, 0]), up))
    u, v = np.meshgrid(*[np.arange(-6, 6, PIXEL)] * 2)
    plane = centre + u[..., None] * first + v[..., None] * np.cross(up, first)
    lumen = outline.slab(VESTIBULE, plane, 0.9 * up) > 0.5
    holes, count = ndimage.label(ndimage.binary_fill_holes(lumen) & ~lumen)
    sizes = np.bincount(holes[np.hypot(u, v) < 2.5], minlength=count + 2)[1:]
    if sizes.max() < 10:
        if lumen[np.hypot(u, v) < 1].all():
            return np.array([centre, centre])
        return Unmeasurable("The lateral canal was not found as a closed ring.")
    island = holes == sizes.argmax() + 1
    rim = plane[island][ConvexHull(np.argwhere(island), qhull_options="QJ").vertices]
    return rim[list(np.unravel_index(cdist(rim, rim).argmax(), (len(rim), len(rim))))]


def _nerve_canal(outline: Segmentation, axes: Axes, found: Points) -> Reading:
    if "cochlea" in axes.absent:
        return Unmeasurable("No cochlea was found.")
    # Halfway between the cochlea and the auditory canal.
    middle = (found["nerve_canal_anterior"] + found["nerve_canal_posterior"]) / 2 - 0.1 * axes.axis
    canal = outline.points(Structure.NERVE_CANAL)
    if len(section := canal[np.abs((canal - middle) @ axes.axis) < 0.45]):
        middle = middle + _flattened(section.mean(axis=0) - middle, axes.axis)
    # Without a modiolus, the cochlea opens straight into the auditory canal.
    spaces = (Structure.NERVE_CANAL, Structure.AUDITORY_CANAL, *(COCHLEA if "modiolus" in axes.absent else ()))
    return outline.width(spaces, middle, np.cross(axes.axis, axes.up), 2.5)


def _auditory_canal(outline: Segmentation, axes: Axes) -> Reading:
    """From front to back, 5 mm from its outer end."""
    if "auditory_canal" in axes.absent:
        return Unmeasurable("No internal auditory canal was found.")
    points = outline.points(Structure.AUDITORY_CANAL)
    depth = points[:, 0] - points[:, 0].min()
    middle = min(5.0, depth.max() / 2)
    section = points[np.abs(depth - middle) <= max(0.5, np.abs(depth - middle).min())]
    return outline.width((Structure.AUDITORY_CANAL,), section.mean(axis=0), np.cross(axes.up, (1, 0, 0)), 5)


def _aqueduct(outline: Segmentation, axes: Axes, found: Points) -> dict[str, Reading]:
    """Across the slit: halfway along it, and at its widest near the opening."""
    names = ("aqueduct_midpoint", "aqueduct_operculum")
    points = outline.points(Structure.AQUEDUCT)
    if len(points) < 20:
        return dict.fromkeys(names, Unmeasurable("The aqueduct is too thin to see, as a normal one often is."))
    along = distances(points, found["vestibule"])
    start, end = 2.0, np.percentile(along, 99)
    across = unit(_flattened(np.array([0.85, 0.52, 0]), axes.up))

    def width_at(share: float) -> np.ndarray:
        misses = np.abs(along - start - share * (end - start))
        section = points[misses <= max(0.4, misses.min())]
        centre = section[distances(section, section.mean(axis=0)).argmin()]
        return outline.width((Structure.AQUEDUCT,), centre, across, 5)

    opening = max(map(width_at, (0.6, 0.7, 0.8, 0.9)), key=lambda ends: distances(*ends))
    return dict(zip(names, (width_at(0.5), opening), strict=True))


def _between(one: np.ndarray, other: np.ndarray) -> Reading:
    ends = np.array([one, other])
    return ends if present(ends).all() else Unmeasurable("One of its landmarks lies outside the scan.")


def _flattened(vectors: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """Without their part along the normal."""
    return vectors - (vectors @ normal)[..., None] * normal
