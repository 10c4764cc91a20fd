"""What 0.2.0 writes opens, whole, in every later release."""

import shutil
from pathlib import Path

import pytest
from innerear_training.cases.labelled import read_case

import innerear
from innerear.bundle.files import load_bundle
from innerear.catalogue.hazards import HAZARDS
from innerear.catalogue.structures import Structure
from innerear.export.report import report_html


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    shutil.unpack_archive(Path(__file__).parent / "format_2" / "files.zip", folder := tmp_path_factory.mktemp("stored"))
    return folder


def test_the_result_opens_with_its_corrections(stored):
    result = innerear.load_result(stored / "result")
    ear = result.ears["left"]
    assert (ear.verdict, ear.patterns[0]["name"]) == ("atypical", "incomplete_partition_2")
    assert ear.measurements["cochlear_b"]["value"] == 6 != ear.automatic.measurements["cochlear_b"]["value"]
    assert ear.corrections.dismissed == ["aqueduct_operculum"] and ear.landmarks["jugular_bulb"] == (33, 9, -9)
    assert ear.surgical.keys() <= HAZARDS.keys() and len(ear.surgical) == 12 and ear.insertion["open_length"] > 10
    assert ear.outline("anatomy") is ear.images["anatomy.corrected.seg"] and "are fused" in report_html(result)


def test_the_training_case_opens(stored):
    case = read_case(stored / "case")
    assert case.ear_labels["left"] == "malformed" and list(case.corrections("left").calipers) == ["cochlear_b"]
    assert Structure.MALLEUS in case.anatomy("left").voxels and Structure.INCUS not in case.anatomy("left").voxels


def test_the_bundle_opens(stored):
    bundle = load_bundle(stored / "bundle")
    assert len(bundle.models) == 7 and bundle.calibration.threshold == pytest.approx(1.2058, abs=1e-4)
    assert bundle.middle_ear.network.spec.block.spacing == 0.4 and "cochlear_a" in bundle.accuracy.from_specimens
