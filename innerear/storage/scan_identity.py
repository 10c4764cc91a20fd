"""Recognises a result's scan by its voxels. Paths and times change when a scan is copied, and geometry is shared."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..catalogue.landmarks import Side
from ..core.digests import digest
from ..records.result import Result
from ..scan.intensity import GreyScale
from ..scan.volume import AIR, Volume

SAME_VOXELS = 0.995  # the least correlation between a stored crop and its own scan
COMPARED_RANGE = (AIR / 2, 2000)  # HU; air may be padding, and metal is clipped in the crops
LEAST_OVERLAP = 0.9  # of the crop's tissue; the other ear's series may reach a little way into it
LEAST_SAMPLES = 100
SAMPLE_SPACING = 1.0  # mm


def scan_digest(scan: Volume) -> str:
    """Of the voxels and where they lie."""
    voxels = hashlib.sha256()
    for plane in scan.voxels:
        voxels.update(np.ascontiguousarray(plane).data)
    return digest(voxels.hexdigest(), scan.voxels.shape, (scan.affine.round(3) + 0.0).tolist())  # + 0.0 clears -0.0


def crops_of(result: Result) -> dict[Side, Volume]:
    return {side: Volume.from_image(ear.images["roi"]) for side, ear in result.ears.items() if "roi" in ear.images}


@dataclass(frozen=True)
class ScanIdentity:
    """What is known of an earlier scan. It is small enough to send to a worker."""

    digest: str | None = None  # results of format 1 have none
    crops: tuple[Volume, ...] = ()  # thinned; they recognise the scan even in another file format

    @classmethod
    def of_result(cls, result: Result, scan_digest: str | None) -> "ScanIdentity":
        thinned = (crop.thinned(SAMPLE_SPACING) for crop in crops_of(result).values())
        return cls(scan_digest, tuple(Volume(crop.voxels.copy(), crop.affine) for crop in thinned))

    def matches(self, scan: Volume, its_digest: str) -> bool:
        """A series may show one ear alone, so only the crops inside its field count."""
        inside = [crop for crop in self.crops if scan.contains(crop.corners().mean(axis=0))]
        return self.digest == its_digest or (bool(inside) and all(shows(scan, crop) for crop in inside))


def shows(scan: Volume, crop: Volume, to_index: Callable[[np.ndarray], np.ndarray] | None = None) -> bool:
    """Whether the crop was cut from this scan.

    Args:
        scan: In any grey scale.
        crop: In HU.
        to_index: From LPS to the scan's voxels, where its affine does not tell, as under a warp.
    """
    sparse, by_index = crop.thinned(SAMPLE_SPACING), Volume(scan.voxels, np.eye(4))
    indices, expected = (to_index or scan.to_index)(sparse.positions().reshape(-1, 3)), sparse.voxels.ravel()
    tissue = (expected > COMPARED_RANGE[0]) & (expected < COMPARED_RANGE[1])
    compared = tissue & by_index.contains(indices, 0.5)
    if compared.sum() < max(LEAST_SAMPLES, LEAST_OVERLAP * tissue.sum()):
        return False
    indices, expected = indices[compared], expected[compared]
    near = by_index.crop(indices, 1)

    # Convert to HU before interpolating, as the crop was: extreme padding or metal would spill into its neighbours.
    low, high = np.percentile(np.nan_to_num(near.sample(indices)), [10, 90]).tolist()
    low_hu, high_hu = np.percentile(expected, [10, 90]).tolist()
    if low == high or low_hu == high_hu:
        return False
    found = GreyScale.through(low, low_hu, (high_hu - low_hu) / (high - low)).apply(near).sample(indices)
    return bool(np.corrcoef(found, expected)[0, 1] > SAME_VOXELS)
