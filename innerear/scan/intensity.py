"""Grey values to Hounsfield units. Not every CT file stores them, and cone-beam scanners have none.

Nothing here judges whether a scan is a head CT: the head agents do, by finding a temporal bone in it.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..catalogue.landmarks import located_sides, temporal_bone_rows
from ..core.errors import InputError
from .volume import AIR, Volume

SOFT_TISSUE, OTIC_CAPSULE, DENSEST_CAPSULE = 30, 2000, 3200  # HU
HOUNSFIELD_RANGE = (-1024, 4000)
STORED_OFFSET = 1024  # what some exports add to HU
# How far a calibrated scanner's values may lie from the above, and still be taken as stated.
TISSUE_TOLERANCE = 100  # HU
AIR_TOLERANCE, BONE_TOLERANCE = 1.3, 1.75  # factors; bone varies with age and blur

BLOCKS, BLOCK_WIDTH = 20_000, 1.5  # the samples of a histogram, and their width in mm
AROUND_EAR = 15.0  # mm from the temporal bone's landmarks; it takes in the brain and the middle ear


@dataclass(frozen=True)
class GreyScale:
    """HU = gain * stored value + offset."""

    gain: float = 1.0
    offset: float = 0.0

    @classmethod
    def through(cls, value: float, hounsfield: float, gain: float) -> "GreyScale":
        """The scale of that `gain` under which the stored `value` is so many `hounsfield` units."""
        return cls(gain, hounsfield - gain * value)

    def apply(self, scan: Volume) -> Volume:
        """The scan as 16-bit HU. Padding and NaN become air."""
        low, high = HOUNSFIELD_RANGE
        if self == STATED and scan.voxels.dtype == np.int16:
            in_range = scan.voxels.min() >= low and scan.voxels.max() <= high
            return scan if in_range else replace(scan, voxels=scan.voxels.clip(low, high))
        voxels = np.empty(scan.voxels.shape, dtype=np.int16)
        for index, plane in enumerate(scan.voxels):  # plane by plane, to hold no floating-point copy
            voxels[index] = np.fmax(plane.astype(np.float32) * self.gain + self.offset, low).clip(max=high).round()
        return replace(scan, voxels=voxels)


STATED = GreyScale()


def to_hounsfield(scan: Volume, head: np.ndarray | None = None) -> Volume:
    """The scan in HU: calibrated on its anatomy if the `head` landmarks locate an ear, and else only roughly."""
    scale = measured_scale(scan, head) if head is not None and located_sides(head) else rough_scale(scan)
    return scale.apply(scan)


def check_not_blank(scan: Volume) -> None:
    if not _levels(scan).size:
        raise InputError("The scan is blank: nearly all its voxels have one value. Export it again.")


def rough_scale(scan: Volume) -> GreyScale:
    """The likeliest scale before any anatomy is known. It is good enough to display a scan, or to search it."""
    return scales_to_try(scan)[0]


def scales_to_try(scan: Volume) -> list[GreyScale]:
    """Scales under which the head agents may recognise the scan, the likeliest first."""
    levels = _textured_levels(scan)
    darkest, brightest = np.percentile(levels, [0.5, 99.9]).tolist() if levels.size else (0, 0)
    if darkest == brightest or 1 / AIR_TOLERANCE < darkest / AIR < AIR_TOLERANCE:
        return [STATED]
    # A small field around an ear that is full of fluid shows no air.
    with_air, without_air = (
        GreyScale.through(darkest, dark, (OTIC_CAPSULE - dark) / (brightest - darkest)) for dark in (AIR, SOFT_TISSUE)
    )
    return [with_air, STATED, without_air]


def measured_scale(scan: Volume, head: np.ndarray) -> GreyScale:
    """The scale that puts the brain beside the ears at 30 HU, and air at -1000; or the stated one, if it nearly does.

    Args:
        scan: With its stored grey values.
        head: The head landmarks, which must locate at least one ear.
    """
    crops = (scan.crop(head[temporal_bone_rows(side)], AROUND_EAR) for side in located_sides(head))
    near_ears = np.concatenate([_levels(crop) for crop in crops])
    if not near_ears.size or not np.ptp(near_ears):
        return STATED
    # In a narrow window, the commonest value of all is the top one.
    tissue = _mode(near_ears[near_ears < near_ears.max()])
    gain_by_bone = (OTIC_CAPSULE - SOFT_TISSUE) / max(float(np.percentile(near_ears, 99.5)) - tissue, 1e-9)
    dark, is_peak = _darkest(_textured_levels(scan), tissue)
    gain_by_air = (SOFT_TISSUE - AIR) / max(tissue - dark, 1e-9)

    # Without open air, the darkest blocks are blurred air cells or fat, and give only an upper bound for the gain.
    shows_air = is_peak and gain_by_air / gain_by_bone < DENSEST_CAPSULE / OTIC_CAPSULE
    gain = gain_by_air if shows_air else min(gain_by_air, gain_by_bone)
    # Nothing is darker than air. But blur brightens small air cells, so only air and bone together show a low gain.
    # An offset is only a guess, so open air gets to overrule it sooner than stated HU.
    tolerances = {0: BONE_TOLERANCE, STORED_OFFSET: AIR_TOLERANCE if shows_air else BONE_TOLERANCE}
    for offset, tolerance in tolerances.items():
        has_unit_gain = gain_by_air > 1 / AIR_TOLERANCE and min(gain_by_air, gain_by_bone) < tolerance
        if has_unit_gain and abs(tissue - offset - SOFT_TISSUE) < TISSUE_TOLERANCE:
            return GreyScale(offset=-offset)
    return GreyScale.through(tissue, SOFT_TISSUE, gain)


def _darkest(levels: np.ndarray, tissue: float) -> tuple[float, bool]:
    """The level of the darkest blocks, and whether the histogram has a peak there or only a tail."""
    lowest = np.percentile(levels, 0.5)
    above = (levels - lowest) / max(tissue - lowest, 1e-9)
    darkest, next_darkest = levels[above < 0.15], levels[(above >= 0.15) & (above < 0.3)]
    return float(np.median(darkest)), len(darkest) > 1.5 * len(next_darkest)


def _mode(values: np.ndarray) -> float:
    """The middle of the narrowest range that holds a fifth of the values."""
    values, count = np.sort(values), len(values) // 5
    first = (values[count:] - values[: len(values) - count]).argmin()
    return float(values[first : first + count + 1].mean())


def _textured_levels(scan: Volume) -> np.ndarray:
    """The medians of the blocks that show some noise. Padding has none, whatever its value."""
    blocks = _sorted_blocks(scan)
    medians = blocks[:, blocks.shape[1] // 2]
    textured = medians[(blocks[:, 0] < medians) & (medians < blocks[:, -1])]
    return textured if len(np.unique(textured)) > 1 else medians  # a mask has no noise either


def _levels(scan: Volume) -> np.ndarray:
    """The medians of all blocks but the very darkest, which may be padding."""
    blocks = _sorted_blocks(scan)
    medians = blocks[:, blocks.shape[1] // 2]
    return medians[medians > blocks.min(initial=np.inf)]


def _sorted_blocks(scan: Volume) -> np.ndarray:
    """Small blocks from all over the scan, one in each row. Their medians have less noise than single voxels."""
    shape = np.array(scan.voxels.shape)
    sides = np.minimum(np.round(BLOCK_WIDTH / scan.spacing[::-1]).astype(int).clip(2, 5), shape)
    corners = np.random.default_rng(0).integers(shape - sides + 1, size=(BLOCKS, 3))
    blocks = scan.voxels[tuple(corners.T[:, :, None] + np.indices(sides.tolist()).reshape(3, 1, -1))]
    return np.sort(blocks[np.isfinite(blocks).all(axis=1)].astype(np.float32), axis=1)
