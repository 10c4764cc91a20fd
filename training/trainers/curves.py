"""Plots the learning curves of a folder of checkpoints."""

from math import ceil
from pathlib import Path

from matplotlib.figure import Figure

from ..stages import LANDMARK_SETS, STAGES
from .checkpoints import learning_curve

UNITS = {stage.name: stage.error_unit for stage in STAGES}


def plot_curves(checkpoints: Path, picture: Path) -> None:
    """One panel for each network of the new bundle.

    Args:
        checkpoints: The run's folder of checkpoints.
        picture: The PNG file to write.
    """
    curves = {path.stem: learning_curve(path) for path in sorted(checkpoints.glob("*.pt")) if "_fold_" not in path.stem}
    curves = {name: curve for name, curve in curves.items() if curve[-1].update}
    if not curves:
        return
    columns = min(len(curves), 3)
    rows = ceil(len(curves) / columns)
    figure = Figure(figsize=(5.5 * columns, 3.8 * rows), layout="constrained")
    for number, (name, curve) in enumerate(curves.items(), 1):
        updates, losses, errors, _ = zip(*curve, strict=True)
        best, axes = min(curve, key=lambda point: point.error), figure.add_subplot(rows, columns, number)
        axes.plot(updates, errors, "o-", color="tab:blue")
        axes.plot(best.update, best.error, "*", color="tab:blue", markersize=16, label="kept")
        axes.set_ylabel(f"validation, {UNITS.get(name.partition('_')[0], LANDMARK_SETS.error_unit)}", color="tab:blue")
        axes.set(title=name, xlabel="updates", ylim=(0, 1.25 * max(errors)))
        axes.legend(loc="lower left")
        beside = axes.twinx()
        beside.plot(updates, losses, ".--", color="tab:gray")
        beside.set_ylabel("training loss", color="tab:gray")
    figure.savefig(picture, dpi=100)
