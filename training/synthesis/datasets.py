"""Makes the head or ear that a request names, for training, validation or calibration."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np

from innerear.agents.head import HEAD_REACH
from innerear.bundle import accuracy
from innerear.catalogue.landmarks import EAR, HEAD, SIDES, Side
from innerear.catalogue.malformations import MALFORMATIONS, Malformation
from innerear.catalogue.structures import LABYRINTH, Structure, Structures
from innerear.core.geometry import affine_of, present, transform
from innerear.roi.boxes import ear_frame
from innerear.roi.pose import head_pose
from innerear.scan.volume import Volume
from innerear.simulate import PROTOCOLS, Protocol
from innerear.simulate.anatomy import Anatomy
from innerear.simulate.cases import Case, ear_field, labyrinth_centre, posed_head, scan_case
from innerear.simulate.malformations import draw_plan
from innerear.simulate.scanner import Scanner, draw_scanner

from ..cases.labelled import LabelledCase
from ..settings.recipe import ScanSet
from .alterations import draw_rescanner, draw_warp, fill_air_with_fluid, rescan, shrunken, unwarp
from .carving import CARVINGS, TRAINING_WAYS, carved
from .crops import Crop, set_into, simulated_host
from .grafts import with_artificial_aplasia, with_graft
from .requests import ScanRequest

THICKNESSES = (0.6, 1.0, 1.5)  # mm; the bands in which a new bundle's accuracy is measured
LABEL_SPACING = 0.2  # mm
EAR_PROTOCOL_PROBABILITIES = (0.08, 0.12, 0.3, 0.22, 0.28)  # in the order of PROTOCOLS
SET_B_REACH = 30.0  # mm from the labyrinth's centre
CROP_PROTOCOL_PROBABILITIES = (0.25, 0.1, 0.3, 0.15, 0.2)  # crops are the only real ears in fine voxels
CROP_FIELD, CROP_BLUR, FINEST_CROP = 36.0, 0.22, 0.2  # mm
FINEST_EAR = 0.26  # mm; the models average finer scans down to about this


@dataclass(frozen=True)
class EarCase:
    scan: Volume
    frame: np.ndarray  # from the true head landmarks
    landmarks: np.ndarray
    labelled: np.ndarray | None = None  # mask of the landmarks to train on; None for all that are defined
    patient: str | None = None  # their key; None if simulated
    structures: Volume | None = None  # the true label map
    malformation: Malformation | None = None
    host: str | None = None  # the key of the patient into whose head a crop was set
    scanned: Volume | None = None  # 1 where the scan shows this ear itself, and no seam or host; None for everywhere
    one_label: bool = False  # the outline's border between cochlea and vestibule is only a guess
    outlined: Structures | None = None  # the structures that the label map knows of; None for all
    anatomy: Anatomy | None = None  # the simulated person


def head_case(request: ScanRequest) -> Case:
    """A whole head, a slab or one ear's field. Many are malformed, since the head agents must find those too."""
    rng = request.rng(3)
    malformations = {side: any_malformation(rng) for side in SIDES if rng.random() < 0.35}
    if not request.source:
        head = posed_head(request.seed, malformations)
        field, small = _head_field(rng, head.points(HEAD), SIDES)
        protocols: tuple[Protocol, ...] = PROTOCOLS if small else ("thin_head", "routine_head", "routine_head")
        return scan_case(
            head, _scanner(rng, protocols[rng.integers(len(protocols))], 0.45 if small else 0.6), field, rng
        )

    source, case = request.source, request.source.load()
    if not request.altered:
        return replace(case, scan=case.scan.crop(case.head[present(case.head)], HEAD_REACH))
    for side, malformation in malformations.items():
        if side in source.normal_ears and (labyrinth := source.labyrinth(side)):
            frame = ear_frame(source.approximate_head, head_pose(source.approximate_head), side)
            scan = with_graft(case.scan, labyrinth, frame, draw_plan(rng, malformation), request.seed)
            case = replace(
                case, scan=scan if rng.random() < 0.8 else with_artificial_aplasia(case.scan, labyrinth, rng)
            )
    labyrinths = np.array([labyrinth_centre(source.approximate_head, side) for side in source.located_ears])
    warp = draw_warp(rng, labyrinths.mean(axis=0), ripples={130: 2.0, 40: 0.55})
    if rng.random() < 0.25:
        warp = shrunken(warp, labyrinths, rng.uniform(0.68, 0.95))
    warped_head = unwarp(warp, source.approximate_head)
    field, _ = _head_field(rng, warped_head, tuple(source.located_ears))
    case = rescan(case, warp, draw_rescanner(rng, case.scan, 0.6), field, rng)
    for side in source.located_ears:
        fill_air_with_fluid(case.scan, warped_head, side, rng)
    return case


