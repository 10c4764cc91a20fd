"""Splits the labelled cases by patient."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from innerear.core.errors import InputError

from .labelled import LabelledCase

HELD_OUT = 0.2  # of the patients


@dataclass(frozen=True)
class Patients:
    training: Sequence[LabelledCase] = ()
    validation: Sequence[LabelledCase] = ()  # to choose the checkpoints
    held_out: Sequence[LabelledCase] = ()  # only to compare the new bundle with the old

    def only(self, wanted: Callable[[LabelledCase], object]) -> "Patients":
        """The same split, with only the cases for which `wanted` is true."""
        return Patients(*(list(filter(wanted, cases)) for cases in (self.training, self.validation, self.held_out)))

    def __str__(self) -> str:
        groups = {"Training": self.training, "Validation": self.validation, "Held out": self.held_out}
        return "\n".join(
            f"{title}: {len(cases)} cases of {len({case.key for case in cases})} patients"
            for title, cases in groups.items()
        )


def split_patients(cases: Sequence[LabelledCase], seen: Collection[str], validating: float) -> Patients:
    """Splits in the order of the patients' keys, so that adding cases moves few patients to another group.

    Args:
        cases: The usable cases. If any is marked for testing, those patients are the held-out ones.
        seen: The keys of the old bundle's training patients, who cannot be held out unless they are marked.
        validating: The fraction of the patients to set aside for validation: at least one, unless it is 0.
    """
    keys = sorted({case.key for case in cases}, key=lambda key: (key in seen, key))
    marked = {case.key for case in cases if case.test_only}
    held_out = marked or {key for key in keys[: max(1, round(HELD_OUT * len(keys)))] if key not in seen}
    rest = [key for key in keys if key not in held_out]
    validation = rest[: max(1, round(validating * len(keys)))] if validating else []
    if validating and len(rest) == len(validation):
        raise InputError(
            f"The usable cases are of {len(keys)} patients, which leaves none to train on once one is held out and "
            "one validates. Label more patients."
        )
    groups = set(rest) - set(validation), validation, held_out
    return Patients(*([case for case in cases if case.key in group] for group in groups))
