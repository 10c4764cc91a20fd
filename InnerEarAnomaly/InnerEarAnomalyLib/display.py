"""Shows one ear's result in the slice views and in 3D."""

from dataclasses import dataclass, replace

import numpy as np

from innerear.anatomy.planes import TITLES, view_of
from innerear.catalogue.landmarks import Side
from innerear.catalogue.measurements import QUANTITIES
from innerear.core.codec import decode, encode
from innerear.core.errors import InputError
from innerear.records.corrections import OUTLINES
from innerear.records.result import Ear
from InnerEarLib import edits, outlines, parts, results, views
from InnerEarLib.watcher import watcher

from . import heatmap, labyrinth, lines, markers

ATTRIBUTE = "InnerEar.Display"
SPAN = 36.0  # mm


@dataclass(frozen=True)
class Display:
    """Kept with the result, so that a saved scene opens as it was left."""

    side: Side | None = None
    opacity: float = 0.6
    threshold: float = heatmap.DEFAULT_THRESHOLD
    plane: str | None = None  # the standard plane in the red view
    caliper: str | None = None  # the measurement whose line is shown
    surroundings: bool = False  # whether 3D shows the vessels and the wide canals


def read(scan: parts.Scan | None) -> Display:
    return decode(Display, parts.read_record(parts.find(scan, results.RECORD), ATTRIBUTE))


def change(scan: parts.Scan, display: Display) -> None:
    if node := parts.find(scan, results.RECORD):
        parts.write_record(node, encode(display), ATTRIBUTE)
        draw(scan)


def draw(scan: parts.Scan) -> None:
    """Shows the chosen ear's overlays, and hides all others."""
    display, ear, shown, overlay = read(scan), shown_ear(scan), [], None
    if ear and display.side and ear.landmarks and (background := results.background(scan, display.side)):
        shown += markers.draw(scan, display.side, ear)
        if overlay := parts.find(scan, results.key(display.side, "heatmap")):
            shown.append(heatmap.draw(scan, display.side, overlay, display.threshold, display.opacity))
        if parts.find(scan, results.key(display.side, "labyrinth.seg")):
            shown.append(labyrinth.draw(scan, display.side, display.threshold, display.opacity))
        if parts.find(scan, results.key(display.side, "anatomy.seg")):
            shown.append(labyrinth.draw_anatomy(scan, display.side, display.surroundings))
        shown += filter(None, (outlines.segmentation(scan, display.side, name) for name in OUTLINES))
        if display.caliper and _caliper_ends(ear, display.caliper):
            shown.append(lines.draw(scan, display.side, ear, display.caliper))
        if background is not scan:
            views.set_background(background)
            for node in filter(None, [*shown, overlay]):
                node.SetNodeReferenceID(parts.BACKGROUND, background.GetID())
    views.set_overlay(scan, overlay, display.opacity)
    parts.show_only(scan, [parts.key_of(node) for node in shown])


def _caliper_ends(ear: Ear, name: str) -> list[list[float]] | None:
    return ear.measurements[name]["ends"] if name in ear.measurements else None


def show_ear(scan: parts.Scan, side: Side) -> None:
    if not (result := results.current(scan)) or side not in result.ears:
        raise InputError(f"{scan.GetName()} has no current result for a {side} ear. Analyse it first.")
    if not (background := results.background(scan, side)):
        raise InputError(f"The {side} ear is from another series, whose crop was deleted. Analyse the scan again.")
    views.set_background(background)
    views.use_bone_window(background)
    change(scan, replace(read(scan), side=side, plane=None, caliper=None))
    ear = result.ears[side]
    if box := ear.boxes.get("small"):
        # Seen from lateral, anterior and superior, the cochlea does not hide the canals.
        eye = (-1 if side == "right" else 1, -1.2, 0.7)
        views.look_at(box.centre, np.reshape(box.orientation, (3, 3)), SPAN, eye)
    else:
        views.show_scan(scan)


def show_plane(scan: parts.Scan, name: str) -> None:
    """Turns the red view to a standard plane of the ear that is shown."""
    if not (plane := _shown_ear(scan).planes.get(name)):
        raise InputError(f"This ear has no plane {name!r}. Use one of: {', '.join(TITLES)}.")
    change(scan, replace(read(scan), plane=name, caliper=None))
    views.show_plane(plane["centre"], plane["right"], plane["up"])
    watcher().update_now()


def show_calipers(scan: parts.Scan, name: str | None) -> None:
    """Shows a measurement in its standard plane, moved and tilted just enough to hold its calipers."""
    ear = _shown_ear(scan)
    quantity = QUANTITIES.get(name or "")
    plane_name = (quantity and quantity.plane) or "axial"
    change(scan, replace(read(scan), plane=plane_name, caliper=name))
    if name in ear.measurements and (plane := view_of(ear, name)):
        views.show_plane(plane["centre"], plane["right"], plane["up"])
    watcher().update_now()


def add_calipers(scan: parts.Scan, name: str) -> None:
    """Puts calipers of 2 mm in the middle of the red view, for the person to drag into place."""
    ear, side, name = _shown_ear(scan), read(scan).side, name.strip()
    name = next((key for key, each in QUANTITIES.items() if each.title.casefold() == name.casefold()), name)
    if not name or not side or (name in QUANTITIES and QUANTITIES[name].unit != "mm"):
        raise InputError("Type a name for the caliper: your own, or that of a length in the table.")
    if not _caliper_ends(ear, name):
        centre, right = views.red_view()
        edits.place_calipers(scan, side, name, [(centre - right).tolist(), (centre + right).tolist()])
    change(scan, replace(read(scan), caliper=name))
    watcher().update_now()


def _shown_ear(scan: parts.Scan) -> Ear:
    if not (ear := shown_ear(scan)) or not (ear.planes or ear.measurements):
        raise InputError("No measured ear is shown. Show one first.")
    return ear


def shown_ear(scan: parts.Scan | None) -> Ear | None:
    result, side = results.current(scan), read(scan).side
    return result.ears.get(side) if result and side else None


def most_urgent(scan: parts.Scan) -> Side | None:
    """The ear to show first: an atypical one, else the one with the higher score."""
    ears = result.ears if (result := results.current(scan)) else {}
    urgency = {side: (ear.verdict == "atypical", -1 if ear.score is None else ear.score) for side, ear in ears.items()}
    return max(urgency, key=urgency.__getitem__, default=None)
