"""Tells which scan a result was made from. Scans from one scanner share their geometry, so the voxels must decide."""

from functools import partial

import numpy as np

from innerear.catalogue.landmarks import Side
from innerear.records.result import Result
from innerear.storage.scan_identity import crops_of, shows

from . import parts
from .coordinates import local_volume, to_index, world_volume


def sides_not_shown(scan: parts.Scan, result: Result) -> list[Side]:
    """The ears whose crops were not cut from this scan."""
    volume = local_volume(scan)
    return [side for side, crop in crops_of(result).items() if not shows(volume, crop, partial(to_index, scan))]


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
