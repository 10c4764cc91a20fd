"""Sorts one visit's DICOM slices into stacks. A stack is one pass over the patient, in one reconstruction.

UIDs cannot decide this: scanners put several stacks in one series, and anonymisers give each slice a series of its own.
So slices are split wherever their headers differ, and the parts are joined again unless they show the same anatomy.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import pairwise

import numpy as np

from ..core.geometry import unit
from .grid import MIN_SIDE
from .headers import DicomFrame

type Stack = list[DicomFrame]

SAME_PLACE = 0.02  # mm
ROUNDING = 0.11  # mm that a position may be off; some headers give only one decimal
SAME_GRID = 0.005  # of a pixel's size, by which the steps between pixels may differ within a stack
_OVERLAP = 0.75  # of their thickness; slices that are closer than this show the same anatomy


def find_stacks(frames: Iterable[DicomFrame]) -> list[Stack]:
    """Every slice is in one stack. A scout is a stack of one, and slices without a position are kept apart."""
    return [
        stack for group in _same_grid(frames) for stack in (_split_and_join(group) if group[0].is_placed else [group])
    ]


def normal_of(stack: Stack) -> np.ndarray:
    return unit(np.cross(*stack[0].steps))


def positions_of(stack: Stack) -> np.ndarray:
    return np.array([frame.position for frame in stack])


def is_straight(stack: Stack) -> bool:
    """Whether the slices lie along one line. Under a gantry tilt, that is not their normal."""
    positions = positions_of(stack)
    heights = positions @ normal_of(stack)
    first, last = positions[heights.argmin()], positions[heights.argmax()]
    along = (heights - heights.min()) / max(np.ptp(heights), SAME_PLACE)
    return bool(np.abs(positions - first - np.outer(along, last - first)).max() <= 2 * ROUNDING)


def _grouped(frames: Iterable[DicomFrame], key: Callable[[DicomFrame], Hashable]) -> list[Stack]:
    groups = defaultdict(list)
    for frame in frames:
        groups[key(frame)].append(frame)
    return list(groups.values())


def _same_grid(frames: Iterable[DicomFrame]) -> list[Stack]:
    """Groups of one kind of image, with the same pixels in the same orientation."""

    def kind(frame: DicomFrame) -> Hashable:
        return frame.layout.modality, frame.layout.size, frame.is_placed, frame.reconstruction.is_projection

    groups = []
    for alike in _grouped(frames, kind):
        if not alike[0].is_placed:
            groups += _grouped(alike, lambda frame: frame.layout.number)
            continue
        steps = np.array([frame.steps for frame in alike])
        remaining = np.arange(len(alike))
        while remaining.size:
            first = steps[remaining[0]]
            matches = np.abs(steps[remaining] - first).max(axis=(1, 2)) <= SAME_GRID * np.abs(first).max()
            groups.append([alike[index] for index in remaining[matches]])
            remaining = remaining[~matches]
    return groups


def _split_and_join(frames: Stack) -> list[Stack]:
    """The stacks among slices that share a pixel grid."""

    def informative(label: Callable[[DicomFrame], Hashable]) -> Callable[[DicomFrame], Hashable]:
        """The label, or a constant if it changes with nearly every slice: then it cannot mark a stack."""
        return label if len(set(map(label, frames))) <= len(frames) / 2 + 1 else lambda frame: None

    number = informative(lambda frame: frame.layout.number)
    uid = informative(lambda frame: frame.layout.series_uid)
    thickness = informative(lambda frame: round(frame.thickness, 1))
    acquisition = informative(lambda frame: frame.acquisition)
    time = informative(lambda frame: frame.time)

    def reconstruction(frame: DicomFrame) -> Hashable:
        return number(frame), uid(frame), thickness(frame), frame.stack_id, frame.reconstruction

    # Each reconstruction is put together first, so that its rotations cannot be joined to another's.
    parts = []
    for alike in _grouped(frames, reconstruction):
        for line in _lines(alike):
            acquisitions = _grouped(line, lambda frame: (acquisition(frame), time(frame)))
            parts += [part for stack in _joined(acquisitions, number) for part in _passes(stack)]
    return _joined(parts, number)


def _joined(parts: list[Stack], number: Callable[[DicomFrame], Hashable]) -> list[Stack]:
    """In the order of scanning, adds each part to the latest stack of its series that it continues.

    `number` gives a slice's series number, which stands in where UIDs differ.
    """
    stacks: list[Stack] = []
    for part in sorted(parts, key=lambda part: (len(part) == 1, part[0].order)):
        uid = part[0].layout.series_uid
        same_uid = [stack for stack in stacks[::-1] if uid and stack[0].layout.series_uid == uid]
        same_number = [stack for stack in stacks[::-1] if number(stack[0]) == number(part[0])]
        fitting = (stack for stack in same_uid + same_number if not _repeats(stack, part) and is_straight(stack + part))
        # A series that shifts sideways partway stays whole, so that reading it refuses it.
        shifted = (stack for stack in same_uid if len(part) > 1 and not _heights_within(stack, part).size)
        if host := next(fitting, None) or next(shifted, None):
            host += part
        else:
            stacks.append(part)
    return stacks


def _lines(frames: Stack) -> list[Stack]:
    """Separates reconstructions that lie side by side, such as one for each ear."""
    if is_straight(frames):
        return [frames]

    def lines_along(direction: np.ndarray) -> list[Stack]:
        positions = positions_of(frames)
        sideways = positions - np.outer(positions @ direction, direction)
        line = np.full(len(frames), -1)
        while (line < 0).any():
            first = line.argmin()
            line[(line < 0) & (np.abs(sideways - sideways[first]).max(axis=1) <= 2 * ROUNDING)] = first
        return _grouped(frames, dict(zip(frames, line.tolist(), strict=True)).__getitem__)

    # A stack runs along its normal or, under a gantry tilt, along the table.
    lines = min(lines_along(normal_of(frames)), lines_along(np.array([0.0, 0.0, 1.0])), key=len)
    return lines if max(map(len, lines)) >= MIN_SIDE else [frames]


def _passes(frames: Stack) -> list[Stack]:
    """Separates passes that only the slices' order tells apart: their numbers or their positions start again."""
    height = dict(zip(frames, (positions_of(frames) @ normal_of(frames)).tolist(), strict=True))

    orders_differ = len({frame.order for frame in frames}) == len(frames)

    def number(frame: DicomFrame) -> tuple[float, ...]:
        """Without an instance number, the acquisition's number and time serve if each slice has its own."""
        return frame.order if orders_differ and not frame.instance else (frame.instance, frame.index)

    numbers = set(map(number, frames))
    if len(numbers) < MIN_SIDE:
        return [frames]
    if len(numbers) < len(frames):
        passes = defaultdict(list)
        for same_number in _grouped(frames, number):
            same_number.sort(key=lambda frame: (frame.order, frame.path.parent, height[frame]))
            for turn, frame in enumerate(same_number):
                passes[turn].append(frame)
        return list(passes.values())

    ordered = sorted(frames, key=number)
    sweeps = [[ordered[0]]]
    for before, frame in pairwise(ordered):
        if (height[frame] - height[before]) * (height[before] - height[sweeps[-1][0]]) < 0:
            sweeps.append([])
        sweeps[-1].append(frame)
    if len(sweeps) * MIN_SIDE > len(frames):  # the numbers are in no order
        return [frames]
    for sweep, following in pairwise(sweeps):
        # Where the table turns back, the outermost slice belongs to the pass whose spacing it continues.
        if len(sweep) > 2 and len(following) > 1:
            steps = np.diff([height[frame] for frame in (*sweep[-3:], *following[:2])])
            if abs(steps[2] - steps[3]) < abs(steps[1] - steps[0]):
                following.insert(0, sweep.pop())
    return sweeps


def _heights_within(stack: Stack, part: Stack) -> np.ndarray:
    """Along the normal and ascending, where those slices of `part` lie that are between the stack's ends."""
    known, new = (positions_of(frames) @ normal_of(stack) for frames in (stack, part))
    return np.sort(new[(new > known.min() - SAME_PLACE) & (new < known.max() + SAME_PLACE)])


def _repeats(stack: Stack, part: Stack) -> bool:
    """Whether `part` shows again what the stack shows. Filling its gaps is no repeat, nor is one slice at a seam."""
    if len(new := _heights_within(stack, part)) < 2:
        return False
    distances = np.abs(new[:, None] - positions_of(stack) @ normal_of(stack)).min(axis=1)
    thinnest = min(np.median([frame.thickness for frame in frames]) for frames in (stack, part))
    reach = _OVERLAP * (thinnest or np.median(np.diff(new)))
    return int(np.count_nonzero(distances < max(reach, SAME_PLACE))) > 1
