"""Steps an annotator through a set of landmarks, the least certain first."""

from collections.abc import Callable

import qt

from innerear.catalogue.landmarks import EAR_SETS, HEAD, SET_TITLES, SIDES, Point, definition, title
from innerear.records.review import Mark, Review, least_certain_first
from InnerEarLib import boxes, landmarks, parts, views
from InnerEarLib.watcher import watcher
from InnerEarLib.widgets import button, collapsible, combo_box, label, row, showing_errors, with_heading

# By title: the group, and its landmarks.
SETS: dict[str, tuple[str, tuple[str, ...]]] = {"Head": ("head", HEAD)} | {
    f"{side.capitalize()} ear, {SET_TITLES[name]}": (side, names) for side in SIDES for name, names in EAR_SETS.items()
}
SPANS = {"head": 50.0, "right": 26.0, "left": 26.0}  # mm
HEAD_NOTE = "The chosen point is yellow; drag it in any view. InnerEar Anomaly uses the ROIs as you leave them."
EAR_NOTE = "Ear landmarks are corrected for training. Correcting them does not change the anomaly scores."


def describe(mark: Mark) -> str:
    if mark.reviewed:
        return "✓ " + mark.state.replace("_", " ")
    if not mark.position:
        return "not placed"
    return "predicted" if mark.spread is None else f"predicted, spread {mark.spread:.2f} mm"


class Guide:
    def __init__(self) -> None:
        self.sets, self.list = combo_box(list(SETS)), qt.QListWidget()
        self.list.toolTip = "The spread is how far apart the agent's repeated searches for the point ended."
        self.list.setFixedHeight(180)
        self.definition, self.count, self.note = label(rich=True), label(), label()
        self.sets.connect("activated(int)", showing_errors(self.start))
        self.list.connect("currentRowChanged(int)", showing_errors(self._picked))
        self.list.connect(
            "clicked(QModelIndex)", showing_errors(self._picked)
        )  # also on the row that is chosen already
        self._confirm = button("Confirm", "The point is right where it is. Goes on to the next.", self._confirmed)
        self._buttons = row(
            self._confirm,
            button("Place", "Your next click in a view sets the point", self._place),
            button("Reset", "Back to the prediction", self._reset),
            button("Not visible", "The scan does not show it. Goes on to the next.", self._not_visible),
        )
        rows = row(self.sets, self.count), self.list, self.definition, self._buttons, self.note
        self.widget = collapsible("Review landmarks, least certain first", *rows)
        self.name: str | None = None
        self._scan: parts.Scan | None = None
        self._order: list[str] = []
        self._seen: tuple[object, Review] = None, {}
        self._refreshing = False

    @property
    def group(self) -> str:
        return SETS[self.sets.currentText][0]

    @property
    def names(self) -> tuple[str, ...]:
        return SETS[self.sets.currentText][1]

    def refresh(self, scan: parts.Scan | None) -> None:
        review, names = landmarks.read(scan, self.group), self.names
        if scan is not self._scan or self.name not in names:
            self._scan, self.name = scan, None
        self._follow_drag(scan, review)
        self._order = least_certain_first(review, names)
        self._fill([f"{title(name)}  —  {describe(review[name])}" for name in self._order])
        self.list.enabled = scan is not None
        self.count.text = f"{sum(review[name].reviewed for name in names)} of {len(names)} reviewed"
        self.note.text = HEAD_NOTE if self.group == "head" else EAR_NOTE
        self._buttons.enabled = self.name is not None
        if self.name is None:
            self.definition.text = "Click a landmark in the list to go to it."
            return
        self._confirm.enabled = review[self.name].position is not None
        side = "" if self.group == "head" else f" ({self.group} ear)"
        node = parts.find(scan, landmarks.key(self.group))
        placing = "<br><b>Click its place in a view.</b>" if node and landmarks.is_placing(node) else ""
        self.definition.text = with_heading(f"{title(self.name)}{side}:", definition(self.name)) + placing

    def draw(self, scan: parts.Scan) -> None:
        self._highlight(scan)
        parts.show_only(scan, [landmarks.key(self.group), *(boxes.KEYS.values() if self.group == "head" else [])])

    def start(self) -> None:
        """Goes to the first point that is still to be reviewed."""
        self.name = None
        self.refresh(self._scan)
        self._go_to_next()

    def go_to(self, name: str | None) -> None:
        landmarks.stop_placing()
        self.name, scan = name, self._scan
        if scan is None:
            return
        if name and (place := self._place_of(scan, name)):
            views.use_bone_window(scan)
            views.look_at(place, boxes.head_axes(scan), SPANS[self.group])
        self.draw(scan)
        watcher().update_now()

    def _follow_drag(self, scan: parts.Scan | None, review: Review) -> None:
        """Selects the point that was just dragged. The views show no labels, so this tells the user its name."""
        (source, before), self._seen = self._seen, ((scan, self.group), review)
        changed = [name for name in self.names if before.get(name) != review[name]]
        if source == (scan, self.group) and len(changed) == 1 and review[changed[0]].state == "moved":
            self.name = changed[0]
            self._highlight(scan)

    def _highlight(self, scan: parts.Scan) -> None:
        if node := parts.find(scan, landmarks.key(self.group)):
            landmarks.highlight(node, self.group, self.names, self.name)

    def _place_of(self, scan: parts.Scan, name: str) -> Point | None:
        """For a point that is still to be placed, the middle of its ear, if that is known."""
        mark, own_side = landmarks.read(scan, self.group)[name], (self.group, name.partition("_")[0])
        middle = next((sizes["small"].centre for side, sizes in boxes.by_side(scan).items() if side in own_side), None)
        return mark.position or mark.prediction or middle

    def _fill(self, texts: list[str]) -> None:
        """Rewrites the rows in place, so that the list does not scroll."""
        self._refreshing = True
        if self.list.count != len(texts):
            self.list.clear()
            self.list.addItems(texts)
        for index, text in enumerate(texts):
            self.list.item(index).setText(text)
        self.list.setCurrentRow(self._order.index(self.name) if self.name else -1)
        self._refreshing = False

    def _picked(self) -> None:
        if not self._refreshing and self.list.currentRow >= 0:
            self.go_to(self._order[self.list.currentRow])

    def _change(self, how: Callable[[Mark], Mark]) -> None:
        assert self.name
        landmarks.stop_placing()
        landmarks.change(self._scan, self.group, self.name, how)

    def _go_to_next(self) -> None:
        review, after = landmarks.read(self._scan, self.group), self._order.index(self.name) + 1 if self.name else 0
        left = [name for name in self._order[after:] + self._order[:after] if not review[name].reviewed]
        self.go_to(left[0] if left else self.name)

    def _confirmed(self) -> None:
        self._change(Mark.confirmed)
        self._go_to_next()

    def _reset(self) -> None:
        self._change(Mark.reset)
        self.go_to(self.name)

    def _not_visible(self) -> None:
        self._change(Mark.not_visible)
        self._go_to_next()

    def _place(self) -> None:
        assert self.name
        landmarks.start_placing(self._scan, self.group, self.name)
        self.draw(self._scan)
