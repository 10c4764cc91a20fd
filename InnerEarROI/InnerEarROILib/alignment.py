"""The head's angles, its aligned views, and the crops."""

import numpy as np

from innerear.core.errors import InputError
from innerear.core.geometry import present
from innerear.roi.boxes import LARGE_CUBE, SMALL_CUBE
from innerear.roi.plausibility import check_given
from InnerEarLib import boxes, landmarks, parts, views
from InnerEarLib.coordinates import world_volume
from InnerEarLib.jobs import status
from InnerEarLib.widgets import RED, button, collapsible, column, combo_box, label, row, set_text

from . import export

SIZES = {
    "small": f"{SMALL_CUBE:.0f} mm cube (orange box)",
    "tight": "Tight (green box)",
    "large": f"{LARGE_CUBE:.0f} mm cube",
}
SPAN = 190.0  # mm


def show_head(scan: parts.Scan) -> None:
    """Aligns the views to the head. The axial and coronal pass through both cochleas, the sagittal through one."""
    centres = np.array([sizes["small"].centre for sizes in boxes.by_side(scan).values()])
    if not len(centres):
        return views.show_scan(scan)
    views.set_background(scan)
    views.use_bone_window(scan)
    views.look_at(centres.mean(axis=0), boxes.head_axes(scan), SPAN, (0.25, -0.6, 1), through=centres[0])


def _problem(scan: parts.Scan | None) -> str:
    """Why the engine would refuse the head landmarks as they stand; empty if it would not."""
    points = landmarks.head_points(scan)
    try:
        if scan and present(points).any() and not scan.GetAttribute(parts.CROPS_ONLY):
            check_given(points, world_volume(scan))
    except InputError as error:
        return str(error)
    return ""


class Alignment:
    def __init__(self) -> None:
        self.angles, self.problem = label(), label()
        self.angles.toolTip = "Positive is: face turned to the patient's left; left ear higher; nose raised."
        self.problem.styleSheet = f"color: {RED};"
        self.size = combo_box(list(SIZES.values()))
        show = button(
            "Show aligned head", "Turns the views square to the head", lambda: show_head(parts.current_scan())
        )
        self._buttons = column(
            show, row(self.size, button("Crop ears", "Makes a volume of each ear's box", self._crop))
        )
        self.widget = collapsible("Head alignment and ROIs", self.angles, self.problem, self._buttons)

    def refresh(self, scan: parts.Scan | None) -> None:
        pose = boxes.pose(scan)
        self._buttons.enabled = pose is not None
        set_text(self.problem, _problem(scan))
        if pose:
            fitted = " (fitted, since some landmarks are missing)" if pose.method == "rigid_fit" else ""
            self.angles.text = f"Yaw {pose.yaw:.1f}°, roll {pose.roll:.1f}°, pitch {pose.pitch:.1f}°{fitted}"
        else:
            self.angles.text = (
                "No ROI yet. Press Find landmarks. If the search fails, place an ear's cochlear apex, cochlear base, "
                "auditory canal and superior canal peak below."
            )

    def _crop(self) -> None:
        job = export.crop(parts.current_scan(), list(SIZES)[self.size.currentIndex])
        job.then(lambda crops: status.show("Added " + " and ".join(node.GetName() for node in crops.values()) + "."))
