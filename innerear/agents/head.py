"""Finds the head landmarks: a rough search from the top of the body, then a fine one in the head's frame."""

from dataclasses import dataclass, replace

import numpy as np

from ..catalogue.landmarks import HEAD, located_sides, mirrored_rows, temporal_bone_rows
from ..core.geometry import MIRROR, affine_of, distances, fit, present, robust_fit, rotation, transform, unit
from ..networks.devices import reproducible
from ..networks.q_network import QNetwork, QNetworkSpec
from ..networks.sampler import Pyramid, build_pyramid
from ..roi.plausibility import trusted
from ..roi.pose import MEAN_HEAD, head_pose
from ..scan.volume import Volume
from .search import search

HEAD_HEIGHT = 200.0  # mm
HEAD_REACH = 170.0  # mm from its centre
FINE_REACH = 22.0  # mm around the landmarks, where the two finest scales look
ROUGH_RUNS = 4
FINE_RUNS = 6
ROUGH_SCALES = slice(0, 3)
FINE_SCALES = slice(1, None)
DOUBT_SCALE = 2  # it sees a whole temporal bone, malformed or not
ROUGHLY_SURE = 0.68  # the most doubt of a point that places the mean head
WIDER_THAN_AN_EAR = 36.0  # mm


@dataclass(frozen=True)
class HeadSearch:
    landmarks: np.ndarray  # (11, 3): the median of the runs at the two finest scales
    spreads: np.ndarray  # (11,): their median distance from it, in mm
    doubts: np.ndarray  # (11,): at DOUBT_SCALE


def locate_head(network: QNetwork, scan: Volume, seed: int) -> np.ndarray:
    return find_trusted_head(network, scan, seed).landmarks


@reproducible()
def find_trusted_head(network: QNetwork, scan: Volume, seed: int) -> HeadSearch:
    """The head landmarks that can be believed; the others are NaN."""
    found = find_head(network, scan, np.random.default_rng(seed))
    return replace(found, landmarks=trusted(found.landmarks, found.spreads, found.doubts, scan))


@reproducible()
def doubt_at(network: QNetwork, scan: Volume, landmarks: np.ndarray) -> float:
    """The agents' mean doubt when they start at a user's landmarks, in the temporal bone where it is lower."""
    starts = np.where(present(landmarks)[:, None], landmarks, transform(fit(MEAN_HEAD, landmarks), MEAN_HEAD))
    spacing = network.team.spacings[DOUBT_SCALE]
    pyramid = build_pyramid(scan.crop(starts, network.team.patch * spacing), [spacing], network.device)
    found = search(network, pyramid, starts[None], head_pose(landmarks).axes[None], slice(DOUBT_SCALE, DOUBT_SCALE + 1))
    return min(float(found.doubts[0, 0, temporal_bone_rows(side)].mean()) for side in located_sides(landmarks))


def find_head(network: QNetwork, scan: Volume, rng: np.random.Generator) -> HeadSearch:
    centre, team = head_centre(scan), network.team
    pyramid = build_pyramid(scan.crop(centre, HEAD_REACH), coarse_spacings(team), network.device)
    starts = centre + rng.normal(scale=12, size=(ROUGH_RUNS, len(HEAD), 3))
    rough = _consensus(network, pyramid, starts, np.tile(np.eye(3), (ROUGH_RUNS, 1, 1)), ROUGH_SCALES)

    # Starting again from the mean head brings back any agent that was lost.
    placement = _place_mean_head(rough, scan)
    expected = transform(placement, MEAN_HEAD)
    pyramid |= build_pyramid(scan.crop(expected, FINE_REACH + 8), fine_spacings(team), network.device)
    starts = expected + rng.normal(scale=2, size=(FINE_RUNS, len(HEAD), 3))
    axes = unit(placement[:3, :3]) @ rotation(rng.normal(scale=4, size=(FINE_RUNS, 3)))
    return _consensus(network, pyramid, starts, axes, FINE_SCALES)


def coarse_spacings(team: QNetworkSpec) -> tuple[float, ...]:
    return team.spacings[ROUGH_SCALES]


def fine_spacings(team: QNetworkSpec) -> tuple[float, ...]:
    return team.spacings[ROUGH_SCALES.stop :]


def head_centre(scan: Volume) -> np.ndarray:
    """The centre of the topmost tissue, so that a neck and chest below do not matter."""
    strides = np.maximum(4 // scan.spacing, 1).astype(int)
    voxels = scan.voxels[:: strides[2], :: strides[1], :: strides[0]]
    tissue = transform(scan.affine, np.argwhere(voxels >= min(-200, voxels.max()))[:, ::-1] * strides)
    return tissue[tissue[:, 2] > np.percentile(tissue[:, 2], 99.8) - HEAD_HEIGHT].mean(axis=0)


def _place_mean_head(rough: HeadSearch, scan: Volume) -> np.ndarray:
    """On the points that the scan shows. Those of one ear say nothing about the head's size."""
    sure = scan.contains(rough.landmarks) & (rough.doubts < ROUGHLY_SURE)
    if sure.sum() < 3:
        best = rough.doubts.argmin()
        return affine_of(np.eye(3), rough.landmarks[best] - MEAN_HEAD[best])
    points = np.where(sure[:, None], rough.landmarks, np.nan)
    scale = np.ptp(MEAN_HEAD[sure], axis=0).max() > WIDER_THAN_AN_EAR
    return robust_fit(MEAN_HEAD, points, keep=max(4, round(0.75 * sure.sum())), scale=scale)


def _consensus(network: QNetwork, pyramid: Pyramid, starts: np.ndarray, axes: np.ndarray, scales: slice) -> HeadSearch:
    """Every other run looks in a mirror, where each agent finds its twin's landmark: a second opinion."""
    twins = mirrored_rows(HEAD)
    starts, axes = starts.copy(), axes.copy()
    starts[1::2], axes[1::2] = starts[1::2, twins], axes[1::2] @ MIRROR
    from_doubt_scale = len(network.team.spacings[DOUBT_SCALE : scales.stop])
    found = search(network, pyramid, starts, axes, scales, refined=max(from_doubt_scale, 2))
    positions, doubts = found.estimates[-2:], found.doubts[-from_doubt_scale]
    positions[:, 1::2], doubts[1::2] = positions[:, 1::2, twins], doubts[1::2, twins]
    landmarks = np.median(positions, axis=(0, 1))
    return HeadSearch(landmarks, np.median(distances(positions, landmarks), axis=(0, 1)), np.median(doubts, axis=0))
