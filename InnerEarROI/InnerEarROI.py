"""Finds the head landmarks and both ear ROIs in a CT, and lets an annotator correct them."""

import sys
from collections.abc import Mapping, Sequence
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
    from innerear.storage.training_case import EarLabel

HELP = """
<p>Finds 11 head landmarks in a CT, aligns the head and puts a box around each inner ear. Choose a scan and press
<b>Find landmarks</b>. Drag a point to correct it, or step through the list; InnerEar Anomaly then uses the corrected
boxes. Reviewed scans can be saved as training cases, one by one or from a worklist.</p>
"""


class InnerEarROI(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        describe(parent, "InnerEar ROI", HELP)


class InnerEarROIWidget(SharedWidget):
    def setup(self) -> None:
        from InnerEarROILib.panel import RoiPanel

        super().setup()
        self.logic = InnerEarROILogic()
        self.panel = RoiPanel(self.layout)


class InnerEarROILogic(SharedLogic):
    def extract_rois(self, scan: Scan, out: PathLike | None = None, **options: Any) -> "Result":
        """Adds a volume node's head landmarks and ear ROIs to the scene. Corrected landmarks stay.

        With `out` it also writes the result folder. Options: model, device, seed and overwrite.
        """
        return self._analyze(scan, out, score=False, **options)

    def extract_folder(self, scans: PathLike | Sequence[PathLike], out: PathLike, **options: Any) -> list[Any]:
        """Runs `innerear.run_batch` up to the ROIs; its options and outcomes are these. The scene is not touched."""
        return self._run_batch(scans, out, score=False, **options)

    def crop(self, scan: Scan, size: str = "small") -> "dict[Side, Scan]":
        """Each ear's tight, small or large ROI as a new volume node."""
        from InnerEarROILib.export import crop

        return crop(scan, size).wait()

    def save_training_case(
        self,
        scan: Scan,
        out: PathLike,
        patient: str,
        labelled_by: str,
        ears: "Mapping[Side, EarLabel]",
        **options: bool,
    ) -> None:
        """`ears` says of each side: normal, malformed or unknown. Option: overwrite."""
        from InnerEarROILib.export import Labels, save_case

        save_case(scan, Path(out), Labels(patient, labelled_by, dict(ears)), **options).wait()


class InnerEarROITest(ScriptedLoadableModuleTest):
    def setUp(self) -> None:
        slicer.mrmlScene.Clear()

    def runTest(self) -> None:
        self.setUp()
        self.test_each_ear_is_cropped_on_its_own_side()

    def test_each_ear_is_cropped_on_its_own_side(self) -> None:
        self.delayDisplay("Finding the ears of a simulated head")
        logic = InnerEarROILogic()
        scan = logic.open_sample()
        logic.extract_rois(scan)
        crops = logic.crop(scan)
        self.assertGreater(crops["right"].GetOrigin()[0], crops["left"].GetOrigin()[0] + 40)  # RAS
        self.assertGreater(slicer.util.arrayFromVolume(crops["right"]).max(), 1200)  # the otic capsule
        self.delayDisplay("Test passed")
