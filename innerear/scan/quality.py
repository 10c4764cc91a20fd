"""Whether a scan shows an ear well enough to score it. Each check gives its reason, or None."""

import numpy as np
from scipy import ndimage

from ..core.geometry import distances, transform
from . import sharpness
from .volume import AIR, Volume

COARSEST = 1.5  # mm
TOLERANCE = 0.02  # mm, for positions that were rounded in the header
FIELD_MARGIN = 3.0  # mm around the labyrinth
LUMEN = 0.7  # mm from a landmark in the labyrinth to its wall

# Half-widths in mm of what each check looks at.
SLICES_REACH = 16.0
MOTION_REACH = 20.0
COCHLEA_RADIUS = 5.5

THICK = 1.1  # mm; resampling thicker slices smears them, so the second of each pair of limits applies
MAX_SMEAR = (1.1, 1.3)  # mm; a still head has up to 0.7, and 1.0 in thick slices
MAX_ECHO = (0.23, 0.3)  # a still head has up to 0.16, and 0.27 in thick slices
MAX_NOISE = 350  # HU
FAINTEST_BONE = 500  # HU; even a newborn's otic capsule is far above it
LOWEST_CEILING = 1700  # HU; a lower top value flattens the otic capsule
MOST_SATURATED = 0.6  # share of the bone that may have the top value, whatever that is
MOST_LABELS = 30  # grey values; a CT has more, even in 8 bits
BEYOND_BONE = 3700  # HU
SATURATED = 3000  # HU; most scanners store nothing above 3071
SOLID_WIDTH = 2.4  # mm
ABOVE_SOLID = 900  # HU; more than edge overshoot adds
ABOVE_CAPSULE = 400  # HU
LEAST_METAL = 1.0  # mm³; an electrode array has 4 or more

MASK = "The scan holds only a few grey values at this ear, as a mask or label map does. Use the original CT series."
WINDOWED = "The scan is windowed: its grey values are cut off, so bone shows no detail. Use the original CT series."
METAL = "There is metal in the cochlea, such as an implant's electrode. Use a scan from before the surgery."
MOTION = (
    "The bone is smeared, doubled or stepped, which comes from motion or from thick slices that were resampled. "
    "Use the original thin slices of a still head."
)


def resolution_at(scan: Volume, labyrinth: np.ndarray) -> float:
    """The coarsest sampling across the labyrinth's landmarks, by the header or by the voxels themselves."""
    stated = max(scan.resolution_near(point, FIELD_MARGIN) for point in labyrinth)
    return max(stated, _resampled_step(scan, labyrinth), sharpness.bridged_gap(scan.crop(labyrinth, FIELD_MARGIN)))


def _resampled_step(scan: Volume, labyrinth: np.ndarray) -> float:
    centre = _middle(labyrinth)
    # Thick slices that the header places beyond the labyrinth do not count against it.
    if too_coarse(scan.resolution_near(centre, SLICES_REACH)):
        return 0.0
    return sharpness.resampled_step(scan.crop(centre, SLICES_REACH))


def too_coarse(resolution: float) -> str | None:
    if resolution <= COARSEST + TOLERANCE:
        return None
    return (
        f"The slice thickness or spacing is at least {resolution:.2f} mm, and scoring needs {COARSEST} mm or less. "
        "Use a series that was scanned in thin slices."
    )


def why_unscorable(scan: Volume, labyrinth: np.ndarray, cochlea: np.ndarray, resolution: float) -> str | None:
    """The reason why this ear gets no score, or None.

    Args:
        scan: In HU.
        labyrinth: Its landmarks.
        cochlea: The cochlea's centre.
        resolution: From `resolution_at`.
    """
    if reason := too_coarse(resolution) or cut_off(scan, labyrinth):
        return reason
    return why_unmeasurable(scan, labyrinth, cochlea, resolution) or _moved(scan, labyrinth, resolution)


def why_unmeasurable(scan: Volume, labyrinth: np.ndarray, cochlea: np.ndarray, resolution: float) -> str | None:
    """The checks of `why_unscorable` that need nothing around the labyrinth."""
    near = scan.crop(labyrinth, FIELD_MARGIN)
    return too_coarse(resolution) or _unreadable(near) or _metal(near, cochlea)


def likely_fault(scan: Volume) -> str | None:
    """What may have kept an ear from being found, judged where the scan has the most bone."""
    coarse = scan.thinned(3)
    share = ndimage.uniform_filter(coarse.voxels > FAINTEST_BONE, 9, output=np.float32, mode="constant")
    centre = transform(coarse.affine, np.unravel_index(share.argmax(), share.shape)[::-1])
    place = centre + np.array([[-6.0], [6.0]])
    resolution = resolution_at(scan, place)
    near = scan.crop(place, FIELD_MARGIN)
    return too_coarse(resolution) or _flattened(near) or _noisy(near) or _moved(scan, place, resolution)


