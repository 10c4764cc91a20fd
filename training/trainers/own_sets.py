"""The examples from which a user's own landmark set learns."""

from collections.abc import Sequence

import numpy as np
import torch

from innerear.agents.landmark_set import set_frames, set_labels, set_pyramid
from innerear.catalogue.landmarks import from_named
from innerear.core.errors import InputError
from innerear.core.geometry import present, transform
from innerear.networks.sampler import build_pyramid

from ..cases.labelled import Labelled
from ..settings.recipe import SetRecipe
from ..synthesis.datasets import EarCase
from .agents import LoadedEar


def usual_places(cases: Sequence[Labelled], name: str, recipe: SetRecipe) -> np.ndarray:
    """Each landmark's median place in the set's frame."""
    views = [view for case in cases for view in _views(case, name, recipe)]
    shapes = np.reshape(
        [transform(np.linalg.inv(f), points) for f, points in views], (-1, len(recipe.team.landmarks), 3)
    )
    for landmark, labelled in zip(recipe.team.landmarks, present(shapes).T, strict=True):
        if not labelled.any():
            raise InputError(f"No training case has {landmark}. Place it, and save it in each case's {name}.mrk.json.")
    return np.nanmedian(shapes, axis=0)


def load_examples(
    case: Labelled, name: str, recipe: SetRecipe, mean_positions: np.ndarray, device: torch.device
) -> list[LoadedEar]:
    examples, team = [], recipe.team
    for frame, points in _views(case, name, recipe):
        scan, starts = case.load().scan, transform(frame, mean_positions)
        pyramid = set_pyramid(scan, starts, team, device)
        # Agents train at the finer scales only near their landmarks, so the rest need not stay in memory.
        for spacing in team.spacings[1:]:
            pyramid |= build_pyramid(scan.crop(points[present(points)], 1.5 * team.patch * spacing), [spacing], device)
        examples.append(LoadedEar.of(EarCase(scan, frame, points, patient=case.key), pyramid))
    return examples


def _views(case: Labelled, name: str, recipe: SetRecipe) -> list[tuple[np.ndarray, np.ndarray]]:
    """The frame and the points of each side that has any."""
    frames = set_frames(recipe.frame, case.placed).items()
    views = [(frame, from_named(set_labels(recipe.team.landmarks, side), case.sets[name])) for side, frame in frames]
    return [(frame, points) for frame, points in views if present(points).any()]
