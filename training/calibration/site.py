"""A site's own normal range and threshold, from its normal scans. They need no labels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from innerear import InputError, analyze
from innerear.anomaly.calibration import Calibration
from innerear.batch.case_names import name_cases
from innerear.batch.inputs import CohortScan, find_scans
from innerear.bundle.bundle import Bundle
from innerear.bundle.files import MANIFEST, SHIPPED_BUNDLE, kept_bundle, save_bundle
from innerear.catalogue.landmarks import SIDES, Side
from innerear.findings.corrected import corrected
from innerear.records.corrections import Corrections
from innerear.storage.corrected_result import with_saved_corrections
from innerear.storage.corrections import SavedCorrections, own_groups
from innerear.storage.result_folder import check_free
from innerear.storage.training_case import is_case

from ..bundles import load_starting_bundle, seen_by
from ..cases.labelled import case_folders, find_cases, patient_key
from ..settings.config import choose_recipe
from ..stages import CALIBRATION, stages_behind
from ..workers import with_progress
from .accuracy import accuracy_tasks, measure_accuracy
from .measuring import EarMeasurer
from .new_bundle import calibrated_on
from .normal_range import ENOUGH_EARS, ENOUGH_PEOPLE, NormalEar, calibrate


@dataclass(frozen=True)
class _NormalScan:
    scan: CohortScan
    patient: str
    sides: Sequence[Side]
    corrections: dict[Side, Corrections] = field(default_factory=dict)  # a training case's
    result: Path | None = None  # a batch's result folder, which may hold corrections


def calibrate_site(
    *,
    data: Path,
    out: Path,
    overwrite: bool,
    model: Path | None,
    config: Path | None,
    device: str,
    jobs: int,
    batch: Path | None = None,
) -> None:
    """The options are those of `innerear-train calibrate`."""
    model = model or SHIPPED_BUNDLE
    old = load_starting_bundle(model)
    recipe = choose_recipe("fine-tune", config, old)
    check_free(out, overwrite, [MANIFEST])
    scans = _without_training_patients(_normal_scans(data, out, batch), old)
    _check_enough(len({scan.patient for scan in scans}), sum(len(scan.sides) for scan in scans))

    answers = with_progress("normal scans", partial(_examine, model=model, device=device), scans, jobs)
    for remark in (remark for _, remarks in answers for remark in remarks):
        print(remark)
    ears = [ear for own, _ in answers for ear in own]
    _check_enough(len({ear.patient for ear in ears}), len(ears))

    normal = old.calibration.normal
    own = calibrate(ears, old, normal.settings, normal.slopes)
    own = replace(own, scans=[own.scan_of(ear.examination, ear.resolution) for ear in ears])
    new = calibrated_on(replace(old, site_calibration=own), ears)
    # The sensitivity to each malformation depends on the threshold, so it is measured again.
    simulated = with_progress("accuracy", EarMeasurer(model, device), accuracy_tasks(recipe.accuracy), jobs)
    accuracy = measure_accuracy(simulated, [], new)
    save_bundle(replace(new, name=out.resolve().name, accuracy=accuracy), out)

    print(f"Calibrated on {len(ears)} ears of {len({ear.patient for ear in ears})} people.")
    flagged = _flagged(old.calibration, ears)
    print(f"The old bundle's score flags {flagged} of them. The new threshold aims at 5% of new normal ears.")
    print("Scans of another resolution or noise than these keep the old normal range.")
    print(f"Written to {out}")


def _normal_scans(data: Path, out: Path, batch: Path | None) -> list[_NormalScan]:
    """Of training cases, only the ears marked normal."""
    if any(map(is_case, case_folders(data))):
        cases = find_cases(data).values()
        sides = ([side for side in SIDES if case.ear_labels[side] == "normal" and not case.test_only] for case in cases)
        return [
            _NormalScan(CohortScan(c.source, ()), c.key, own, {side: c.corrections(side) for side in own})
            for c, own in zip(cases, sides, strict=True)
            if own
        ]
    if not data.exists():
        raise InputError(f"{data} does not exist. Check the path.")
    scans = find_scans([data], (batch or out).absolute())
    results = {scan.key: batch / case for case, scan in name_cases(scans, batch, False).items()} if batch else {}
    return [
        _NormalScan(
            scan,
            patient_key(scan.study or str(scan.path)),
            [scan.side] if scan.side else SIDES,
            result=results.get(scan.key),
        )
        for scan in scans
    ]


def _without_training_patients(scans: list[_NormalScan], bundle: Bundle) -> list[_NormalScan]:
    """Ears that the models learned from look more normal to them than a new patient's will."""
    seen = seen_by(bundle, *stages_behind(CALIBRATION))
    for scan in scans:
        if scan.patient in seen:
            print(f"{scan.scan.path}: Left out. The models learned from this patient.")
    return [scan for scan in scans if scan.patient not in seen]


def _check_enough(people: int, ears: int) -> None:
    if people < ENOUGH_PEOPLE or ears < ENOUGH_EARS:
        raise InputError(
            f"Too few normal scans: {ears} usable ears of {people} people. A normal range needs {ENOUGH_EARS} ears "
            f"of {ENOUGH_PEOPLE} people or more. Add scans, or go on using the present bundle."
        )


def _examine(normal: _NormalScan, model: Path, device: str) -> tuple[list[NormalEar], list[str]]:
    """The usable ears, and why the others are not."""
    scan, bundle = normal.scan, kept_bundle(model, device)
    try:
        folder = normal.result if normal.result and own_groups(normal.result) else None
        head = SavedCorrections.of_folder(folder).head if folder else None
        result = analyze(
            scan.source, series=scan.series, landmarks=scan.landmarks, corrections=head, model=bundle, progress=None
        )
        result = with_saved_corrections(result, folder, own_groups(folder)) if folder else result
    except InputError as error:
        return [], [f"{scan.path}: Left out. {error}"]
    ears, remarks = [], []
    for side in normal.sides:
        ear = corrected(result.ears[side], own) if (own := normal.corrections.get(side)) else result.ears[side]
        # One malformed ear among the normal ones would raise the threshold above all like it.
        if findings := ear.decisive_findings:
            remarks.append(f"{scan.path}, {side} ear: Left out. It does not look normal: {'; '.join(findings)}.")
        elif ear.examination and ear.resolution:
            ears.append(NormalEar(ear.examination, ear.resolution, normal.patient))
        elif result.head or ear.head_landmarks or not any(result.head_landmarks.values()):
            remarks.append(f"{scan.path}, {side} ear: Left out. {ear.reason}")
    return ears, remarks


def _flagged(calibration: Calibration, ears: Sequence[NormalEar]) -> int:
    return sum(calibration.score(ear.examination, ear.resolution)[0] > calibration.threshold for ear in ears)
