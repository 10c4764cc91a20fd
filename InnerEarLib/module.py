"""What both entry files build on. Slicer imports this as it starts, so the rest is imported on first use."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic, ScriptedLoadableModuleWidget

from .parts import Scan
from .watcher import watcher

if TYPE_CHECKING:
    from innerear.records.result import Result

    from .panel import Panel

PathLike = str | os.PathLike[str]
THUMBNAIL = Path(__file__).parent / "Resources" / "SimulatedHead.png"


def describe(module: Any, title: str, help_text: str) -> None:
    """Fills in what Slicer shows about a module, and registers the sample scan."""
    module.title, module.categories = title, ["Otolaryngology"]
    module.dependencies = ["Markups", "Segmentations", "Volumes"]
    module.contributors = ["The InnerEar project"]
    module.helpText = f"{help_text}<p>This is research software, not a medical device.</p>"
    module.acknowledgementText = (
        "The models learned from Visible Human Project scans, courtesy of the U.S. National Library of Medicine, "
        "and from the Human bony labyrinth dataset of Wimmer, Anschuetz, Weder, Wagner, Delingette and Caversaccio "
        "(2019), doi:10.5281/zenodo.3355272, CC BY 4.0."
    )
    slicer.app.connect("startupCompleted()", start_up)


@cache
def start_up() -> None:
    watcher()
    if hasattr(slicer.modules, "sampledata"):
        import SampleData

        SampleData.SampleDataLogic.registerCustomSampleDataSource(
            category="InnerEar",
            sampleName="Simulated head",
            uris="simulated",
            fileNames="SimulatedHead.nrrd",
            nodeNames="Simulated head",
            thumbnailFileName=str(THUMBNAIL),
            customDownloader=_simulate_sample,
        )


def _simulate_sample(_: object) -> None:
    with slicer.util.tryWithErrorDisplay("The head could not be simulated.", waitCursor=True):
        SharedLogic().open_sample()


class SharedWidget(ScriptedLoadableModuleWidget):
    panel: "Panel"

    def setup(self) -> None:
        super().setup()
        start_up()  # a module that is added to a running Slicer has missed the signal

    def enter(self) -> None:
        self.panel.enter()

    def exit(self) -> None:
        self.panel.exit()

    def cleanup(self) -> None:
        self.panel.close()


class SharedLogic(ScriptedLoadableModuleLogic):
    """Each call waits for its work, and raises `innerear.InputError` for input that is refused."""

    def open_scan(self, path: PathLike, series: int | None = None) -> Scan:
        """Loads a scan as the command line reads it, and returns its volume node.

        Args:
            path: An image file, a DICOM folder, or one file of a series.
            series: The DICOM series number. By default the most detailed series is loaded, and an ear that it does
                not show is later analysed in another series of the folder.
        """
        from .actions import open_scan

        return open_scan(path, series).wait().scan

    def open_sample(self) -> Scan:
        """Simulates a head whose left ear has no cochlea."""
        from .actions import open_sample

        return open_sample().wait().scan

    def open_result(self, folder: PathLike, scan: Scan | None = None) -> Scan:
        """Adds a result folder to the scene, with its saved corrections. Returns the volume node that shows it.

        Args:
            folder: A result folder, or its `result.json`.
            scan: The volume node that the result was made from; any other is refused. Without one, the result's
                own crops are shown.
        """
        from .folders import open_result

        return open_result(Path(folder), scan)

    def result(self, scan: Scan) -> "Result | None":
        """The volume node's result. None if it has none, or if it or its head landmarks have changed since."""
        from .results import current

        return current(scan)

    def _analyze(self, scan: Scan, out: PathLike | None, **options: Any) -> "Result":
        from .actions import analyze

        return analyze(scan, out, **options).wait()

    def _run_batch(self, inputs: PathLike | Sequence[PathLike], out: PathLike, **options: Any) -> list[Any]:
        from .actions import run_batch

        return run_batch(inputs, out, **options).wait()
