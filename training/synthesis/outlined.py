"""Ears for the segmenters of the cochlea's inside, the middle ear and the surroundings. Each scan fits its block."""

import numpy as np

from innerear.catalogue.landmarks import HEAD
from innerear.catalogue.malformations import Malformation
from innerear.catalogue.structures import Structure
from innerear.core.geometry import affine_of
from innerear.networks.segmenter import SegmenterSpec
from innerear.roi.boxes import ear_frame
from innerear.roi.pose import head_pose
from innerear.scan.volume import Volume
from innerear.simulate.cases import posed_head, scan_case

from .carving import CARVINGS, TRAINING_WAYS, carved
from .crops import Crop, set_into, simulated_host
from .datasets import FINEST_EAR, EarCase, any_malformation, crop_scanner, ear_scanner
from .requests import ScanRequest

MARGIN = 1.5  # mm around the block, for its jitter
CROP_FIELD = 24.0  # mm
# Where the cochlea's inside is abnormal. The hardest to tell from normal comes twice as often.
COCHLEAR = ("incomplete_partition_1", *["incomplete_partition_2"] * 2, "hypoplasia_2", *["ossified_cochlea"] * 2)


def ear_with_anatomy(request: ScanRequest, spec: SegmenterSpec) -> EarCase:
    """A labelled ear as it is, or a simulated one. Some fields end below the labyrinth, as a slab does."""
    if not request.source:
        rng = request.rng(8)
        return _simulated(request, any_malformation(rng) if rng.random() < 0.35 else None, spec, rng, may_be_cut=True)
    case, labels = request.source.load(), request.source.anatomy(request.side)
    frame = ear_frame(case.head, head_pose(case.head), request.side)
    outlined = tuple(each for each in Structure if each in labels.voxels)
    scan = case.scan.crop(spec.block.corners(frame), 2 * MARGIN)
    return EarCase(scan, frame, case.ears[request.side], None, request.source.key, labels, outlined=outlined)


def any_cochlea(request: ScanRequest, spec: SegmenterSpec) -> EarCase:
    """A simulated ear; or a labelled normal one, into which a malformation is more often carved than not."""
    rng, side = request.rng(9), request.side
    if not (source := request.source):
        chance = rng.random()
        name = str(rng.choice(COCHLEAR)) if chance < 0.45 else any_malformation(rng) if chance < 0.65 else None
        return _simulated(request, name, spec, rng)
    is_alone = not source.has_head and rng.random() < 0.15
    crop = Crop.of(source, side)
    if not is_alone or rng.random() < 0.5:  # a researcher's crop may hold air
        name = str(rng.choice([*CARVINGS, "normal", "normal", "incomplete_partition_2", "ossified_cochlea"]))
        crop = carved(crop.with_fluid(middle_ear=rng.random() < 0.15), name, str(rng.choice(TRAINING_WAYS)), rng)
    crop = crop.strained(rng)
    case, frame = set_into(crop, simulated_host(request.seed, side, CROP_FIELD), crop_scanner(rng), CROP_FIELD, rng)
    scan = (crop.scan if is_alone else case.scan).crop(spec.block.corners(frame), MARGIN)
    return EarCase(
        scan, frame, crop.landmarks, None, source.key, crop.outline, scanned=crop.scanned, one_label=source.one_label
    )


def _simulated(
    request: ScanRequest,
    malformation: Malformation | None,
    spec: SegmenterSpec,
    rng: np.random.Generator,
    may_be_cut: bool = False,
) -> EarCase:
    head, side = posed_head(request.seed, {request.side: malformation} if malformation else {}), request.side
    frame = ear_frame(points := head.points(HEAD), head_pose(points), side)
    corners = spec.block.corners(frame)
    field = np.array([corners.min(axis=0) - MARGIN, corners.max(axis=0) + MARGIN])
    if may_be_cut and rng.random() < 0.2:
        near = frame[:3, 3] + rng.uniform(10, 25, (2, 3)) * [[-1], [1]] + (0, 5, 0)
        field = np.where(rng.random((2, 3)) < 0.5, near.clip(*field), field)
    spacing = spec.block.spacing
    case = scan_case(head, ear_scanner(rng, max(FINEST_EAR, 0.65 * spacing)), field, rng)
    step = np.full(3, 0.6 * spacing)
    labels = head.label(field[0], step, np.ceil(np.ptp(field, axis=0) / step).astype(int), spec.structures[1:])
    structures = Volume(labels, affine_of(np.diag(step), field[0]))
    return EarCase(case.scan, frame, case.ears[side], structures=structures, malformation=malformation)