def _middle(points: np.ndarray) -> np.ndarray:
    return (points.min(axis=0) + points.max(axis=0)) / 2


def cut_off(scan: Volume, labyrinth: np.ndarray) -> str | None:
    # Beyond a round field of view, the box holds padding: air of one value.
    arounds = (scan.crop(point, LUMEN).voxels for point in labyrinth)
    padded = any(around.max() <= AIR and not np.ptp(around) for around in arounds)
    if scan.contains(labyrinth, margin=FIELD_MARGIN + LUMEN).all() and not padded:
        return None
    return f"The scan does not cover the labyrinth and {FIELD_MARGIN:.0f} mm around it. Use a series that does."


def _unreadable(near: Volume) -> str | None:
    if np.percentile(near.voxels, 95) < FAINTEST_BONE:
        return "The scan shows no bone at this ear: it is blank or windowed there. Use the original CT series."
    return _flattened(near) or _noisy(near)


def _flattened(near: Volume) -> str | None:
    """Whether a mask or a narrow window has taken the detail out of the bone."""
    if not (bone := near.voxels[near.voxels >= FAINTEST_BONE]).size:
        return None
    if np.count_nonzero(np.bincount((near.voxels - near.voxels.min()).ravel())) <= MOST_LABELS:
        return MASK
    saturated = (np.count_nonzero(bone == bone.max()) - 1) / bone.size
    return WINDOWED if saturated > (MOST_SATURATED if bone.max() >= LOWEST_CEILING else 0.02) else None


def _noisy(near: Volume) -> str | None:
    """The calmest blocks hold only fluid or brain, so what varies in them is noise."""
    sides = np.maximum(np.round(1.5 / near.spacing[::-1]), 3).astype(int)
    blocks = np.lib.stride_tricks.sliding_window_view(near.voxels, np.minimum(sides, near.voxels.shape).tolist())
    noise = np.percentile(blocks[:: sides[0], :: sides[1], :: sides[2]].std(axis=(3, 4, 5)), 10)
    return f"Noise of {noise:.0f} HU drowns this ear. Use a less noisy series." if noise > MAX_NOISE else None


def _metal(near: Volume, cochlea: np.ndarray) -> str | None:
    """Metal is brighter than any bone; or it reaches the scan's top value, far above any solid bone beside it."""
    near = near.thinned(0.25)
    inside = distances(near.positions(), cochlea) < COCHLEA_RADIUS
    per_mm = 1 / near.spacing[::-1]
    # An electrode is too thin to survive the opening. Bone that fills a missing cochlea is not.
    smooth = ndimage.gaussian_filter(near.voxels, 0.3 * per_mm)
    solid = ndimage.grey_opening(smooth, np.maximum(np.round(SOLID_WIDTH * per_mm), 2).astype(int))
    solid = ndimage.maximum_filter(solid, 2 * np.ceil(per_mm).astype(int) + 1)
    capsule = ~inside & (smooth > FAINTEST_BONE)
    top = np.clip(near.voxels.max(), LOWEST_CEILING, SATURATED)  # a rescaled cone-beam scan's is not 3071

    def outshines_bone(values: np.ndarray) -> np.ndarray:
        densest = np.percentile(values[capsule], 98) if capsule.any() else 0
        return inside & (values >= max(top, densest + ABOVE_CAPSULE)) & (values > solid + ABOVE_SOLID)

    metal = outshines_bone(smooth) | (inside & (smooth > BEYOND_BONE))
    # Smoothing dims a thin wire. Unsmoothed, noise and edge overshoot reach the top too, but mostly fall just short.
    wire, just_short = outshines_bone(near.voxels), inside & (near.voxels < top) & (near.voxels > top - ABOVE_CAPSULE)
    if wire.sum() > just_short.sum():
        metal |= wire
    sizes = np.bincount(ndimage.label(metal, np.ones((3, 3, 3)))[0].ravel())[1:]
    voxels = sizes[sizes >= 3].sum()
    return METAL if voxels >= 5 and voxels * abs(np.linalg.det(near.affine)) > LEAST_METAL else None


def _moved(scan: Volume, labyrinth: np.ndarray, resolution: float) -> str | None:
    region = scan.crop(_middle(labyrinth), MOTION_REACH)
    smear, echo = sharpness.smear_and_echo(region)
    is_thick = bool(resolution > THICK)
    if smear > MAX_SMEAR[is_thick] or echo > MAX_ECHO[is_thick]:
        return MOTION
    # Slanted bone shifts from one thick slice to the next, too.
    return MOTION if sharpness.slice_slip(region, labyrinth) > 0.8 + resolution / 2 else None
