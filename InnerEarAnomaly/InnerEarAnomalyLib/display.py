"""Shows one ear's result in the slice views and in 3D."""

from dataclasses import dataclass, replace

import numpy as np

from innerear.anatomy.planes import TITLES, through_calipers
from innerear.catalogue.landmarks import Side
from innerear.catalogue.measurements import QUANTITIES
from innerear.core.errors import InputError
from innerear.records.result import Ear
from InnerEarLib import parts, results, views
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


def read(scan: parts.Scan | None) -> Display:
    return Display(**parts.read_record(parts.find(scan, results.RECORD), ATTRIBUTE))


def change(scan: parts.Scan, display: Display) -> None:
    if node := parts.find(scan, results.RECORD):
        parts.write_record(node, vars(display), ATTRIBUTE)
        draw(scan)


def draw(scan: parts.Scan) -> None:
    """The chosen ear's overlays, and no others."""
    display, result, shown, overlay = read(scan), results.current(scan), [], None
    if result and display.side and (ear := result.ears.get(display.side)) and ear.status == "scored":
        shown += markers.draw(scan, display.side, ear)
        if overlay := parts.find(scan, results.key(display.side, "heatmap")):
            shown.append(heatmap.draw(scan, display.side, overlay, display.threshold, display.opacity))
            if parts.find(scan, results.key(display.side, "labyrinth.seg")):
                shown.append(labyrinth.draw(scan, display.side, display.threshold, display.opacity))
        if display.caliper and ear.measurements[display.caliper]["ends"]:
            shown.append(lines.draw(scan, display.side, ear, display.caliper))
    views.set_overlay(scan, overlay, display.opacity)
    parts.show_only(scan, [parts.key_of(node) for node in shown])


def show_ear(scan: parts.Scan, side: Side) -> None:
    if not (result := results.current(scan)) or side not in result.ears:
        raise InputError(f"{scan.GetName()} has no current result for a {side} ear. Analyse it first.")
    views.set_background(scan)
    views.use_bone_window(scan)
    change(scan, replace(read(scan), side=side, plane=None, caliper=None))
    ear = result.ears[side]
    if ear.boxes:
        # From the ear's own side, the front and above: the cochlea then hides nothing of the canals.
        eye = (-1 if side == "right" else 1, -1.2, 0.7)
        box = ear.boxes["small"]
        views.look_at(box.centre, np.reshape(box.orientation, (3, 3)), SPAN, eye)
    else:
        views.show_scan(scan)


def show_plane(scan: parts.Scan, name: str) -> None:
    """Of the ear that is shown."""
    if not (plane := _shown_ear(scan).planes.get(name)):
        raise InputError(f"This ear has no plane {name!r}. Use one of: {', '.join(TITLES)}.")
    change(scan, replace(read(scan), plane=name, caliper=None))
    views.show_plane(plane["centre"], plane["right"], plane["up"])
    watcher().settle()


def show_calipers(scan: parts.Scan, name: str | None) -> None:
    """In their standard plane, tilted as little as it takes to hold both ends."""
    ear = _shown_ear(scan)
    plane_name = (name and QUANTITIES[name].plane) or "axial"
    change(scan, replace(read(scan), plane=plane_name, caliper=name))
    if name and (ends := ear.measurements[name]["ends"]):
        plane = through_calipers(ear.planes[plane_name], np.array(ends))
        views.show_plane(plane["centre"], plane["right"], plane["up"])
    watcher().settle()


def _shown_ear(scan: parts.Scan) -> Ear:
    if not (ear := shown_ear(scan)) or ear.status != "scored":
        raise InputError("No scored ear is shown. Show one first.")
    return ear


def shown_ear(scan: parts.Scan | None) -> Ear | None:
    result, side = results.current(scan), read(scan).side
    return result.ears.get(side) if result and side else None


def most_urgent(scan: parts.Scan) -> Side | None:
    """An atypical ear before a typical one, and that before one without a score."""
    ears = result.ears if (result := results.current(scan)) else {}
    urgency = {side: (ear.verdict == "atypical", -1 if ear.score is None else ear.score) for side, ear in ears.items()}
    return max(urgency, key=urgency.__getitem__, default=None)
