"""The surgeon's checklist, from an ear's measurements. It never changes the verdict."""

from ..anatomy.planes import view_of
from ..catalogue.hazards import HAZARDS, HazardRule
from ..catalogue.measurements import within
from ..records.anatomy import Hazard, HazardState
from ..records.result import Ear


def checklist(ear: Ear) -> dict[str, Hazard]:
    def item(rule: HazardRule) -> Hazard:
        state, reason = _judged(rule, ear)
        measurement, view = ear.measurements[rule.measurement], view_of(ear, rule.measurement)
        return Hazard(state=state, reason=reason, about=rule.measurement, measurement=measurement, view=view)

    return {name: item(rule) for name, rule in HAZARDS.items()}


def _judged(rule: HazardRule, ear: Ear) -> tuple[HazardState, str]:
    measurement = ear.measurements[rule.measurement]
    if (value := measurement["value"]) is None:
        return "not_assessed", measurement["reason"] or ""
    if rule.sign is None:
        return "measured", "It has no published limit."
    is_present = value < rule.below if rule.below is not None else value > (rule.above or 0)
    if not is_present:
        return "absent", f"It counts as present when {rule.sign}."
    if not within(ear.resolution or 0, rule.coarsest):
        return "not_assessed", f"Slices over {rule.coarsest:g} mm can look as if {rule.sign}, and these do."
    return "present", f"{rule.sign.capitalize()}."