def normal_ear(request: ScanRequest) -> EarCase:
    """A normal ear: simulated, or a warped and rescanned copy of a labelled one."""
    rng, side = request.rng(4), request.side
    if not request.source:
        head = posed_head(request.seed)
        field = _set_b_field(head.points(HEAD), side, rng)
        case = scan_case(head, ear_scanner(rng), field, rng)
        return EarCase(case.scan, ear_frame(case.head, head_pose(case.head), side), case.ears[side])
    if not request.source.has_head:
        return _crop_in_head(request, request.source, rng)
    case = request.source.load()
    if request.altered:
        warp = draw_warp(rng, labyrinth_centre(case.head, side), ripples={60: 0.5, 22: 0.17})
        case = rescan(case, warp, draw_rescanner(rng, case.scan, 0.35), _set_b_field(case.head, side, rng), rng)
        fill_air_with_fluid(case.scan, case.head, side, rng)
    scan = case.scan if request.altered else case.scan.crop(labyrinth_centre(case.head, side), SET_B_REACH)
    frame, labelled = ear_frame(case.head, head_pose(case.head), side), present(request.source.ears[side])
    return EarCase(scan, frame, case.ears[side], labelled, request.source.key)


def _crop_in_head(
    request: ScanRequest, source: LabelledCase, rng: np.random.Generator, is_for_outlines: bool = False
) -> EarCase:
    """To train outlines, some get a malformation, and some stay alone with their air, as a researcher's crop is."""
    side, crop, is_alone = request.side, Crop.of(source, request.side), is_for_outlines and rng.random() < 0.35
    crop = crop if is_alone else crop.with_fluid(middle_ear=rng.random() < 0.15)
    malformation = None
    if is_for_outlines and not is_alone and side in source.labelled_normal_ears and rng.random() < 0.45:
        malformation = str(rng.choice([*[*CARVINGS][1:], "hypoplasia", "common_cavity"]))
        crop = carved(crop, malformation, str(rng.choice(TRAINING_WAYS)), rng)
    crop = crop.strained(rng) if request.altered else crop
    scanner = crop_scanner(rng)
    host = request.host.load() if request.host else simulated_host(request.seed, side, CROP_FIELD)
    case, frame = set_into(crop, host, scanner, CROP_FIELD, rng)
    return EarCase(
        crop.scan if is_alone else case.scan,
        frame,
        crop.landmarks,
        present(source.ears[side]),
        source.key,
        crop.outline,
        host=request.host.key if request.host else None,
        scanned=crop.scanned,
        one_label=source.one_label and malformation != "common_cavity",
        outlined=LABYRINTH,
    )


def any_ear(request: ScanRequest) -> EarCase:
    """A simulated ear, more often malformed than not, with its true label map."""
    rng = request.rng(5)
    return _outlined_ear(request, any_malformation(rng) if rng.random() < 0.6 else None, ear_scanner, rng)


def any_or_filled_ear(request: ScanRequest) -> EarCase:
    """Like `any_ear`, but a third have the cochlea filled with mottled bone: the paper's artificial aplasia.

    A labelled ear has its own outline. It stays as it is, unless it is a crop: most of those are set into heads.
    """
    if request.source and not request.source.has_head:
        return _crop_in_head(request, request.source, request.rng(7), is_for_outlines=True)
    if request.source:
        return replace(
            normal_ear(replace(request, altered=False)),
            structures=request.source.labyrinth(request.side),
            one_label=request.source.one_label,
            outlined=LABYRINTH,
        )
    rng = request.rng(7)
    if rng.random() > 1 / 3:
        return any_ear(request)
    ear = _outlined_ear(request, None, ear_scanner, rng)
    assert ear.structures is not None
    labels = ear.structures.voxels
    scan = with_artificial_aplasia(ear.scan, ear.structures.crop(ear.frame[:3, 3], 7), rng)
    labels[np.isin(labels, (Structure.COCHLEA, Structure.NERVE_CANAL))] = Structure.NONE
    return replace(ear, scan=scan)


def ear_of_thickness(request: ScanRequest, *, malformation: Malformation | None, band: int) -> EarCase:
    """Like `any_ear`, with a given class and resolution.

    Args:
        request: The seed and side.
        malformation: None for a normal ear.
        band: The index into THICKNESSES of the scan's resolution.
    """

    def scanner(rng: np.random.Generator) -> Scanner:
        return next(
            each for each in map(ear_scanner, repeat(rng)) if accuracy.band(each.spacing.max(), THICKNESSES) == band
        )

    # Normal ears get a field that holds the vessels too, for the errors of the surgeon's measurements.
    return _outlined_ear(request, malformation, scanner, request.rng(5), surroundings=0 if malformation else 11)


