"""Grey values to Hounsfield units. Not every CT file stores them."""

from dataclasses import replace

import numpy as np
from scipy import ndimage, signal

from ..errors import InputError
from .volume import AIR, Volume

SOFT_TISSUE = 30
HOUNSFIELD_RANGE = (-1024, 4000)
SAMPLES = 300_000
MOST_SATURATED = 0.02  # share of voxels at the top value; a display window leaves more
NOT_CT = (
    "The grey values are not those of a head CT: air, soft tissue and bone do not show as three levels. "
    "Use the original CT series, not an MRI or a windowed export."
)


def to_hounsfield(scan: Volume) -> Volume:
    """The scan as 16-bit HU, rescaled if its air and soft tissue lie elsewhere. Padding becomes air."""
    air, tissue = _air_and_tissue(scan.voxels)
    is_hounsfield = abs(air - AIR) < 120 and abs(tissue - SOFT_TISSUE) < 120
    gain = 1.0 if is_hounsfield else (SOFT_TISSUE - AIR) / (tissue - air)
    offset = 0.0 if is_hounsfield else AIR - gain * air
    voxels = np.empty(scan.voxels.shape, dtype=np.int16)
    for index, plane in enumerate(scan.voxels):  # plane by plane, to hold no floating-point copy
        values = plane.astype(np.float32) * gain + offset
        voxels[index] = np.fmax(values, HOUNSFIELD_RANGE[0]).clip(max=HOUNSFIELD_RANGE[1]).round()
    return replace(scan, voxels=voxels)


def _air_and_tissue(voxels: np.ndarray) -> tuple[float, float]:
    """Soft tissue is the brightest large peak with bone above it, and air the first peak well below."""
    stride = max(1, round((voxels.size / SAMPLES) ** (1 / 3)))
    values = voxels[::stride, ::stride, ::stride].astype(np.float32)
    values = values[np.isfinite(values)]
    if not values.size or values.min() == values.max():
        raise InputError("The scan is blank: all its voxels have one value. Export it again.")
    # The lowest value may be padding, however far down, so the others set the range.
    unpadded = values[values > values.min()]
    if (unpadded == unpadded.max()).mean() > MOST_SATURATED:
        raise InputError(NOT_CT)
    low, bone = np.percentile(unpadded, [0.1, 99.7]).tolist()
    peaks = _large_peaks(values, low, bone)
    for tissue in reversed(peaks):
        darker = [peak for peak in peaks if tissue - peak > 0.2 * (bone - tissue)]
        if darker and _reads_as_ct(values, darker[-1], tissue, bone):
            return darker[-1], tissue
    raise InputError(NOT_CT)


def _reads_as_ct(values: np.ndarray, air: float, tissue: float, bone: float) -> bool:
    """Bone lies well above soft tissue, and little lies between that and air. An MRI has much in between."""
    between, _, soft = np.histogram(values, air + (tissue - air) * np.array([0.35, 0.8, 0.85, 1.15]))[0]
    return bool(bone - tissue > 0.4 * (tissue - air) and between < 0.4 * soft)


def _large_peaks(values: np.ndarray, low: float, high: float) -> list[float]:
    """The histogram's peaks, dark to bright. Values far below `low` form one peak just below it."""
    span = high - low
    counts, edges = np.histogram(values.clip(min=low - span / 4), 320, (low - 0.4 * span, high + 0.2 * span))
    found, shapes = signal.find_peaks(ndimage.gaussian_filter1d(counts.astype(float), 3), prominence=len(values) / 4000)
    if len(found) < 2:
        return []
    # The tallest is no yardstick: air or padding can fill nearly all of the field.
    large = found[shapes["prominences"] > 0.12 * np.sort(shapes["prominences"])[-2]]
    return ((edges[large] + edges[large + 1]) / 2).tolist()
