"""The checklist of a pre-implant CT report. No limit here is a published one: each says when a sign is there at all."""

from dataclasses import dataclass


@dataclass(frozen=True)
class HazardRule:
    title: str  # for one that is only measured, it names the distance and no danger
    measurement: str
    sign: str | None = None  # when it is present, in words; None if it is only measured
    below: float | None = None  # it is present below this value, or above the next
    above: float | None = None
    coarsest: float = 1.5  # mm; thicker slices would show the sign where it is not
    of_what: str = "of bone"  # follows the value of one that has a sign


# fmt: off
HAZARDS = {
    "displaced_facial_canal": HazardRule("Facial canal from its usual course", "facial_displacement"),
    "facial_canal_near_round_window": HazardRule("Facial canal to round window", "facial_to_round_window"),
    "facial_canal_near_cochlea": HazardRule("Facial canal to cochlea", "facial_to_cochlea"),
    "narrow_facial_recess": HazardRule("Room in the facial recess", "facial_recess"),
    "high_jugular_bulb": HazardRule(
        "High jugular bulb", "bulb_height", "its top reaches the level of the cochlea's floor", above=0,
        of_what="from the cochlea's floor"),
    "uncovered_jugular_bulb": HazardRule(
        "Uncovered jugular bulb", "bulb_cover", "no bone is seen between it and the middle ear",
        below=0.1, coarsest=0.6),
    "forward_sigmoid_sinus": HazardRule("Sigmoid sinus to ear canal", "sinus_to_external_canal"),
    "carotid_near_cochlea": HazardRule("Carotid to cochlea", "carotid_to_cochlea"),
    "middle_ear_fluid": HazardRule(
        "Fluid in the middle ear", "middle_ear_air", "under a quarter of the space around the ossicles holds air",
        below=25, of_what="air"),
    "mastoid_fluid": HazardRule(
        "Fluid in the mastoid", "mastoid_air", "under a quarter of the antrum holds air", below=25, of_what="air"),
    "closed_round_window": HazardRule(
        "Closed round window", "round_window_bone", "bone lies across all of it", above=0.5, coarsest=0.6),
    "uncovered_superior_canal": HazardRule(
        "Uncovered superior canal", "superior_canal_cover", "no bone is seen over a part of its arc",
        below=0.1, coarsest=0.6),
}
# fmt: on
