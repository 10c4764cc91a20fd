"""What is read from a segmented ear. Positions are LPS millimetres."""

from typing import NotRequired, TypedDict


class Measurement(TypedDict):
    value: float | None
    unit: str
    reason: str | None  # why there is no value
    error: float | None  # expected at this scan's resolution
    normal: list[float | None]  # the published lower and upper limit
    ends: list[list[float]] | None  # of the calipers, in LPS; None unless it is a length between two points
    automatic: NotRequired["Measurement"]  # what InnerEar measured, once a person has moved the calipers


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
