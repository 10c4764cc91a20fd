"""Finds the head landmarks: a rough search from the top of the body, then a fine one in the head's frame."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..catalogue.landmarks import HEAD, located_sides, mirrored_rows, reordered, temporal_bone_rows
from ..core.codec import NOT_STORED
from ..core.geometry import MIRROR, affine_of, distances, fit, present, robust_fit, rotation, transform, unit
from ..networks.devices import reproducible
from ..networks.q_network import QNetwork
from ..networks.sampler import Pyramid
from ..roi.plausibility import Confidence, trusted
from ..roi.pose import MEAN_HEAD, head_pose
from ..scan.volume import Volume
from .search import SearchSettings, search

HEAD_HEIGHT = 200.0  # mm
HEAD_REACH = 170.0  # mm from its centre
FINE_REACH = 22.0  # mm around the landmarks, where the two finest scales look
WIDER_THAN_AN_EAR = 36.0  # mm


@dataclass(frozen=True)
class HeadSearch:
    """In the order of HEAD; NaN for a landmark that has no agent."""

    landmarks: np.ndarray  # the median of the runs at the two finest scales
    spreads: np.ndarray  # the runs' median distance from it, in mm
    doubts: np.ndarray


@dataclass(frozen=True)
class HeadAgents:
    network: QNetwork = field(metadata=NOT_STORED)
    rough: SearchSettings
    fine: SearchSettings
    fine_turn: float  # degrees; the deviation of each fine run's axes from the head's
    rough_scales: int  # how many scales the rough search walks; the fine one walks all but the coarsest
    doubt_scale: int  # the scale whose doubt counts: it sees a whole temporal bone, malformed or not
    confidence: Confidence

    @reproducible()
    def locate(self, scan: Volume, seed: int) -> HeadSearch:
        """Like `find`, with NaN for each landmark that cannot be believed."""
        found = self.find(scan, np.random.default_rng(seed))
        return replace(found, landmarks=trusted(found.landmarks, found.spreads, found.doubts, scan, self.confidence))

    def find(self, scan: Volume, rng: np.random.Generator) -> HeadSearch:
        """Where the agents come to rest in a scan in HU, whether or not it shows a head."""
        centre, coarse = head_centre(scan), slice(self.rough_scales)
        pyramid = self.network.pyramid(scan.crop(centre, HEAD_REACH), coarse)
        starts = self.rough.starts(self._own(np.tile(centre, (len(HEAD), 1))), rng)
        rough = self._consensus(self.rough, pyramid, starts, np.tile(np.eye(3), (self.rough.runs, 1, 1)), coarse)

        # Starting again from the mean head brings back any agent that was lost.
        placement = self._place_mean_head(rough, scan)
        expected = self._own(transform(placement, MEAN_HEAD))
        pyramid |= self.network.pyramid(scan.crop(expected, FINE_REACH + 8), slice(self.rough_scales, None))
        starts = self.fine.starts(expected, rng)
        axes = unit(placement[:3, :3]) @ rotation(rng.normal(scale=self.fine_turn, size=(self.fine.runs, 3)))
        return self._consensus(self.fine, pyramid, starts, axes, slice(1, None))

    @reproducible()
    def doubt_at(self, scan: Volume, landmarks: np.ndarray) -> float:
        """The agents' mean doubt when they start at a user's landmarks, in the temporal bone where it is lower."""
        spec, scale = self.network.spec, slice(self.doubt_scale, self.doubt_scale + 1)
        expected = transform(fit(MEAN_HEAD, landmarks), MEAN_HEAD)
        starts = self._own(np.where(present(landmarks)[:, None], landmarks, expected))
        pyramid = self.network.pyramid(scan.crop(starts, spec.patch * spec.spacings[self.doubt_scale]), scale)
        found = search(self.network, self.fine, pyramid, starts[None], head_pose(landmarks).axes[None], scale)
        doubts = reordered(found.doubts[0, 0], spec.landmarks, HEAD)
        return min(float(doubts[temporal_bone_rows(side)].mean()) for side in located_sides(landmarks))

    def _own(self, points: np.ndarray) -> np.ndarray:
        """From the order of HEAD to that of the agents."""
        return reordered(points, HEAD, self.network.spec.landmarks)

    def _place_mean_head(self, rough: HeadSearch, scan: Volume) -> np.ndarray:
        """On the points that the scan shows. Those of one ear say nothing about the head's size."""
        sure = scan.contains(rough.landmarks) & (rough.doubts < self.confidence.rough_doubt)
        if sure.sum() < 3:
            best = np.nanargmin(rough.doubts)
            return affine_of(np.eye(3), rough.landmarks[best] - MEAN_HEAD[best])
        points = np.where(sure[:, None], rough.landmarks, np.nan)
        scale = np.ptp(MEAN_HEAD[sure], axis=0).max() > WIDER_THAN_AN_EAR
        return robust_fit(MEAN_HEAD, points, keep=max(4, round(0.75 * sure.sum())), scale=scale)

    def _consensus(
        self, settings: SearchSettings, pyramid: Pyramid, starts: np.ndarray, axes: np.ndarray, scales: slice
    ) -> HeadSearch:
        """Every second run is mirrored, so that each right landmark is also found by the left agent, and vice versa."""
        spec = self.network.spec
        twins = mirrored_rows(spec.landmarks)
        starts, axes = starts.copy(), axes.copy()
        starts[1::2], axes[1::2] = starts[1::2, twins], axes[1::2] @ MIRROR
        from_doubt_scale = len(spec.spacings[self.doubt_scale : scales.stop])
        found = search(self.network, settings, pyramid, starts, axes, scales, refined=max(from_doubt_scale, 2))
        positions, doubts = found.estimates[-2:], found.doubts[-from_doubt_scale]
        positions[:, 1::2], doubts[1::2] = positions[:, 1::2, twins], doubts[1::2, twins]
        landmarks = np.median(positions, axis=(0, 1))
        spreads = np.median(distances(positions, landmarks), axis=(0, 1))
        return HeadSearch(
            *(reordered(each, spec.landmarks, HEAD) for each in (landmarks, spreads, np.median(doubts, 0)))
        )


def head_centre(scan: Volume) -> np.ndarray:
    """The centre of the topmost tissue, so that a neck and chest below do not matter."""
    strides = np.maximum(4 // scan.spacing, 1).astype(int)
    voxels = scan.voxels[:: strides[2], :: strides[1], :: strides[0]]
    tissue = transform(scan.affine, np.argwhere(voxels >= min(-200, voxels.max()))[:, ::-1] * strides)
    return tissue[tissue[:, 2] > np.percentile(tissue[:, 2], 99.8) - HEAD_HEIGHT].mean(axis=0)
