"""Grey values to Hounsfield units. Not every CT file stores them."""

from dataclasses import replace

import numpy as np
from scipy import ndimage, signal

from ..errors import InputError
from .volume import AIR, Volume

SOFT_TISSUE = 30
HOUNSFIELD_RANGE = (-1024, 4000)
SAMPLES = 300_000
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
    """Soft tissue is the histogram's brightest large peak, and air the first one well below it."""
    stride = max(1, round((voxels.size / SAMPLES) ** (1 / 3)))
    values = voxels[::stride, ::stride, ::stride].astype(np.float32)
    values = values[np.isfinite(values)]
    if not values.size or values.min() == values.max():
        raise InputError("The scan is blank: all its voxels have one value. Export it again.")
    # The lowest value may be padding, however far down. The bins follow the other values.
    unpadded = values[values > values.min()]
    low, bone = np.percentile(unpadded, [0.1, 99.7]).tolist()
    span = max(bone - low, 1e-6)
    values = values.clip(min=low - 0.25 * span)
    counts, edges = np.histogram(values, bins=320, range=(low - 0.4 * span, bone + 0.2 * span))
    density = ndimage.gaussian_filter1d(counts / len(unpadded), 3)
    found, _ = signal.find_peaks(density, prominence=0.0012)
    peaks = ((edges[found] + edges[found + 1]) / 2).tolist()
    if not peaks:
        raise InputError(NOT_CT)
    tissue = peaks[-1]
    darker = [peak for peak in peaks if tissue - peak > 0.2 * (bone - tissue)]
    # Bone is at least 400 HU above soft tissue in any head.
    if not darker or bone - tissue < 0.4 * (tissue - darker[-1]):
        raise InputError(NOT_CT)
    return darker[-1], tissue