def _outlined_ear(
    request: ScanRequest,
    malformation: Malformation | None,
    scanner: Callable[[np.random.Generator], Scanner],
    rng: np.random.Generator,
    surroundings: float = 0,
) -> EarCase:
    head, side = posed_head(request.seed, {request.side: malformation} if malformation else {}), request.side
    field = ear_field(head.points(HEAD), side, 31, rng)
    case = scan_case(head, scanner(rng), field + [[-surroundings], [surroundings]], rng)
    labels = head.label(field[0], np.full(3, LABEL_SPACING), np.ceil(np.ptp(field, axis=0) / LABEL_SPACING).astype(int))
    structures = Volume(labels, affine_of(np.eye(3) * LABEL_SPACING, field[0]))
    frame = ear_frame(case.head, head_pose(case.head), side)
    return EarCase(case.scan, frame, case.ears[side], structures=structures, malformation=malformation, anatomy=head)


def normal_shapes(scans: ScanSet, cases: Sequence[LabelledCase]) -> np.ndarray:
    """The landmarks of normal ears, each in its ear's frame: (ears, landmarks, 3).

    Args:
        scans: Up to 100 of its simulated people are used.
        cases: Their normal ears are added.
    """
    heads = (posed_head(seed) for seed in scans.seeds[:100])
    ears = [(h.points(HEAD), side, h.points(f"{side}_{name}" for name in EAR)) for h in heads for side in SIDES]
    ears += [
        (case.approximate_head, side, case.ears[side]) for case in cases if case.has_head for side in case.normal_ears
    ]
    return np.array([transform(np.linalg.inv(ear_frame(head, head_pose(head), side)), ear) for head, side, ear in ears])


def any_malformation(rng: np.random.Generator) -> Malformation:
    """The first four classes are the most severe and hardest to locate, so they come twice as often."""
    return (*MALFORMATIONS, *MALFORMATIONS[:4])[rng.integers(len(MALFORMATIONS) + 4)]


def _scanner(rng: np.random.Generator, protocol: Protocol, finest: float) -> Scanner:
    """Cone-beam grey values get the error in gain and offset that remains after conversion to HU."""
    scanner = draw_scanner(rng, protocol, finest)
    return replace(scanner, gain=rng.uniform(0.88, 1.1), offset=rng.uniform(0, 80)) if scanner.shading else scanner


def crop_scanner(rng: np.random.Generator) -> Scanner:
    """What is added to a crop, which has a sharp kernel's blur and noise already."""
    scanner = _scanner(rng, PROTOCOLS[rng.choice(len(PROTOCOLS), p=CROP_PROTOCOL_PROBABILITIES)], FINEST_CROP)
    blur = np.sqrt(max(scanner.blur**2 - CROP_BLUR**2, 0))
    return replace(scanner, blur=blur, noise=scanner.noise * rng.random(), round_field=False)


def ear_scanner(rng: np.random.Generator, finest: float = FINEST_EAR) -> Scanner:
    return _scanner(rng, PROTOCOLS[rng.choice(len(PROTOCOLS), p=EAR_PROTOCOL_PROBABILITIES)], finest)


def _head_field(rng: np.random.Generator, head: np.ndarray, sides: tuple[Side, ...]) -> tuple[np.ndarray, bool]:
    """The field's corners, and whether it is one ear's."""
    kind = rng.random()
    if kind < 0.27 or len(sides) == 1:
        return ear_field(head, sides[rng.integers(len(sides))], 30 + 70 * rng.random() ** 1.5, rng), True
    right, left = (labyrinth_centre(head, side) for side in SIDES)
    size = np.clip(np.linalg.norm(left - right) / 70, 0.6, 1.1)
    bottom = rng.uniform(-45, -14) if rng.random() < 0.5 else rng.uniform(-115, -45) * size
    top = rng.uniform(25, 100) if rng.random() < 0.3 else 130 * size
    field = np.array([(-95 * size, -132 * size, bottom), (95 * size, 108 * size, top)])
    if kind < 0.47:  # a slab, in a field of view that may leave out the face
        field[:, 2] = -rng.uniform(11, 35), rng.uniform(12, 30)
        field[:, 1] *= rng.uniform(0.3, 1)
    elif kind < 0.53:
        field[0, 1] *= rng.uniform(0.5, 0.8)
    return (right + left) / 2 + field, False


def _set_b_field(head: np.ndarray, side: Side, rng: np.random.Generator) -> np.ndarray:
    """Most fields hold all of set B. Some end just beyond the labyrinth, as a slab or a small field may."""
    if rng.random() < 0.12:
        return ear_field(head, side, rng.uniform(30, 40), rng)
    field = (-4 if side == "right" else 4, 3, -3) + np.outer([-1, 1], [24.0, 24.0, 19.0])
    field[:, 2] = np.where(rng.random(2) < 0.1, (rng.uniform(-16, -10), rng.uniform(10, 14)), field[:, 2])
    return labyrinth_centre(head, side) + field
