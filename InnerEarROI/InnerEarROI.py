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
        """Adds the head landmarks and ear ROIs to the scene, and returns the result. Reviewed landmarks stay.

        Args:
            scan: A volume node.
            out: A folder to write the result to as well.
            **options: `model`, `device`, `seed` and `overwrite`, as for `innerear.analyze`.
        """
        return self._analyze(scan, out, score=False, **options)

    def extract_folder(self, scans: PathLike | Sequence[PathLike], out: PathLike, **options: Any) -> list[Any]:
        """Finds the ROIs of many scans without loading them into the scene. Returns an outcome for each.

        Args:
            scans: Image files, DICOM folders, or folders of them.
            out: The folder for all results and their summary table.
            **options: Those of `innerear.run_batch`.
        """
        return self._run_batch(scans, out, score=False, **options)

    def crop(self, scan: Scan, size: str = "small") -> "dict[Side, Scan]":
        """Returns each ear's ROI, in HU, as a new volume node.

        Args:
            scan: A volume node that has head landmarks.
            size: "tight", "small" or "large".
        """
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
        """Writes the scan, its landmarks and their review states as a training case.

        Args:
            scan: A volume node.
            out: The case's folder.
            patient: A pseudonym, the same for all scans of one person.
            labelled_by: Who reviewed the landmarks.
            ears: "normal", "malformed" or "unknown", for "right" and for "left".
            **options: `overwrite=True` replaces a case in the folder.
        """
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
