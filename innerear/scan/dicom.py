"""A stack of DICOM slices as a volume, each slice where its header places it."""

from collections import defaultdict
from itertools import groupby

import numpy as np

from ..core.errors import InputError
from ..core.geometry import affine_of, unit
from .blanks import PADDING, lost_planes, plane_at
from .grid import check_size, store_rescaled
from .pixels import read_pixels
from .stacks import ROUNDING, SAME_PLACE, Stack, is_straight, positions_of
from .volume import Slices, Volume


def read_stack(stack: Stack) -> Volume:
    """Uneven slices are interpolated onto an even grid. The volume's `slices` say where they really were."""
    if not all(frame.is_placed for frame in stack):
        raise InputError("The DICOM files do not say where their slices lie. Export the original CT series.")
    steps = np.median([frame.steps for frame in stack], axis=0)
    normal = unit(np.cross(*steps))
    stack = _one_per_place(stack, normal)
    layout = stack[0].layout
    check_size((*layout.size, len(stack)))
    if not is_straight(stack):
        raise InputError("The series' slices do not lie in one straight stack. Export each stack as its own series.")

    positions = positions_of(stack)
    places, count = _places_on_grid(positions @ normal)
    check_size((*layout.size, count))
    # A line through all positions averages out their rounding. Under a gantry tilt it is not along the normal.
    slice_step, origin = np.polyfit(places, positions, 1)
    heights = (origin + np.outer(places, slice_step)) @ normal
    thicknesses = np.array([frame.thickness for frame in stack])

    voxels = _read_voxels(stack)
    if not np.array_equal(places, np.arange(count)):
        # Interpolation would blend a blank slice into its neighbours, where it could no longer be seen.
        is_kept = ~lost_planes(voxels)
        is_kept[[0, -1]] = True
        rows = np.flatnonzero(is_kept)
        even = np.empty((count, *voxels.shape[1:]), voxels.dtype)
        for index in range(count):
            even[index] = plane_at(voxels, rows, places[rows], index)
        voxels, heights, thicknesses = even, heights[rows], thicknesses[rows]
    affine = affine_of(np.column_stack([*steps, slice_step]), origin).round(9)
    return Volume(
        voxels, affine, Slices(normal, heights, thicknesses), layout.number, stack[0].reconstruction.kernel or None
    )


def _one_per_place(stack: Stack, normal: np.ndarray) -> Stack:
    """In order along the normal. Of several slices in one place the earliest stays, so that passes are not mixed."""
    stack = sorted(stack, key=lambda frame: frame.position @ normal)
    places = np.cumsum(np.diff(positions_of(stack) @ normal, prepend=-np.inf) > SAME_PLACE)
    groups = groupby(zip(places, stack, strict=True), key=lambda pair: pair[0])
    return [min((frame for _, frame in group), key=lambda frame: frame.order) for _, group in groups]


def _places_on_grid(heights: np.ndarray) -> tuple[np.ndarray, int]:
    """Each slice's index on an even grid as fine as the closer slices, and the number of planes in that grid.

    The indices are whole numbers if that explains the heights to within their rounding.
    """

    def misfit(places: np.ndarray) -> float:
        """Half the width of the band around a line in which the heights lie."""
        return float(np.ptp(heights - np.polyval(np.polyfit(places, heights, 1), places)) / 2)

    gaps = np.diff(heights)
    close = np.percentile(gaps, 25, method="lower")
    step = gaps[np.abs(gaps - close) <= ROUNDING].mean()
    consecutive = np.arange(len(heights))
    with_gaps = np.cumsum([0, *np.round(gaps / step).clip(1)])
    places = consecutive if misfit(consecutive) <= ROUNDING / 2 else min(consecutive, with_gaps, key=misfit)
    if misfit(places) > ROUNDING:
        places = (heights - heights[0]) / np.ptp(heights) * round(np.ptp(heights) / step)
    return places, round(places[-1]) + 1


def _read_voxels(stack: Stack) -> np.ndarray:
    """One plane for each slice, rescaled. What the files declare as padding becomes the darkest value."""
    rows_by_file = defaultdict(list)
    for row, frame in enumerate(stack):
        rows_by_file[frame.path].append(row)
    rescales = _rescales(stack)
    voxels = np.empty((len(stack), *stack[0].layout.size[::-1]), dtype=np.int16)
    padded = {}  # by row, which pixels are padding, eight to a byte
    for rows in rows_by_file.values():
        pixels = read_pixels(stack[rows[0]], frame_count=max(stack[row].index for row in rows) + 1)
        for row in rows:
            slope, intercept = rescales[row].tolist()
            values = pixels.values(stack[row].index)
            if pixels.padding and max(end * slope + intercept for end in pixels.padding) > PADDING:
                is_padding = pixels.is_padding(stack[row].index)
                padded[row] = np.packbits(is_padding)
                # For now any value that does not widen the range will do.
                values = np.where(is_padding, values.flat[is_padding.argmin()] * (not is_padding.all()), values)
            voxels = store_rescaled(voxels, row, values, slope, intercept)
    darkest = min(PADDING, voxels.min().item()) if padded else PADDING
    for row, bits in padded.items():
        voxels[row][np.unpackbits(bits, count=voxels[row].size).view(bool).reshape(voxels[row].shape)] = darkest
    return voxels


def _rescales(stack: Stack) -> np.ndarray:
    """Each slice's slope and intercept. One that states none takes the others' usual value."""
    rescales = np.array([frame.rescale for frame in stack])
    for values, default in zip(rescales.T, (1, 0), strict=True):
        is_unstated = np.isnan(values)
        values[is_unstated] = default if is_unstated.all() else np.median(values[~is_unstated])
    return rescales
