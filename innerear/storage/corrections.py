"""The files of a person's corrections, beside a result. This reads and writes those of landmarks.

They belong to the scan of that result. When another scan's result takes its place they stay, and
`corrected_scans.json` then records whose they are.
"""

import json
import logging
import math
import statistics
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ..catalogue.landmarks import SIDES, NamedPoints, to_named
from ..core.atomic import atomic_write
from ..core.codec import decode, encode
from ..core.digests import file_digest
from ..core.errors import InputError
from ..records.corrections import OUTLINES
from ..records.review import GROUPS, Mark, Review, corrections, from_plain, positions
from .markups import read_points, write_points
from .result_folder import read_result, read_summary, result_place
from .scan_identity import ScanIdentity
from .stamps import read_stamp

# By group. Those of landmarks are named as in GROUPS.
CORRECTED: dict[str, str] = {
    "head": "head.corrected.mrk.json",
    **{str(side): f"{side}/landmarks.corrected.mrk.json" for side in SIDES},
    **{f"{side} calipers": f"{side}/corrections.json" for side in SIDES},
    **{f"{side} {name}": f"{side}/{name}.corrected.seg.nrrd" for side in SIDES for name in OUTLINES},
}
OWNERS = "corrected_scans.json"  # {the digest of a file of corrections: that of its scan}
# In place of a scan's digest: for files that no result lay beside, and for those of a result of format 1.
_UNKNOWN_SCAN, _ANOTHER_SCAN = "unknown", "another"
SAME_HEAD = 2.0  # mm; two searches of one scan end closer together than this


def states_file(corrected: Path) -> Path:
    """A markups file cannot say which of its points were confirmed, so this file lies beside it."""
    return corrected.with_name(corrected.name.replace(".mrk.", ".states."))


def read_corrections(folder: Path, group: str, uncorrected: Review | None = None) -> Review | None:
    """The saved review of one group of landmarks; None if there is none for the scan of the folder's result.

    Args:
        folder: A result folder.
        group: "head", "right" or "left".
        uncorrected: The result's own landmarks. Where the states file is missing, the points that differ from
            these count as moved; without them, every point does.
    """
    file = folder / CORRECTED[group]
    if not file.exists():
        return None
    if group not in own_groups(folder):
        logging.getLogger("innerear").warning(not_applied(file))
        return None
    return read_review(file, group, uncorrected)


def own_groups(folder: Path) -> list[str]:
    """The groups whose corrections are of the scan of the folder's result."""
    if not (scans := _corrected_scans(folder, images=False)):
        return []
    own = _UNKNOWN_SCAN, _result_scan(folder, images=False).digest
    return [group for group, scan in scans.items() if scan.digest in own]


def read_review(file: Path, group: str, uncorrected: Review | None = None) -> Review:
    review = uncorrected or dict.fromkeys(GROUPS[group], Mark())
    if (states := states_file(file)).exists():
        try:
            review = from_plain(json.loads(states.read_bytes()), group)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {states}. Restore it, or delete it to keep only the positions.") from error
    # The markups file has the last word, since it can be edited on its own.
    points = to_named(GROUPS[group], read_points(file, GROUPS[group]))
    return {name: mark.placed(points[name]) for name, mark in review.items()}


def write_corrections(folder: Path, reviews: Mapping[str, Review]) -> list[Path]:
    """Saves all the given groups or none, and returns their markups files. Other groups' files stay.

    Args:
        folder: A result folder.
        reviews: By group: "head", "right" or "left".
    """
    files = {group: Path(CORRECTED[group]) for group in reviews}
    names = [str(each) for file in files.values() for each in (states_file(file), file)]
    with writing_to(folder), atomic_write(folder, names) as draft:
        for group, file in files.items():
            (draft / file).parent.mkdir(exist_ok=True)
            write_points(draft / file, positions(reviews[group]))
            states = json.dumps(encode(reviews[group]), indent=1)
            states_file(draft / file).write_text(states + "\n", encoding="utf-8")
    return [folder / file for file in files.values()]


