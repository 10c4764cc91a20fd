"""Analyses the labelled cases. The predictions are cached, so that a resumed run need not repeat them."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path

import numpy as np

from innerear import InputError, analyze
from innerear.bundle.files import kept_bundle
from innerear.core.atomic import atomic_write
from innerear.core.codec import decode, encode
from innerear.core.digests import digest
from innerear.scan.volume import Volume

from ..cases.labelled import LabelledCase
from ..cases.predictions import Prediction
from ..workers import with_progress
from .overlap import dice


def predict(
    title: str, cases: Sequence[LabelledCase], model: Path, work: Path, device: str, jobs: int
) -> list[Prediction]:
    """One prediction for each case.

    Args:
        title: Of the progress bar.
        cases: The cases to analyse.
        model: The bundle's folder.
        work: The work folder, which holds the cache.
        device: auto, cpu or cuda.
        jobs: How many processes.
    """
    checksum = kept_bundle(model, "cpu").checksum
    layout = [field.name for field in fields(Prediction)]  # a cache with other fields is not read
    files = [work / "predictions" / f"{digest(case.version, checksum, layout)}.json" for case in cases]
    tasks = [(case, file) for case, file in zip(cases, files, strict=True) if not file.exists()]
    with_progress(title, partial(_store, model=model, device=device), tasks, jobs)
    return [decode(Prediction, json.loads(file.read_bytes())) for file in files]


def _store(task: tuple[LabelledCase, Path], model: Path, device: str) -> None:
    case, file = task
    try:
        prediction = _predict(case, model, device)
    except InputError as error:
        prediction = Prediction(refusal=str(error))
    with atomic_write(file.parent, [file.name]) as draft:
        (draft / file.name).write_text(json.dumps(encode(prediction)), encoding="utf-8")


def _predict(case: LabelledCase, model: Path, device: str) -> Prediction:
    scan = case.load().scan
    side = None if case.has_head else next(iter(case.located_ears), None)
    result = analyze(scan, side=side, model=kept_bundle(model, device), progress=None)
    ears = result.ears.items()
    return Prediction(
        points={"head": result.head_landmarks, **{side: ear.landmarks for side, ear in ears}, **result.landmark_sets},
        verdicts={side: ear.verdict for side, ear in ears},
        findings={side: ear.decisive_findings for side, ear in ears},
        dice={
            side: dice(Volume.from_image(ear.images["labyrinth.seg"]), outline)
            for side, ear in ears
            if (outline := case.labyrinth(side)) and "labyrinth.seg" in ear.images
        },
        voxel_digest=hashlib.sha256(np.ascontiguousarray(scan.voxels).data).hexdigest(),
        shape=scan.voxels.shape,
        affine=scan.affine.tolist(),
    )
