"""What an analysis returns. Positions are LPS millimetres in the patient's frame."""

from dataclasses import dataclass, field
from typing import Any, Literal

import SimpleITK as sitk

from ..catalogue.landmarks import HEAD, NamedPoints, Point, Side
from ..core.codec import NOT_STORED
from .anatomy import Finding, Measurement, Pattern, Plane


@dataclass(frozen=True)
class Box:
    centre: Point
    size: Point  # full lengths
    orientation: tuple[float, ...]  # nine numbers, row by row; the columns are the box's axes


@dataclass(frozen=True)
class Head:
    landmarks: NamedPoints
    yaw: float
    roll: float
    pitch: float
    pose_method: Literal["landmarks", "rigid_fit"]
    source: Literal["agents", "given"]


@dataclass(frozen=True)
class Ear:
    status: Literal["scored", "measured", "located", "not_assessable"]
    reason: str | None = None
    verdict: Literal["typical", "atypical"] | None = None
    decided_by: list[Literal["score", "findings"]] = field(default_factory=list)  # what made it atypical
    findings: list[Finding] = field(default_factory=list)
    patterns: list[Pattern] | None = None  # the best supported first; None if they were not worked out
    not_excluded: list[str] = field(default_factory=list)
    not_assessed: dict[str, str] = field(default_factory=dict)  # why a key or a landmark is null or empty
    score: float | None = None
    threshold: float | None = None
    scores: dict[str, Any] = field(default_factory=dict)
    shares: dict[str, float] = field(default_factory=dict)  # of the score, by landmark, largest first
    resolution: float | None = None  # the scan's coarsest sampling at the ear, in mm
    series: int | None = None  # the DICOM series that this ear was read from
    head_landmarks: NamedPoints = field(default_factory=dict)  # this side's, which even a one-ear scan has
    landmarks: NamedPoints = field(default_factory=dict)
    spreads: dict[str, float] = field(default_factory=dict)  # mm between the runs of each landmark's agent
    hesitations: dict[str, float] = field(default_factory=dict)  # each landmark's u, whose norm over a set is U
    measurements: dict[str, Measurement] = field(default_factory=dict)
    absent: list[str] = field(default_factory=list)  # structures that the scan would have shown
    planes: dict[str, Plane] = field(default_factory=dict)
    boxes: dict[str, Box] = field(default_factory=dict)
    # By file name without `.nrrd`: roi, heatmap and labyrinth.seg, and on request roi_tight and roi_large.
    images: dict[str, sitk.Image] = field(default_factory=dict, repr=False, compare=False, metadata=NOT_STORED)
    # All that the models of normal ears made of it, for calibration and research. Not stored.
    examination: Any = field(default=None, repr=False, compare=False, metadata=NOT_STORED)

    @property
    def decisive_findings(self) -> list[str]:
        return [finding["text"] for finding in self.findings if finding["decisive"]]


@dataclass(frozen=True)
class ScanGeometry:
    size: tuple[int, int, int]
    spacing: Point
    affine: tuple[float, ...]  # from voxel (i, j, k) to LPS: 16 numbers, row by row
    slice_thickness: float | None
    series: int | None


Span = tuple[float, float]


@dataclass(frozen=True)
class NormalRanges:
    """The 2.5th and 97.5th percentiles in normal ears. Empty for models that did not measure them."""

    scores: dict[str, Span] = field(default_factory=dict)  # the published ones: `D_set_a` ... `C_labyrinth`, and `A`
    spreads: dict[str, Span] = field(default_factory=dict)  # by ear landmark, like the next
    hesitations: dict[str, Span] = field(default_factory=dict)


@dataclass(frozen=True)
class Result:
    head: Head | None
    ears: dict[Side, Ear]
    scan: ScanGeometry
    model: dict[str, str]
    versions: dict[str, str]
    device: str
    seed: int
    # Evenly spaced quantiles of normal ears' scores.
    normal_scores: list[float] = field(default_factory=list, repr=False)
    label: str | None = None  # the user's, for the report
    landmark_sets: dict[str, NamedPoints] = field(default_factory=dict)  # those that a user added to the models
    predicted_head: NamedPoints = field(default_factory=dict)  # the agents' own, before any corrections
    head_spreads: dict[str, float] = field(default_factory=dict)  # mm between the runs of each head agent
    normal_ranges: NormalRanges = field(default_factory=NormalRanges, repr=False)
    # Seconds by stage.
    timings: dict[str, float] = field(default_factory=dict, repr=False, compare=False, metadata=NOT_STORED)

    @property
    def head_landmarks(self) -> NamedPoints:
        """The head's; of a one-ear scan, those that it shows."""
        if self.head:
            return self.head.landmarks
        return dict.fromkeys(HEAD) | {name: p for ear in self.ears.values() for name, p in ear.head_landmarks.items()}
