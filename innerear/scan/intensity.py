"""Grey values to Hounsfield units. Not every CT file stores them, and cone-beam scanners have none."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ..core.errors import InputError
from .volume import AIR, Volume

SOFT_TISSUE = 30
DENSE_BONE = 2000
HOUNSFIELD_RANGE = (-1024, 4000)
STORED_OFFSETS = (0, 1024)  # what exports add to HU
BLOCKS = 40_000
MOST_LABELS = 30  # more grey values than this are no label map
SCALP = 10.0  # mm
MOST_AMID_DARK = 0.35  # an infant's CT has 0.2, and an MRI 0.45 or more
SMALL_FIELD = 120.0  # mm; a field around one ear may hold no air at all
NOT_CT = (
    "The grey values are not those of a head CT: air, soft tissue and bone do not show as three levels. "
    "It may be an MRI, a label map or noise. Use the original CT series."
)
WINDOWED = "The scan is windowed: its grey values are cut off, so bone shows no detail. Use the original CT series."


@dataclass(frozen=True)
class _Samples:
    """Blocks from all over the scan, without its padding: large enough to calm noise, yet they fit air cells."""

    levels: np.ndarray  # their medians
    roughness: np.ndarray  # their deviations
    ceiling: float  # the highest voxel


def to_hounsfield(scan: Volume, head: np.ndarray | None = None, *, may_overwrite: bool = False) -> Volume:
    """The scan as 16-bit HU, rescaled if its air and soft tissue lie elsewhere. Padding becomes air."""
    gain, offset = _calibration(scan)
    if scan.voxels.dtype == np.int16 and (gain, offset) == (1, 0):
        if scan.voxels.min() >= HOUNSFIELD_RANGE[0] and scan.voxels.max() <= HOUNSFIELD_RANGE[1]:
            return scan
        return replace(scan, voxels=scan.voxels.clip(*HOUNSFIELD_RANGE, out=scan.voxels if may_overwrite else None))
    voxels = np.empty(scan.voxels.shape, dtype=np.int16)
    for index, plane in enumerate(scan.voxels):  # plane by plane, to hold no floating-point copy
        values = plane.astype(np.float32) * gain + offset
        voxels[index] = np.fmax(values, HOUNSFIELD_RANGE[0]).clip(max=HOUNSFIELD_RANGE[1]).round()
    return replace(scan, voxels=voxels)


def _calibration(scan: Volume) -> tuple[float, float]:
    """The gain and offset that give HU. Air sets the gain where it shows, and else dense bone does."""
    samples = _sample(scan)
    darkest, bone = np.percentile(samples.levels, [0.2, 99.7]).tolist()
    tissue = _soft_tissue(samples.levels, darkest, bone)
    air = None if tissue is None else _air(samples, tissue, bone)
    if _is_windowed(samples, tissue, air):
        raise InputError(WINDOWED)
    if tissue is None:
        raise InputError(NOT_CT)
    is_large = (scan.size * scan.spacing).max() > SMALL_FIELD
    if is_large and tissue - darkest < 0.2 * (bone - tissue):
        raise InputError(NOT_CT)

    for offset in STORED_OFFSETS:
        # Blur keeps a small air space from reaching -1000.
        fits = bone - tissue > 700 and darkest - offset > -1200 if air is None else -1100 < air - offset < -830
        if fits and abs(tissue - offset - SOFT_TISSUE) < 80:
            return 1.0, -offset
    if air is None:  # the darkest blocks are then no darker than air
        air = min(darkest, tissue - (bone - tissue) * (SOFT_TISSUE - AIR) / (DENSE_BONE - SOFT_TISSUE))
    if is_large and _bright_amid_dark(scan, (air + tissue) / 2, (tissue + bone) / 2) > MOST_AMID_DARK:
        raise InputError(NOT_CT)
    gain = (SOFT_TISSUE - AIR) / (tissue - air)
    return gain, AIR - gain * air


def _sample(scan: Volume) -> _Samples:
    shape = np.array(scan.voxels.shape)
    spacing = scan.spacing[::-1]
    sides = np.where(spacing < 0.37, 5, 3)
    if spacing.max() > 1.1:
        sides[spacing.argmax()] = 1
    corners = np.random.default_rng(0).integers(shape - sides + 1, size=(BLOCKS, 3))
    offsets = np.indices(sides.tolist()).reshape(3, -1)
    blocks = scan.voxels[tuple(corners.T[:, :, None] + offsets[:, None])].astype(np.float32)
    blocks = np.sort(blocks[np.isfinite(blocks).all(axis=1)], axis=1)
    levels = blocks[:, blocks.shape[1] // 2]
    inside = levels > blocks.min(initial=np.inf)
    if inside.sum() < BLOCKS / 1000:
        raise InputError("The scan is blank: nearly all its voxels have one value. Export it again.")
    return _Samples(levels[inside], blocks[inside].std(axis=1), float(blocks.max()))


def _is_windowed(samples: _Samples, tissue: float | None, air: float | None) -> bool:
    """Scanners too have a top value, but only metal and the densest bone reach it."""
    saturated = int(np.count_nonzero(samples.levels == samples.ceiling))
    if tissue is None:
        return 0.02 < saturated / len(samples.levels) < 0.9 and len(np.unique(samples.levels)) > MOST_LABELS
    bone = int(np.count_nonzero(samples.levels > (tissue + samples.ceiling) / 2))
    is_low = air is None or samples.ceiling - tissue < 1.3 * (tissue - air)
    return saturated > max((0.3 if is_low else 0.75) * bone, 0.01 * len(samples.levels))


def _soft_tissue(levels: np.ndarray, darkest: float, bone: float) -> float | None:
    """The tallest peak of the histogram, or the next one up if the tallest is air."""
    span = bone - darkest
    if not span:
        return None
    counts, edges = np.histogram(levels, 240, (darkest - span / 10, bone + span / 10))
    found = _peaks(ndimage.gaussian_filter1d(counts.astype(float), 3))[:3]
    tallest, *others = ((edges[found] + edges[found + 1]) / 2).tolist()

    def count(low: float, high: float) -> int:
        return int(np.count_nonzero((levels >= low) & (levels < high)))

    def core(peak: float) -> int:
        return count(peak - 0.12 * (bone - peak), peak + 0.12 * (bone - peak))

    def is_tissue(peak: float) -> bool:
        """It is narrow, and bone reaches far above it. An MRI's peaks are broad."""
        reach = bone - peak
        flanks = count(peak - 0.44 * reach, peak - 0.2 * reach), count(peak + 0.12 * reach, peak + 0.36 * reach)
        return reach > span / 4 and core(peak) > 1.8 * max(flanks) and core(peak) > 0.7 * count(peak + reach / 3, bone)

    def is_above_air(peak: float) -> bool:
        """Little lies between air and soft tissue, and much between soft tissue and a peak of bone."""
        gap = peak - tallest
        is_lowest = tallest - darkest < 0.25 * gap
        return is_lowest and gap > span / 8 and core(peak) > 2 * count(tallest + 0.2 * gap, peak - 0.2 * gap)

    peak = next(filter(is_tissue, [*filter(is_above_air, others), tallest]), None)
    return None if peak is None else float(np.median(levels[np.abs(levels - peak) <= 0.12 * (bone - peak)]))


