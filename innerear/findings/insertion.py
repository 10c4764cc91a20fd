"""How far an electrode would go along the cochlea's outer wall, and the frequency at each place."""

import numpy as np

from ..catalogue.measurements import QUANTITIES, within
from ..records.anatomy import WALL_STEP, Insertion
from ..records.result import Ear
from .signs import Signs

# In mm. Both are assumed: CT shows neither.
ORGAN_OF_CORTI_INSET = 0.5  # from the outer wall
HOOK = 1.5  # of the organ of Corti, before the round window's centre


def insertion(ear: Ear) -> Insertion | str:
    """Of an ear that has its findings; or the reason why there is none."""
    signs, wall = Signs(ear), np.array(ear.basis.wall if ear.basis else [])
    if signs.is_decided_by("cavity", "otocyst", "cyst"):
        # The width of a cochlear cyst is A; that of a cavity is its length.
        across = signs.value("cochlear_a" if signs.has("cyst") else "vestibule_length")
        return _without_duct(None if np.isnan(across) else across, "There is one space, and no duct to follow.")
    if signs.is_decided_by("new_bone") and not signs.value("open_angle") > 0:
        return _without_duct(0, "New bone blocks the duct at the round window.")
    if signs.has("cochlea"):
        return _without_duct(0, "No cochlea was found.")
    if not len(wall):
        return "The cochlea's basal turn could not be followed."

    angles = WALL_STEP * np.arange(len(wall), dtype=float)
    is_fine = within(ear.resolution or 0, QUANTITIES["cochlear_turns"].coarsest)
    limits: dict[str | None, float] = {None: angles[-1]}
    if signs.is_low("cochlear_turns"):
        limits = {"The duct is short.": angles[-1]}
    if signs.is_decided_by("new_bone", "fused_turns") and signs.value("open_angle") < angles[-1]:
        cause = "New bone blocks the duct" if signs.is_decided_by("new_bone") else "The duct opens into a cyst"
        limits[f"{cause} at {signs.value('open_angle'):.0f}°."] = signs.value("open_angle")
    if not is_fine or signs.has("modiolus"):
        cause = "Without a modiolus" if is_fine else f"At {ear.resolution:.1f} mm"
        limits[f"{cause}, the wall cannot be followed beyond the first turn."] = 360
    limit = min(limits, key=limits.__getitem__)
    kept = angles <= limits[limit]
    lengths = wall[kept].tolist()
    is_unknown = limits[limit] == 360 < angles[-1] and not signs.is_decided_by("new_bone", "fused_turns")
    return Insertion(
        angle=angles[kept].tolist(),
        wall_length=lengths,
        frequency=_frequencies(angles[kept], wall[kept], signs),
        open_length=None if is_unknown else lengths[-1],
        limit=limit,
    )


def _without_duct(open_length: float | None, limit: str) -> Insertion:
    return Insertion(angle=[], wall_length=[], frequency=[], open_length=open_length, limit=limit)


def _frequencies(angles: np.ndarray, wall: np.ndarray, signs: Signs) -> list[float | None]:
    """Greenwood's function of the share of the organ of Corti that lies beyond each place."""
    whole = signs.value("duct_length")
    if np.isnan(whole) or signs.is_decided_by("cochlear_a", "cochlear_height", "cochlear_turns", "modiolus"):
        return [None] * len(angles)
    passed = np.maximum.accumulate(HOOK + wall - ORGAN_OF_CORTI_INSET * np.radians(angles))
    return (165.4 * (10 ** (2.1 * (1 - passed / whole).clip(0)) - 0.88)).round().tolist()


def describe_reach(path: Insertion, length: float) -> str:
    """Where an electrode of this many mm would end, if it lay along the outer wall."""
    traced = path["wall_length"]
    if not traced or length > traced[-1]:
        known = path["open_length"]
        if not traced:
            return f"{path['limit']}{f' It is {known:.1f} mm across.' if known else ''}"
        state = "are open" if known else "could be followed"
        return f"Only {traced[-1]:.1f} mm {state}, to {path['angle'][-1]:.0f}°. {path['limit'] or ''}".strip()
    text = f"{length:g} mm would reach {np.interp(length, traced, path['angle']):.0f}°"
    if None in path["frequency"]:
        return f"{text}. The frequency map of this cochlea is unknown."
    frequency = np.exp(np.interp(length, traced, np.log(np.array(path["frequency"], dtype=float))))
    return f"{text}, at about {float(f'{frequency:.2g}'):.0f} Hz."
