"""Tells people and their visits apart, even where an anonymiser has given them all one name."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from .archives import is_archive
from .grid import MIN_SIDE
from .headers import DicomFrame, Study, read_frames

__all__ = ["Visit", "find_studies", "group_by_visit", "is_archive", "person"]

# What anonymisers write for a name or an ID, in lower case and without punctuation.
_PLACEHOLDER = re.compile(
    r"anon|unknown|remov|redact|deident|patient|subject|dummy|noname|lastname|johndoe|doejohn|janedoe|doejane"
    r"|^(test|none|null|empty|blank|hidden|default|n/?a$|id\d?$|name$)|^(?P<only>.)(?P=only)*$|^0*1?$"
    r"|^0?123(45?6?7?8?9?0?)?$"
)


@dataclass
class Visit:
    """The files of one person's examination."""

    study: Study  # as its first file states it
    files: list[Path] = field(default_factory=list)
    ct_slices: int = 0  # those with a position
    original_slices: int = 0  # those of them that are not derived

    def absorb(self, other: "Visit") -> None:
        self.files += other.files
        self.ct_slices += other.ct_slices
        self.original_slices += other.original_slices


@dataclass(frozen=True)
class _Identity:
    """What two files must agree on to be of one visit. Whatever plays no part is empty."""

    person: tuple[str, str]
    birth_date: str
    date: str
    study_uid: str
    frame_of_reference: str
    folder: Path | None


def find_studies(files: Iterable[Path]) -> dict[Study, list[Path]]:
    """The DICOM images among `files`, with one entry for each visit of each person."""
    visits = group_by_visit(frame for file in files for frame in read_frames(file))
    return {visit.study: visit.files for visit in visits}


def person(study: Study) -> tuple[str, str]:
    """The patient's ID and name, without the name's case, empty parts, and repetitions in other scripts."""
    spellings = (" ".join(group.replace("^", " ").split()) for group in study.patient_name.casefold().split("="))
    return study.patient_id.strip(), next(filter(None, spellings), "")


def group_by_visit(frames: Iterable[DicomFrame]) -> list[Visit]:
    """One day's studies of a named patient are one visit. Without a name, each study and frame of reference is one.

    `frames` is read once and not kept, so it may be a whole cohort's.
    """
    parts: dict[tuple[Study, str, Path], Visit] = {}
    slices_with_uid: Counter[str] = Counter()
    folder_of_series: dict[str, Path] = {}
    order: dict[Path, int] = {}
    for frame in frames:
        series, folder = frame.layout.series_uid, frame.path.parent
        folder = folder_of_series.setdefault(series, folder) if series else folder
        part = parts.setdefault((frame.study, frame.frame_of_reference, folder), Visit(frame.study))
        if frame.path not in order:
            order[frame.path] = len(order)
            part.files.append(frame.path)
        if frame.layout.modality == "CT" and frame.is_placed:
            part.ct_slices += 1
            part.original_slices += not frame.reconstruction.is_derived
        slices_with_uid.update({frame.study.uid, frame.frame_of_reference})

    visits: dict[_Identity, Visit] = {}
    for (study, frame_of_reference, folder), part in parts.items():
        # Some anonymisers give every file new UIDs. A UID that only one slice has tells nothing.
        study_uid, space = (uid if slices_with_uid[uid] > 1 else "" for uid in (study.uid, frame_of_reference))
        stated = replace(study, uid=study.uid or str(folder))
        visits.setdefault(_identity(study, study_uid, space, folder), Visit(stated)).absorb(part)

    distinct: dict[Study, Visit] = {}
    for identity, visit in _with_attachments(visits).items():
        if visit.study in distinct:
            visit.study = replace(visit.study, uid=f"{visit.study.uid} {identity.frame_of_reference}")
        visit.files.sort(key=order.__getitem__)
        distinct[visit.study] = visit
    return list(distinct.values())


def _identity(study: Study, study_uid: str, frame_of_reference: str, folder: Path) -> _Identity:
    is_named = not any(_PLACEHOLDER.search(re.sub(r"[\W_]", "", text.casefold())) for text in person(study))
    return _Identity(
        person(study),
        study.birth_date,
        study.date,
        "" if is_named and study.date else study_uid,
        "" if is_named else frame_of_reference,
        None if is_named or study_uid or frame_of_reference else folder,
    )


def _with_attachments(visits: dict[_Identity, Visit]) -> dict[_Identity, Visit]:
    """Scouts, reports and reformats often have a frame of reference of their own, or none. They join their study."""

    def study_of(identity: _Identity) -> _Identity:
        return replace(identity, frame_of_reference="")

    def is_scan(identity: _Identity) -> bool:
        return bool(identity.frame_of_reference) and visits[identity].original_slices >= MIN_SIDE

    hosts = {study_of(identity): visits[identity] for identity in reversed(visits) if is_scan(identity)}
    kept = {}
    for identity, visit in visits.items():
        if identity.study_uid and study_of(identity) in hosts and not is_scan(identity):
            hosts[study_of(identity)].absorb(visit)
        else:
            kept[identity] = visit
    return kept
