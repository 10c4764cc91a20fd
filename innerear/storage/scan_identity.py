"""Recognises a result's scan by its voxels. Paths and times change when a scan is copied, and geometry is shared."""

import hashlib
from dataclasses import dataclass

import numpy as np

from ..core.digests import digest
from ..records.result import Result
from ..scan.volume import AIR, Volume

SAME_VOXELS = 0.995  # the least correlation between a stored crop and its own scan
CLIPPED_FROM = 2000  # HU; metal is clipped in the crops, so it is left out of the comparison
LEAST_SAMPLES = 100
SAMPLE_SPACING = 1.0  # mm


def scan_digest(scan: Volume) -> str:
    """Of the voxels and where they lie."""
    voxels = hashlib.sha256()
    for plane in scan.voxels:
        voxels.update(np.ascontiguousarray(plane).data)
    return digest(voxels.hexdigest(), scan.voxels.shape, (scan.affine.round(3) + 0.0).tolist())  # + 0.0 clears -0.0


def crops_of(result: Result) -> list[Volume]:
    return [Volume.from_image(ear.images["roi"]) for ear in result.ears.values() if "roi" in ear.images]


@dataclass(frozen=True)
class ScanIdentity:
    """What is known of an earlier scan. It is small enough to send to a worker."""

    digest: str | None = None  # results of format 1 have none
    crops: tuple[Volume, ...] = ()  # thinned; they recognise the scan even in another file format

    @classmethod
    def of_result(cls, result: Result, scan_digest: str | None) -> "ScanIdentity":
        thinned = (crop.thinned(SAMPLE_SPACING) for crop in crops_of(result))
        return cls(scan_digest, tuple(Volume(crop.voxels.copy(), crop.affine) for crop in thinned))

    def matches(self, scan: Volume, its_digest: str) -> bool:
        """A series may show one ear alone, so only the crops inside its field count."""
        inside = [crop for crop in self.crops if scan.contains(crop.corners().mean(axis=0))]
        return self.digest == its_digest or (bool(inside) and all(shows(scan, crop) for crop in inside))


def shows(scan: Volume, crop: Volume) -> bool:
    """Whether the crop, in HU, was cut from this scan, whose grey scale may be any."""
    points = crop.positions()
    compared = scan.contains(points, margin=scan.spacing.max()) & (crop.voxels > AIR / 2) & (crop.voxels < CLIPPED_FROM)
    found, stored = scan.sample(points[compared]), crop.voxels[compared]
    if len(found) < LEAST_SAMPLES or not np.ptp(found) or not np.ptp(stored):
        return False
    return bool(np.corrcoef(found, stored)[0, 1] > SAME_VOXELS)
