"""What is read from a segmented ear. Positions are LPS millimetres."""

from dataclasses import dataclass, field
from typing import Literal, NotRequired, TypedDict


class Measurement(TypedDict):
    value: float | None
    unit: str
    reason: str | None  # why there is no value
    error: float | None  # expected at this scan's resolution; None if nothing gives a truth to measure it against
    normal: list[
        float | None
    ]  # the lower and upper limit: published, or for a volume inside the cochlea the models' own
    ends: list[list[float]] | None  # of the calipers, in LPS; None unless it is a length between two points
    place: NotRequired[list[float]]  # where to look, for one that has no calipers
    error_from: NotRequired[Literal["specimens", "simulation"]]
    automatic: NotRequired["Measurement"]  # what InnerEar measured, once a person's correction has changed it


class Finding(TypedDict):
    text: str
    about: str  # a measurement or a structure
    decisive: bool  # makes the ear atypical; if not, it is borderline


class Pattern(TypedDict):
    name: str  # a class of malformation; "hypoplasia" if its type is unclear; or "unclassified"
    evidence: list[str]  # the `about` of each finding that supports it


class Plane(TypedDict):
    """In LPS. `right` and `up` are the picture's directions; it never shows the patient mirrored."""

    centre: list[float]
    right: list[float]
    up: list[float]
    substitute: str | None  # what stands in for a missing structure


HazardState = Literal["present", "absent", "measured", "not_assessed"]


class Hazard(TypedDict):
    """One item of the surgeon's checklist."""

    state: HazardState  # "measured" if it has no limit
    reason: str  # for that state
    about: str  # the measurement's name
    measurement: Measurement
    view: Plane | None


class Insertion(TypedDict):
    """Along the cochlea's outer wall from the round window, as far as an electrode could follow it."""

    angle: list[float]  # degrees
    wall_length: list[float]  # mm
    frequency: list[float | None]  # Hz; None in a cochlea that is not normal, whose map is unknown
    open_length: float | None  # mm; None if the scan is too coarse to tell
    limit: str | None  # why it ends before the apex of a normal cochlea


@dataclass(frozen=True)
class LeastSizes:
    """Below these, what a segmenter outlines counts as noise or as absent. Volumes are mm³."""

    specks: dict[str, float]  # by structure: smaller separate pieces are removed
    structures: dict[str, float] = field(default_factory=dict)  # by structure: with less in all, it is absent
    # By measurement: above this it decides, in a scan of 0.6 mm. A coarser one needs more in proportion.
    decisive: dict[str, float] = field(default_factory=dict)
    # The rest is for the labyrinth's segmenter.
    canal: float = 0  # of a semicircular canal, within `canal_reach` mm of its mean position
    canal_reach: float = 0
    spiral: float = 0  # a smaller cochlea has no basal turn to go by
    modiolus: float = 0  # the fraction of bone within 1 mm of the modiolus's centre


@dataclass(frozen=True)
class Basis:
    """What it takes to measure an ear again after a correction, without the models."""

    frame: list[list[float]]  # lays the mean labyrinth on this one
    usual: dict[str, list[float]]  # the mean labyrinth's landmarks, in that frame
    least: LeastSizes
    errors: dict[str, float]  # expected, by measurement
    from_specimens: list[str]  # the measurements whose error was taken from real ears
    wall: list[float] = field(default_factory=list)  # mm along the cochlea's outer wall, at each WALL_STEP


WALL_STEP = 15  # degrees
