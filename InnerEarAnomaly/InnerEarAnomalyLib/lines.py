"""Measurements as line markups that can be dragged."""

from innerear.catalogue.landmarks import Side
from innerear.records.result import Ear
from InnerEarLib import edits, parts, tables
from InnerEarLib.coordinates import flip


def draw(scan: parts.Scan, side: Side, ear: Ear, name: str) -> parts.Node:
    ends = ear.measurements[name]["ends"]
    assert ends is not None
    # A corrected landmark or outline moves automatic calipers, so their line is then drawn anew.
    line = parts.find(scan, edits.line_key(side, name))
    if line and (name in edits.of_ear(scan, side).calipers or parts.read_record(line)["ends"] == ends):
        return line
    line = parts.add(scan, edits.line_key(side, name), "vtkMRMLMarkupsLineNode", "")
    line.SetName(f"{side[0].upper()} {tables.measurement_title(name)}")  # the views show it beside the length
    parts.write_record(line, {"ends": ends})
    line.CreateDefaultDisplayNodes()
    for end in flip(ends):
        line.AddControlPoint(end.tolist())
    line.SetFixedNumberOfControlPoints(True)
    display = line.GetDisplayNode()
    display.SetSelectedColor(1, 0.88, 0.3)
    display.SetGlyphScale(1.5)
    display.SetTextScale(2.5)
    return line
