"""Runs the models of normal ears over one ear, and collects what they make of it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..agents.ear import EarAgents
from ..agents.search import Search
from ..catalogue.landmarks import named_values, rows
from ..core.geometry import distances, present, transform
from ..core.timing import timed
from ..scan.volume import Volume
from . import published
from .reconstruction import Reconstruction, Reconstructor
from .shape_model import ShapeModel


@dataclass(frozen=True)
class Examination:
    names: tuple[str, ...]  # of the agents, in the order of `search` and `landmarks`
    search: Search
    landmarks: np.ndarray  # outside the field, a scored landmark is at its mean position and any other is NaN
    fitted: np.ndarray  # the frame that lays the mean labyrinth on this one
    scored: tuple[str, ...]  # the landmarks of the next two
    doubts: np.ndarray  # at the finest scale
    displacements: np.ndarray  # mm from the fitted mean labyrinth
    disagreements: dict[str, float]  # D for each landmark set
    hesitations: dict[str, float]  # U for the same
    whole_sets: list[str]  # the landmark sets that lie wholly in the field
    reconstruction: Reconstruction | None  # None without an autoencoder

    def published_scores(self, weights: Mapping[str, float]) -> dict[str, float]:
        """D, U and C of each whole set, as `D_set_a` and so on, and A. `weights` holds each set's w."""
        scores: dict[str, float] = {}
        for name in self.whole_sets:
            disagreement, hesitation = self.disagreements[name], self.hesitations[name]
            scores |= {f"D_{name}": disagreement, f"U_{name}": hesitation}
            if name in weights:
                scores[f"C_{name}"] = published.combined(disagreement, hesitation, weights[name])
        return scores | ({"A": self.reconstruction.worst_patch_error} if self.reconstruction else {})

    @property
    def landmark_spreads(self) -> dict[str, float]:
        return named_values(self.names, self.search.spreads, self.landmarks)

    @property
    def landmark_hesitations(self) -> dict[str, float]:
        return named_values(self.names, published.landmark_hesitations(self.search.q_values), self.landmarks)


def examine(
    agents: EarAgents,
    shape_models: Mapping[str, ShapeModel],
    reconstructor: Reconstructor | None,
    scan: Volume,
    frame: np.ndarray,
    rng: np.random.Generator,
) -> Examination:
    """Searches for one ear's landmarks, aligns the mean labyrinth to them, and reconstructs the ear.

    Args:
        agents: The ear agents.
        shape_models: For each landmark set that gets the scores D and U.
        reconstructor: None to do without.
        scan: In HU.
        frame: The ear's, from the head landmarks.
        rng: Sets where the agents start.
    """
    with timed("Ear searches"):
        found = agents.find(agents.pyramid(scan, frame), frame, rng)
    with timed("Autoencoder and scores"):
        landmarks, scored = np.median(found.positions, axis=0), agents.scored_rows
        fitted = agents.aligned(frame, landmarks)
        # The planes and calipers need every scored landmark, even where its agent has strayed from the field.
        inside, expected = scan.only_inside(landmarks), transform(fitted, agents.mean_points)
        inside[scored] = np.where(np.isnan(inside), expected, inside)[scored]
        sets = {name: rows(agents.names, model.landmarks) for name, model in shape_models.items()}
        return Examination(
            names=agents.names,
            search=found,
            landmarks=inside,
            fitted=fitted,
            scored=agents.scored,
            doubts=np.median(found.doubts[-1], axis=0)[scored],
            displacements=distances(landmarks, expected)[scored],
            disagreements={
                name: published.shape_disagreement(shape_models[name].coefficients(found.positions[:, own]))
                for name, own in sets.items()
            },
            hesitations={name: published.hesitation(found.q_values[:, :, own]) for name, own in sets.items()},
            whole_sets=[name for name, own in sets.items() if present(inside[own]).all()],
            reconstruction=reconstructor.reconstruct(scan, fitted, agents.mean_labyrinth) if reconstructor else None,
        )
