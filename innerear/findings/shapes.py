"""Findings that say what lies where a normal cochlea does not."""

from ..anatomy.axes import CANALS
from ..anatomy.survey import is_above_limit
from ..catalogue.measurements import WIDEST_NECK
from ..records.anatomy import Finding
from ..records.result import Ear
from .signs import Signs

# In mm. The widths lie just beyond those of real normal ears.
CYST_WIDTH = 3.0
WHOLE_CYST = 0.6  # of the cochlea's volume; the turns above the basal one hold less
IN_BASAL_TURN, WHOLE_TURN = 180, 330  # degrees from the round window
CAVITY_LENGTH, CAVITY_WIDTH, CAVITY_FORWARD = 7.0, 3.8, 4.0
SHORTEST_VESTIBULE = 5.0


def instead_of_cochlea(ear: Ear) -> Finding | None:
    """For an ear without a cochlea: the cavity or cyst that the segmenter took for a vestibule, if it is one."""
    length, width, forward = (Signs(ear).value(f"vestibule_{name}") for name in ("length", "width", "forward"))
    size = f"{length:.0f} x {width:.0f} mm"
    # In an aplasia, even a dilated vestibule stays behind the auditory canal (Dhanasingh 2021).
    if length > CAVITY_LENGTH and width > CAVITY_WIDTH and not forward <= CAVITY_FORWARD:
        return Finding(text=f"Cochlea and vestibule form one cavity, {size}", about="cavity", decisive=True)
    is_alone = "auditory_canal" in ear.absent or {*CANALS} <= {*ear.absent}
    if length < (CAVITY_LENGTH if is_alone else SHORTEST_VESTIBULE):
        return Finding(text=f"One small cyst in place of the labyrinth, {size}", about="otocyst", decisive=True)
    return None


def inside_cochlea(ear: Ear) -> Finding | None:
    """New bone, one cavity with the vestibule, or turns without septa: the first that decides, or else is there."""
    found = [*filter(None, (_new_bone(ear), _joined(ear), _cyst(ear)))]
    return max(found, key=lambda finding: finding["decisive"], default=None)


def _joined(ear: Ear) -> Finding | None:
    """A cavity that the segmenter took for two parts."""
    if not (neck := Signs(ear).value("neck_width")) > WIDEST_NECK:
        return None
    return Finding(
        text=f"Cochlea and vestibule form one cavity, {neck:.0f} mm wide where they meet", about="cavity", decisive=True
    )


def _cyst(ear: Ear) -> Finding | None:
    signs, is_sure = Signs(ear), is_above_limit(ear.measurements, "fused_volume")
    fused, width = signs.value("fused_volume"), signs.value("cochlear_lumen")
    if 0 < fused < WHOLE_CYST * signs.value("cochlear_volume") and not signs.value("open_angle") <= IN_BASAL_TURN:
        text = f"The middle and apical turns {'are' if is_sure else 'may be'} fused into one space of {fused:.0f} mm³"
        return Finding(text=text, about="fused_turns", decisive=is_sure)
    if not (fused > 0 or width > CYST_WIDTH):
        return None
    # Blur can also widen the lumen, so width alone decides nothing.
    text = f"The cochlea's turns form one space{f', {width:.1f} mm wide' if width > 0 else ''}"
    return Finding(text=text, about="cyst", decisive=is_sure or "modiolus" in ear.absent)


def _new_bone(ear: Ear) -> Finding | None:
    if not Signs(ear).value("new_bone_volume") > 0:
        return None
    start, end = (Signs(ear).value(name) for name in ("open_angle", "new_bone_angle"))
    extent = "the whole basal turn, or more" if end > WHOLE_TURN else "part of the cochlea"
    if end <= WHOLE_TURN or (start > 0 and end > 0):
        extent = f"the basal turn {f'from {start:.0f}° ' if start > 0 else ''}up to {round(end, -1):.0f}°"
    is_sure = is_above_limit(ear.measurements, "new_bone_volume")
    return Finding(text=f"New bone {'fills' if is_sure else 'may fill'} {extent}", about="new_bone", decisive=is_sure)
