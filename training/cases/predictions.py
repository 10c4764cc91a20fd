"""What a bundle makes of the labelled cases. It is kept in the work folder, so that a resumed run need not wait."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from innerear import InputError, analyze
from innerear.catalogue.landmarks import NamedPoints, Side
from innerear.core.atomic import atomic_write
from innerear.core.digests import digest
from innerear.scan.volume import Volume

from ..bundles import loaded_bundle
from ..evaluation.overlap import dice
from ..workers import with_progress
from .labelled import Labelled


@dataclass(frozen=True)
class Prediction:
    refusal: str | None = None
    points: dict[str, NamedPoints] = field(default_factory=dict)  # by group, like the case's own
    verdicts: dict[Side, str | None] = field(default_factory=dict)
    findings: dict[Side, list[str]] = field(default_factory=dict)  # the decisive ones
    dice: dict[Side, float] = field(default_factory=dict)
    # Of the scan itself.
    voxels: str = ""  # a digest
    shape: Sequence[int] = ()
    affine: Sequence[Sequence[float]] = ()

    @property
    def field_of_view(self) -> Volume:
        return Volume(np.broadcast_to(0, self.shape), np.array(self.affine))


def predict(title: str, cases: Sequence[Labelled], model: Path, work: Path, device: str, jobs: int) -> list[Prediction]:
    checksum = loaded_bundle(model, "cpu").checksum
    files = [work / "predictions" / f"{digest(case.version, checksum)}.json" for case in cases]
    tasks = [(case, file) for case, file in zip(cases, files, strict=True) if not file.exists()]
    with_progress(title, partial(_store, model=model, device=device), tasks, jobs)
    return [Prediction(**json.loads(file.read_bytes())) for file in files]


def _store(task: tuple[Labelled, Path], model: Path, device: str) -> None:
    case, file = task
    try:
        prediction = _predict(case, model, device)
    except InputError as error:
        prediction = Prediction(refusal=str(error))
    with atomic_write(file.parent, [file.name]) as draft:
        (draft / file.name).write_text(json.dumps(asdict(prediction)), encoding="utf-8")


def _predict(case: Labelled, model: Path, device: str) -> Prediction:
    scan = case.load().scan
    result = analyze(scan, model=loaded_bundle(model, device), progress=None)
    ears = result.ears.items()
    return Prediction(
        points={"head": result.head_landmarks, **{side: ear.landmarks for side, ear in ears}, **result.landmark_sets},
        verdicts={side: ear.verdict for side, ear in ears},
        findings={side: ear.decisive_findings for side, ear in ears},
        dice={
            side: dice(Volume.from_image(ear.images["labyrinth.seg"]), outline)
            for side, ear in ears
            if (outline := case.labyrinth(side)) and ear.status == "scored"
        },
        voxels=hashlib.sha256(np.ascontiguousarray(scan.voxels).data).hexdigest(),
        shape=scan.voxels.shape,
        affine=scan.affine.tolist(),
    )
