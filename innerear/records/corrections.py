"""What a person has changed in one ear's result."""

from dataclasses import dataclass, field

from ..catalogue.landmarks import NamedPoints

Ends = list[list[float]]
OUTLINES = ("labyrinth", "anatomy")  # each has an image `NAME.seg`, and `NAME.corrected.seg` once it was corrected


@dataclass(frozen=True)
class Corrections:
    calipers: dict[str, Ends] = field(default_factory=dict)  # by measurement; any other name adds one
    dismissed: list[str] = field(default_factory=list)  # what each dismissed finding is `about`
    landmarks: NamedPoints = field(default_factory=dict)  # those that were reviewed; None is "not visible"
    outlines: dict[str, str] = field(default_factory=dict)  # by name in OUTLINES: a digest of the corrected image

    def __bool__(self) -> bool:
        return any(vars(self).values())
