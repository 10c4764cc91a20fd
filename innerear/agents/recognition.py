"""Finds the head in a scan of unknown grey scale. The anatomy decides the scale, and whether it is a head CT at all."""

from dataclasses import dataclass

import numpy as np

from ..catalogue.landmarks import HEAD, NamedPoints, from_named, located_sides, to_named
from ..core.errors import InputError
from ..roi.plausibility import check_given
from ..scan.intensity import STATED, check_not_blank, measured_scale, scales_to_try
from ..scan.volume import Volume
from .head import HeadAgents, HeadSearch

NOT_CT = (
    "This is not a head CT: its grey values do not look like Hounsfield units, and no scaling of them shows a "
    "temporal bone. It may be an MRI, or miss the ears. Use the original CT series; for a crop, give its --side."
)


@dataclass(frozen=True)
class RecognisedHead:
    scan: Volume  # in HU
    landmarks: np.ndarray  # in the order of HEAD, with any corrections
    search: HeadSearch | None  # None if all landmarks were given


def search_head(agents: HeadAgents, stored: Volume, corrections: NamedPoints, seed: int) -> RecognisedHead:
    """Searches under one rough grey scale after another, then again if the anatomy shows another to be right.

    Args:
        agents: The head agents.
        stored: The scan with the grey values that its file states.
        corrections: A person's landmarks, which replace the agents'; None for one that is not visible.
        seed: Sets where the agents start.
    """

    def search(scan: Volume) -> RecognisedHead:
        found = agents.locate(scan, seed)
        points = from_named(HEAD, to_named(HEAD, found.landmarks) | corrections) if corrections else found.landmarks
        return RecognisedHead(scan, points, found)

    check_not_blank(stored)
    scales = scales_to_try(stored)
    for scale in scales:
        head = search(scale.apply(stored))
        if located_sides(head.landmarks):
            if (measured := measured_scale(stored, head.landmarks)) != scale:
                del head  # it holds a copy of the scan
                head = search(measured.apply(stored))
            if corrections:
                _check_placed(agents, head, is_rescaled=measured != STATED)
            return head
    if scales != [STATED]:
        raise InputError(NOT_CT)
    if corrections:
        check_given(head.landmarks, stored)
    return head


def given_head(agents: HeadAgents | None, stored: Volume, landmarks: np.ndarray) -> RecognisedHead:
    """Like `search_head`, with a user's `landmarks` in the order of HEAD instead of a search."""
    check_not_blank(stored)
    scale = measured_scale(stored, check_given(landmarks, stored))
    head = RecognisedHead(scale.apply(stored), landmarks, None)
    _check_placed(agents, head, is_rescaled=scale != STATED)
    return head


def _check_placed(agents: HeadAgents | None, head: RecognisedHead, is_rescaled: bool) -> None:
    """Landmarks that a person placed do not show that the scan is a CT."""
    check_given(head.landmarks, head.scan)
    if is_rescaled and agents and agents.doubt_at(head.scan, head.landmarks) > agents.confidence.given_doubt:
        raise InputError(NOT_CT)
