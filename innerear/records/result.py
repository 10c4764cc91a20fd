"""What an analysis returns. Positions are LPS millimetres in the patient's frame."""

from dataclasses import dataclass, field
from typing import Any, Literal

import SimpleITK as sitk

from ..catalogue.landmarks import HEAD, NamedPoints, Point, Side
from ..core.codec import NOT_STORED
from .anatomy import Basis, Finding, Hazard, Insertion, Measurement, Pattern, Plane
from .corrections import Corrections

WORK_UP = ("patterns", "surgical", "insertion")  # of an ear; each is None with a reason, or worked out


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
    surgical: dict[str, Hazard] | None = None  # like the next, None if it was not worked out
    insertion: Insertion | None = None
    not_excluded: list[str] = field(default_factory=list)
    not_assessed: dict[str, str] = field(default_factory=dict)  # why a key or a landmark is null or empty
    score: float | None = None
    threshold: float | None = None
    scores: dict[str, Any] = field(default_factory=dict)
    shares: dict[str, float] = field(default_factory=dict)  # of the score, by landmark, largest first
    resolution: float | None = None  # the scan's coarsest sampling at the ear, in mm
    series: int | None = None  # the DICOM series that this ear was read from
    kernel: str | None = None  # that series' reconstruction kernel
    head_landmarks: NamedPoints = field(default_factory=dict)  # this side's, which even a one-ear scan has
    landmarks: NamedPoints = field(default_factory=dict)
    spreads: dict[str, float] = field(default_factory=dict)  # mm between the runs of each landmark's agent
    hesitations: dict[str, float] = field(default_factory=dict)  # each landmark's u, whose norm over a set is U
    measurements: dict[str, Measurement] = field(default_factory=dict)
    absent: list[str] = field(default_factory=list)  # structures that the scan would have shown
    planes: dict[str, Plane] = field(default_factory=dict)
    boxes: dict[str, Box] = field(default_factory=dict)
    basis: Basis | None = field(default=None, repr=False)
    corrections: Corrections | None = None  # a person's, which all the above follow
    automatic: "Ear | None" = field(default=None, repr=False)  # the ear without them
    # By file name without `.nrrd`: roi, context, heatmap, labyrinth.seg and anatomy.seg; on request roi_tight and
    # roi_large; and any corrected outline, such as labyrinth.corrected.seg.
    images: dict[str, sitk.Image] = field(default_factory=dict, repr=False, compare=False, metadata=NOT_STORED)
    # All that the models of normal ears made of it, for calibration and research. Not stored.
    examination: Any = field(default=None, repr=False, compare=False, metadata=NOT_STORED)

    def outline(self, name: str) -> sitk.Image | None:
        """The image of the "labyrinth" or the "anatomy": the corrected one, if there is one."""
        is_corrected = self.corrections is not None and name in self.corrections.outlines
        return self.images.get(f"{name}.corrected.seg" if is_corrected else f"{name}.seg")

    @property
    def missing(self) -> list[str]:
        """The absent structures, without those whose absence a person has dismissed."""
        return [name for name in self.absent if not (self.corrections and name in self.corrections.dismissed)]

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
    date: str | None = field(default=None, compare=False)  # of the analysis, as YYYY-MM-DD
    # Seconds by stage.
    timings: dict[str, float] = field(default_factory=dict, repr=False, compare=False, metadata=NOT_STORED)

    def is_corrected(self, side: Side) -> bool:
        """Whether a person has corrected that ear, or placed head landmarks."""
        return bool(self.ears[side].corrections or (self.head and self.head.source == "given"))

    @property
    def head_landmarks(self) -> NamedPoints:
        """The head's; of a one-ear scan, those that it shows."""
        if self.head:
            return self.head.landmarks
        return dict.fromkeys(HEAD) | {name: p for ear in self.ears.values() for name, p in ear.head_landmarks.items()}
