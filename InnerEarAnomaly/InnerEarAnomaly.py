"""Scores both inner ears of a head CT, and shows where an ear differs from normal."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModule, ScriptedLoadableModuleTest

# In a source folder the shared packages lie one level up. In a built extension they lie beside this file.
if (Path(__file__).parents[1] / "InnerEarLib").is_dir():
    sys.path.append(str(Path(__file__).parents[1]))

from InnerEarLib.module import PathLike, SharedLogic, SharedWidget, describe
from InnerEarLib.parts import Scan

if TYPE_CHECKING:
    from innerear import Result
    from innerear.catalogue.landmarks import Side

HELP = """
<p>Flags inner ears that differ from normal, as a check for congenital malformations. Choose a head or temporal-bone
CT and press <b>Analyse both ears</b>. Then click an ear's card to see it with its heatmap.</p>
<p>To try it, load <b>Simulated head</b> in Sample Data. If an ear is not found, place its landmarks in
InnerEar ROI.</p>
"""


class InnerEarAnomaly(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        describe(parent, "InnerEar Anomaly", HELP)


class InnerEarAnomalyWidget(SharedWidget):
    def setup(self) -> None:
        from InnerEarAnomalyLib.panel import AnomalyPanel

        super().setup()
        self.logic = InnerEarAnomalyLogic()
        self.panel = AnomalyPanel(self.layout)


class InnerEarAnomalyLogic(SharedLogic):
    def analyze(self, scan: Scan, out: PathLike | None = None, **options: Any) -> "Result":
        """Scores both ears, adds the result to the scene and returns it. Reviewed head landmarks are used.

        Args:
            scan: A volume node.
            out: A folder to write the result to as well.
            **options: `model`, `device`, `seed` and `overwrite`, as for `innerear.analyze`.
        """
        return self._analyze(scan, out, **options)

    def analyze_folder(self, scans: PathLike | Sequence[PathLike], out: PathLike, **options: Any) -> list[Any]:
        """Scores many scans without loading them into the scene. Returns an outcome for each.

        Args:
            scans: Image files, DICOM folders, or folders of them.
            out: The folder for all results and their summary table.
            **options: Those of `innerear.run_batch`.
        """
        return self._run_batch(scans, out, **options)

    def show_ear(self, scan: Scan, side: "Side") -> None:
        """Centres the views on an ear, with its heatmap and landmarks.

        Args:
            scan: A volume node that has a result.
            side: The patient's "right" or "left" ear.
        """
        from InnerEarAnomalyLib.display import show_ear

        show_ear(scan, side)

    def save_report(self, scan: Scan, path: PathLike, label: str | None = None) -> None:
        """Writes the report, with any corrections.

        Args:
            scan: A volume node that has a result.
            path: The HTML file to write.
            label: Heads each page; by default the result's own label.
        """
        from InnerEarLib.handover import save_report

        save_report(scan, Path(path), label).wait()

    def export(
        self, scan: Scan, out: PathLike, format: str, source: PathLike | None = None, **options: Any
    ) -> list[Path]:
        """Writes the result with any corrections, as `innerear.export_result` does. Returns the files.

        Args:
            scan: A volume node that has a result.
            out: The folder to write.
            format: "dicom" or "stl".
            source: For DICOM, the folder that the scan came from.
            **options: `overwrite`.
        """
        from InnerEarLib.handover import export

        return [*map(Path, export(scan, Path(out), format, Path(source) if source else None, **options).wait())]


class InnerEarAnomalyTest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def runTest(self) -> None:
        self.setUp()
        self.test_a_missing_cochlea_is_flagged()

    def test_a_missing_cochlea_is_flagged(self) -> None:
        self.delayDisplay("Analysing a simulated head with no left cochlea")
        logic = InnerEarAnomalyLogic()
        scan = logic.open_sample()
        ears = logic.analyze(scan).ears
        self.assertEqual((ears["right"].verdict, ears["left"].verdict), ("typical", "atypical"))
        logic.show_ear(scan, "left")
        self.delayDisplay("Test passed")
