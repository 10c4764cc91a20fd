"""Tells which scan a result was made from. Scans from one scanner share their geometry, so the voxels must decide."""

import numpy as np

from innerear.catalogue.landmarks import Side
from innerear.core.geometry import affine_of
from innerear.records.result import Result
from innerear.scan.intensity import GreyScale
from innerear.scan.volume import AIR, Volume

from . import parts
from .coordinates import local_volume, to_index, world_volume

MIN_CORRELATION = 0.995  # between a result's crop and the scan at the same places
MIN_SAMPLES = 100
MIN_OVERLAP = 0.9  # of the crop's tissue; the other ear's series may reach a little way into it
COMPARED_RANGE = (AIR / 2, 2000)  # HU; air may be padding, and the engine clips metal


def crops_of(result: Result) -> dict[Side, Volume]:
    return {side: Volume.from_image(ear.images["roi"]) for side, ear in result.ears.items() if "roi" in ear.images}


def sides_not_shown(scan: parts.Scan, result: Result) -> list[Side]:
    """The ears whose crops were not cut from this scan."""
    return [side for side, crop in crops_of(result).items() if not _is_cut_from(crop, scan)]


def is_result_of(scan: parts.Scan, result: Result) -> bool:
    """Whether the scan gave one of the result's ears, and any other ear can have come from another series."""
    others, field = sides_not_shown(scan, result), world_volume(scan)
    own_series = {result.ears[side].series for side in crops_of(result) if side not in others}
    return bool(own_series) and all(
        result.ears[side].series not in own_series
        or not field.contains(np.array(result.ears[side].boxes["small"].centre))
        for side in others
    )


def may_be_result_of(scan: parts.Scan, result: Result) -> bool:
    """Also true of the result's own crops. Of a result that found no ear, only the scan's size is known."""
    if crops := crops_of(result):
        return len(sides_not_shown(scan, result)) < len(crops)
    return result.scan.size[:2] == tuple(local_volume(scan).size[:2])


def _is_cut_from(crop: Volume, scan: parts.Scan) -> bool:
    """The crop is in HU, while the scan may have any grey scale."""
    sparse = Volume(crop.voxels[::4, ::4, ::4], crop.affine @ affine_of(4 * np.eye(3)))
    by_index = Volume(local_volume(scan).voxels, np.eye(4))
    indices, expected = to_index(scan, sparse.positions().reshape(-1, 3)), sparse.voxels.ravel()
    tissue = (expected > COMPARED_RANGE[0]) & (expected < COMPARED_RANGE[1])
    compared = tissue & by_index.contains(indices, 0.5)
    if compared.sum() < max(MIN_SAMPLES, MIN_OVERLAP * tissue.sum()):
        return False
    indices, expected = indices[compared], expected[compared]
    near = by_index.crop(indices, 1)

    # Convert to HU before interpolating, as the engine did: extreme padding or metal would spill into its neighbours.
    low, high = np.percentile(np.nan_to_num(near.sample(indices)), [10, 90]).tolist()
    low_hu, high_hu = np.percentile(expected, [10, 90]).tolist()
    if low == high or low_hu == high_hu:
        return False
    found = GreyScale.through(low, low_hu, (high_hu - low_hu) / (high - low)).apply(near).sample(indices)
    return bool(np.corrcoef(found, expected)[0, 1] > MIN_CORRELATION)
