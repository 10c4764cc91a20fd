"""Findings that say what lies where a normal cochlea does not."""

from ..anatomy.axes import CANALS
from ..records.anatomy import Finding
from ..records.result import Ear
from .patterns import Signs

# In mm. The widths lie just beyond those of real normal ears.
CYST_WIDTH = 3.0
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
    """Blur can also join the turns, so this decides only with a missing modiolus."""
    if not (width := Signs(ear).value("cochlear_lumen")) > CYST_WIDTH:
        return None
    text = f"The cochlea's turns form one space, {width:.1f} mm wide"
    return Finding(text=text, about="cyst", decisive="modiolus" in ear.absent)