def not_applied(file: Path) -> str:
    advice = " If it fits, pass it as --landmarks." * (file.name == CORRECTED["head"])
    return f"{file} is not known to be of this scan, so it is kept but not used.{advice}"


@dataclass(frozen=True)
class SavedCorrections:
    """What an analysis needs to know of the corrections in its output folder."""

    scans: dict[str, ScanIdentity] = field(default_factory=dict)  # by group: the scan that it was corrected on
    head: NamedPoints = field(default_factory=dict)  # the reviewed points; only these change an analysis
    unreadable: str | None = None  # why the head's could not be read

    @classmethod
    def of_folder(cls, folder: Path) -> "SavedCorrections":
        if "head" not in (scans := _corrected_scans(folder, images=True)):
            return cls(scans)
        try:
            return cls(scans, corrections(read_review(folder / CORRECTED["head"], "head")))
        except InputError as error:
            return cls(scans, unreadable=f"The corrected head landmarks are kept but not used. {error}")


def _corrected_scans(folder: Path, images: bool) -> dict[str, ScanIdentity]:
    """For each group that has corrections, the scan that they were made on; with `images`, its crops."""
    if not (files := {group: folder / name for group, name in CORRECTED.items() if (folder / name).exists()}):
        return {}
    owners, current = _read_owners(folder), _result_scan(folder, images)
    if current.digest is None and _predate_the_result(folder):
        current = ScanIdentity(_ANOTHER_SCAN)
    recorded = {group: owners.get(file_digest(file), current.digest) for group, file in files.items()}
    return {group: current if owner == current.digest else ScanIdentity(owner) for group, owner in recorded.items()}


def _predate_the_result(folder: Path) -> bool:
    """0.1.0 left corrections beside another scan's result without a record. Their points then lie elsewhere."""
    try:
        points = read_summary(result_place(folder))[0].head_landmarks
        review = read_review(folder / CORRECTED["head"], "head")
    except InputError:
        return False
    offsets = [
        min(math.dist(point, each) for each in (mark.prediction, mark.position) if each)
        for name, mark in review.items()
        if (point := points.get(name)) and mark.prediction
    ]
    return bool(offsets) and statistics.median(offsets) > SAME_HEAD


def record_owners(folder: Path, new_scan: str, matching: Collection[str]) -> None:
    """Notes which corrections are of other scans. Call it before the folder's result is replaced.

    Args:
        folder: A result folder.
        new_scan: The digest of the scan whose result is about to be written.
        matching: The groups whose corrections were found to be of that scan.
    """
    earlier = _read_owners(folder)
    owners = {
        file_digest(folder / CORRECTED[group]): new_scan if group in matching else scan.digest or _ANOTHER_SCAN
        for group, scan in _corrected_scans(folder, images=False).items()
    }
    if owners == earlier or not (earlier or set(owners.values()) - {new_scan}):
        return
    with writing_to(folder), atomic_write(folder, [OWNERS]) as draft:
        (draft / OWNERS).write_text(json.dumps({"format": 2, "scans": owners}, indent=1) + "\n", encoding="utf-8")


def _read_owners(folder: Path) -> dict[str | None, str]:
    if not (folder / OWNERS).exists():
        return {}
    try:
        return decode(dict[str, str], json.loads((folder / OWNERS).read_bytes())["scans"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"Cannot read {folder / OWNERS}. Restore it, or move it away with the corrections.") from error


def _result_scan(folder: Path, images: bool) -> ScanIdentity:
    source = result_place(folder)
    try:
        return ScanIdentity.of_result(read_result(source, images), read_summary(source)[1].scan_digest)
    except InputError:
        stamp = read_stamp(folder)
        return ScanIdentity((stamp and stamp.scan_digest) or _UNKNOWN_SCAN)


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:
        raise InputError(f"Cannot write to {folder}. Check the free space and permissions.") from error
