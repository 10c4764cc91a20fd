"""Findings that say what lies where a normal cochlea does not."""

from ..anatomy.axes import CANALS
from ..records.anatomy import Finding
from ..records.result import Ear
from .signs import Signs

# In mm. The widths lie just beyond those of real normal ears.
CYST_WIDTH = 3.0
WHOLE_CYST = 0.6  # of the cochlea's volume; the turns above the basal one hold less
WHOLE_TURN = 330  # degrees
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


def cyst(ear: Ear) -> Finding | None:
    """Turns that have no septa between them."""
    signs = Signs(ear)
    fused, width = signs.value("fused_volume"), signs.value("cochlear_lumen")
    if 0 < fused < WHOLE_CYST * signs.value("cochlear_volume"):
        text = f"The middle and apical turns are fused into one space of {fused:.0f} mm³"
        return Finding(text=text, about="fused_turns", decisive=True)
    if not (fused > 0 or width > CYST_WIDTH):
        return None
    # Blur can also widen the lumen, so width alone decides nothing.
    text = f"The cochlea's turns form one space{f', {width:.1f} mm wide' if width > 0 else ''}"
    return Finding(text=text, about="cyst", decisive=fused > 0 or "modiolus" in ear.absent)


def new_bone(ear: Ear) -> Finding | None:
    if not Signs(ear).value("new_bone_volume") > 0:
        return None
    start, end = (Signs(ear).value(name) for name in ("open_angle", "new_bone_angle"))
    extent = "the whole basal turn, or more" if end > WHOLE_TURN else "part of the cochlea"
    if end <= WHOLE_TURN or (start > 0 and end > 0):
        extent = f"the basal turn {f'from {start:.0f}° ' if start > 0 else ''}up to {round(end, -1):.0f}°"
    return Finding(text=f"New bone fills {extent}", about="new_bone", decisive=True)
