"""Finds one ear's landmarks, in several runs whose disagreement is evidence too."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..catalogue.landmarks import Point, from_named, rows
from ..core.codec import NOT_STORED
from ..core.geometry import present, robust_fit, transform
from ..networks.q_network import QNetwork
from ..networks.sampler import Pyramid
from ..scan.volume import Volume
from .search import Search, SearchSettings, search

REACH = 42.0  # mm from the ROI's centre: the 80 mm cube, and a voxel more


@dataclass(frozen=True)
class FramedAgents:
    """Agents that start near their landmarks' mean positions in a known frame."""

    network: QNetwork = field(metadata=NOT_STORED)
    search: SearchSettings
    mean_positions: dict[str, Point]  # mm in the frame

    @property
    def names(self) -> tuple[str, ...]:
        """The landmarks, in the order of every array that these agents take or give."""
        return self.network.spec.landmarks

    @property
    def mean_points(self) -> np.ndarray:
        return from_named(self.names, self.mean_positions)

    def find(self, pyramid: Pyramid, frame: np.ndarray, rng: np.random.Generator, refined: int = 1) -> Search:
        """Searches in runs that differ only in their start, as in the paper.

        Args:
            pyramid: The scan.
            frame: From the coordinates of the mean positions to LPS.
            rng: Sets the starts.
            refined: How many of the last scales each give an estimate.
        """
        starts = transform(frame, self.search.starts(self.mean_points, rng))
        axes = np.tile(frame[:3, :3], (self.search.runs, 1, 1))
        return search(self.network, self.search, pyramid, starts, axes, refined=refined)


@dataclass(frozen=True)
class EarAgents(FramedAgents):
    # The landmarks that align the labyrinth and make our score. The others vary too much, or are too fine.
    scored: tuple[str, ...]
    outliers: int  # how many of those the alignment leaves out, so that a malformed part does not drag it
    most_crop_doubt: float  # the scored agents' median doubt, beyond which a crop shows no labyrinth

    @property
    def scored_rows(self) -> list[int]:
        return rows(self.names, self.scored)

    @property
    def mean_labyrinth(self) -> np.ndarray:
        """The mean positions of the scored landmarks."""
        return from_named(self.scored, self.mean_positions)

    def quick(self) -> "EarAgents":
        """The same agents, with a search that only has to tell where the labyrinth lies."""
        return replace(self, search=replace(self.search, runs=3, refinements=2))

    def pyramid(self, scan: Volume, frame: np.ndarray) -> Pyramid:
        return self.network.pyramid(scan.crop(frame[:3, 3], REACH))

    def aligned(self, frame: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
        """The ear's frame, turned and moved so that the mean labyrinth lies on these landmarks."""
        found = transform(np.linalg.inv(frame), landmarks[self.scored_rows])
        if present(found).sum() <= 3:
            return frame
        return frame @ robust_fit(self.mean_labyrinth, found, keep=len(self.scored) - self.outliers)


def named_positions(names: Sequence[str], points: np.ndarray) -> dict[str, Point]:
    """Mean positions as agents hold them."""
    return {name: (x, y, z) for name, (x, y, z) in zip(names, points.round(6).tolist(), strict=True)}