def _peaks(curve: np.ndarray) -> np.ndarray:
    """Their indices, the most prominent first. scipy.signal would take longer to import than a scan does to read."""

    def valley(onwards: np.ndarray) -> float:
        return onwards[np.maximum.accumulate(onwards) <= onwards[0]].min()

    peaks = np.flatnonzero((curve[1:-1] > curve[:-2]) & (curve[1:-1] >= curve[2:])) + 1
    return peaks[np.argsort([max(valley(curve[peak:]), valley(curve[peak::-1])) - curve[peak] for peak in peaks])]


def _air(samples: _Samples, tissue: float, bone: float) -> float | None:
    """The level of the dark blocks that are as smooth as soft tissue, if they agree. Part-filled blocks do not."""
    reach = bone - tissue
    noise = np.median(samples.roughness[np.abs(samples.levels - tissue) < 0.1 * reach])
    dark = samples.levels[(samples.levels < tissue - 0.25 * reach) & (samples.roughness < 1.5 * noise + 0.01 * reach)]
    if len(dark) < len(samples.levels) / 1000:
        return None
    level = float(np.median(dark))
    return level if np.mean(np.abs(dark - level) < 0.1 * (tissue - level)) > 0.7 else None


def _bright_amid_dark(scan: Volume, dark: float, bright: float) -> float:
    """The share of bright voxels with dark ones on two opposite sides.

    In a T1 MRI that is most of them: the scalp's fat lies between air and a dark skull. A CT's skull has brain inside.
    """
    coarse = scan.thinned(1.5)
    is_bright, is_dark = coarse.voxels > bright, coarse.voxels < dark
    between = np.zeros_like(is_bright)
    for axis, spacing in enumerate(coarse.spacing[::-1]):
        reach = max(1, round(SCALP / spacing / 2))
        before, after = (
            ndimage.maximum_filter1d(is_dark, 2 * reach + 1, axis, origin=side * reach) for side in (1, -1)
        )
        between |= before & after
    return float(between[is_bright].mean()) if is_bright.any() else 0.0
