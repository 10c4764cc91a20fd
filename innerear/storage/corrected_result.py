"""A stored result together with the corrections that lie beside it."""

import json
import logging
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..anatomy.label_images import labels_of
from ..catalogue.landmarks import Side
from ..catalogue.measurements import QUANTITIES
from ..core.atomic import atomic_write
from ..core.codec import decode
from ..core.digests import file_digest
from ..core.errors import InputError, explain_out_of_memory
from ..core.tables import read_text
from ..findings.corrected import corrected
from ..records.corrections import OUTLINES, Corrections
from ..records.result import Ear, Result
from ..records.review import as_predicted, corrections
from ..scan.images import load_image, write_image
from .corrections import CORRECTED, own_groups, read_review, writing_to
from .result_folder import SUMMARY, read_result

FORMAT = 2
EDIT_KINDS = ("calipers", *OUTLINES)  # an ear's files of corrections, beside those of its landmarks


@dataclass(frozen=True)
class EarEdits:
    corrections: Corrections = field(default_factory=Corrections)
    images: dict[str, sitk.Image] = field(default_factory=dict)  # the corrected outlines, named as an ear's images

    def applied_to(self, ear: Ear) -> Ear:
        ear = replace(ear, images=ear.images | self.images)
        return ear if self.corrections == (ear.corrections or Corrections()) else corrected(ear, self.corrections)


@explain_out_of_memory()
def load_result(folder: str | os.PathLike[str], images: bool = True) -> Result:
    """Reads a result of any format up to this release's. It follows the corrections that are saved in its folder.

    Args:
        folder: A result folder, or its `result.json`.
        images: False leaves each ear's `images` empty, which is much quicker.
    """
    folder = Path(folder).parent if Path(folder).name == SUMMARY else Path(folder)
    result, groups = read_result(folder, images), own_groups(folder)
    if not images and not is_behind(result, folder):
        return result
    result = with_saved_corrections(result if images else read_result(folder), folder, groups)
    return result if images else replace(result, ears={s: replace(e, images={}) for s, e in result.ears.items()})


def is_behind(result: Result, folder: Path) -> bool:
    """Whether the folder's corrections have changed since its result was written."""
    groups = own_groups(folder)
    return any(
        _saved(folder, side, ear, groups).corrections != (ear.corrections or Corrections())
        for side, ear in result.ears.items()
    )


def with_saved_corrections(result: Result, folder: Path, groups: Collection[str]) -> Result:
    """`result` has its images, and `groups` are the keys of CORRECTED whose files are of its scan."""
    return replace(result, ears={s: _saved(folder, s, ear, groups).applied_to(ear) for s, ear in result.ears.items()})


def _saved(folder: Path, side: Side, ear: Ear, groups: Collection[str]) -> EarEdits:
    """A file that cannot be read is kept, and a warning says that it is not used."""
    edits, kinds = EarEdits(), [group for group in sorted(groups) if group.startswith(side)] if ear.measurements else []
    for group in kinds:
        file, kind = folder / CORRECTED[group], group.removeprefix(side).strip()
        try:
            if kind in OUTLINES:
                edits.images[f"{kind}.corrected.seg"] = _read_outline(file)
                edits.corrections.outlines[kind] = str(file_digest(file))
            elif kind:
                own = read_calipers_and_findings(file)
                edits.corrections.calipers.update(own.calipers)
                edits.corrections.dismissed.extend(own.dismissed)
            else:
                review = read_review(file, side, as_predicted((ear.automatic or ear).landmarks, side))
                edits.corrections.landmarks.update(corrections(review))
        except InputError as error:
            logging.getLogger("innerear").warning("%s is kept but not used. %s", file, error)
    return edits


def _read_outline(file: Path) -> sitk.Image:
    try:
        labels_of(image := load_image(file))
    except RuntimeError as error:
        raise InputError("It cannot be read. Save it again as a .seg.nrrd file.") from error
    return image


def read_calipers_and_findings(file: Path) -> Corrections:
    try:
        stored = decode(Corrections, json.loads(read_text(file)))
        for name, ends in stored.calipers.items():
            if np.shape(ends) != (2, 3) or not np.isfinite(ends).all():
                raise ValueError(f"{name} needs two points of three numbers")
            if name in QUANTITIES and QUANTITIES[name].unit != "mm":
                raise ValueError(f"{name} is not a length")
    except ValueError as error:
        raise InputError(f"{file.name} cannot be read: {error}. Mend it, or delete it.") from error
    return Corrections(stored.calipers, stored.dismissed)


def calipers_and_findings(own: Corrections) -> dict[str, object]:
    """What `read_calipers_and_findings` reads."""
    return {"format": FORMAT, "calipers": own.calipers, "dismissed": own.dismissed}


def write_edits(folder: Path, edits: Mapping[Side, EarEdits]) -> list[Path]:
    """Saves these ears' calipers, dismissed findings and outlines in place of earlier ones, and returns the files."""
    names = [CORRECTED[f"{side} {kind}"] for side in edits for kind in EDIT_KINDS]
    with writing_to(folder), atomic_write(folder, names) as draft:
        for side, own in edits.items():
            (draft / side).mkdir()
            if own.corrections.calipers or own.corrections.dismissed:
                text = json.dumps(calipers_and_findings(own.corrections), indent=1) + "\n"
                (draft / CORRECTED[f"{side} calipers"]).write_text(text, encoding="utf-8")
            for name, image in own.images.items():
                write_image(draft / side / f"{name}.nrrd", image)
    return [folder / name for name in names if (folder / name).exists()]
