"""A crop of the labyrinth alone: as a user's input, and as a training case."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from innerear_training.cases.labelled import read_case
from innerear_training.evaluation.overlap import dice
from innerear_training.evaluation.simulated import true_labyrinth
from innerear_training.synthesis.crops import Crop, set_into, simulated_host
from innerear_training.synthesis.datasets import normal_ear
from innerear_training.synthesis.requests import ScanRequest, with_real_hosts
from innerear_training.trainers.segmenter import OutlinedEar, SegmenterTrainer
from scipy import ndimage

import innerear
from innerear.bundle.files import load_bundle
from innerear.catalogue.landmarks import EAR, HEAD, from_named, to_named
from innerear.core.geometry import affine_of, distances, transform
from innerear.networks.devices import CPU
from innerear.scan.images import write_image
from innerear.scan.volume import Volume
from innerear.simulate.cases import ear_field, posed_head, scan_case
from innerear.simulate.scanner import Scanner
from innerear.storage.markups import write_points


@pytest.fixture(scope="module")
def ear():
    """A left ear's scan, its landmarks and its true outline."""
    head, rng = posed_head(21), np.random.default_rng(0)
    case = scan_case(head, Scanner(0.25, 0.25, 0.2, noise=60), ear_field(head.points(HEAD), "left", 32, rng), rng)
    return case.scan, case.ears["left"], true_labyrinth(head, "left")


def cropped(ear, margin):
    scan, _, outline = ear
    return scan.crop(transform(outline.affine, np.argwhere(outline.voxels)[:, ::-1]), margin)


def analyse(scan, side="left", out=None):
    return innerear.analyze(scan, out, side=side, progress=None).ears[side or "left"]


def test_a_tight_crop_is_outlined_and_measured_but_gets_no_verdict(ear, tmp_path):
    found = analyse(cropped(ear, 1.5), out=tmp_path)
    assert (found.status, found.verdict, found.score, found.head_landmarks) == ("measured", None, None, {})
    assert dice(Volume.from_image(found.images["labyrinth.seg"]), ear[2]) > 0.9
    assert np.nanmean(distances(from_named(EAR, found.landmarks), ear[1])) < 0.4
    assert 8 < found.measurements["cochlear_a"]["value"] < 10.5 and found.landmarks["carotid_artery"] is None
    assert "cuts off" in found.measurements["aqueduct_midpoint"]["reason"]
    assert found.reason in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_crop_with_room_around_the_labyrinth_gets_a_verdict(ear):
    assert analyse(cropped(ear, 5)).verdict == "typical"


def test_a_crop_is_never_measured_as_the_other_side(ear):
    wrong = analyse(cropped(ear, 1.5), "right")
    assert wrong.status == "not_assessable" and "shows a left labyrinth" in wrong.reason and not wrong.images


def test_a_crop_of_other_bone_or_without_a_side_gets_a_reason(ear):
    scan = cropped(ear, 1.5)
    assert "No labyrinth" in analyse(replace(scan, voxels=scan.voxels[::-1, ::-1].copy())).reason
    assert innerear.analyze(scan, progress=None).ears["right"].status == "not_assessable"


@pytest.fixture(scope="module")
def specimen(ear, tmp_path_factory):
    """A case without a head, with one label for the whole labyrinth, whose top 2 mm were not scanned."""
    folder, scan = tmp_path_factory.mktemp("specimen"), cropped(ear, 2.5)
    write_image(folder / "ct.nrrd", scan.to_image())
    write_image(folder / "labyrinth.nrrd", replace(ear[2], voxels=ear[2].voxels.clip(max=1)).to_image())
    scanned = np.ones_like(scan.voxels)
    scanned[-8:] = 0
    write_image(folder / "scanned.nrrd", replace(scan, voxels=scanned).to_image())
    write_points(folder / "left.mrk.json", to_named(EAR, scan.only_inside(ear[1])))
    (folder / "case.json").write_text(
        json.dumps({"field": "labyrinth", "outline": "whole", "ears": {"left": "normal"}})
    )
    return read_case(folder)


def test_one_label_is_not_read_as_all_cochlea(specimen, ear):
    assert specimen.outlined_ears == specimen.labelled_normal_ears == ["left"]
    labelled = ear[2].voxels > 0
    assert np.mean(specimen.labyrinth("left").voxels[labelled] == ear[2].voxels[labelled]) > 0.93


def test_a_crop_keeps_its_voxels_and_its_side_in_a_head(specimen):
    crop, rng = Crop.of(specimen, "left"), np.random.default_rng(0)
    assert not crop.scanned.voxels[-8:].any() and crop.scanned.voxels[20, 20, 20] == 1
    case, frame = set_into(crop, simulated_host(5, "left", 34), Scanner(0.3, 0.3, 0, 0, 0), 34, rng)
    points = crop.scan.positions()[crop.scanned.voxels == 1][::50]
    assert np.corrcoef(case.scan.sample(points), crop.scan.sample(points))[0, 1] > 0.99
    assert np.linalg.det(frame) < 0 and distances(frame[:3, 3], crop.landmarks[EAR.index("modiolus")]) < 2


def test_air_becomes_fluid_without_moving_the_wall(specimen):
    crop = Crop.of(specimen, "left")
    fluid = replace(crop.outline, voxels=crop.outline.voxels > 0).resample(crop.scan.affine, crop.scan.voxels.shape, 0)
    lumen = ndimage.gaussian_filter(fluid.voxels, 1)
    with_air, with_fluid = (1900 + (inside - 1900) * lumen for inside in (-1000, 20))
    filled = replace(crop, scan=replace(crop.scan, voxels=with_air)).with_fluid().scan.voxels
    assert np.sum(filled < 960) == pytest.approx(np.sum(with_fluid < 960), rel=0.05)
    assert np.sum(with_air.clip(20) < 960) > 1.1 * np.sum(with_fluid < 960), "clipping would"


def test_what_was_not_scanned_stays_out_of_the_segmenters_loss(specimen):
    network, case = load_bundle().segmenter.network, normal_ear(ScanRequest(1, specimen, side="left"))

    def loss(structures):
        example = OutlinedEar.of(replace(case, structures=structures), network.spec, CPU)
        torch.manual_seed(0)
        with torch.no_grad():
            return float(SegmenterTrainer(network, [example], [], 1, frozen_from=0).loss(0, np.random.default_rng(0)))

    padded = Volume(np.pad(case.structures.voxels, 20), case.structures.affine @ affine_of(np.eye(3), -20))
    outside = case.scanned.sample(padded.positions()) == 0
    assert loss(replace(padded, voxels=np.where(outside, 2, padded.voxels))) == pytest.approx(loss(padded))
    assert loss(replace(padded, voxels=padded.voxels.clip(max=1))) == pytest.approx(loss(padded))
    assert loss(replace(padded, voxels=np.where(outside, 0, 2 - padded.voxels))) > 2 * loss(padded)


def test_some_copies_go_into_real_heads(specimen, data):
    head = read_case(data / "heads" / "vh_male")
    requests = with_real_hosts([ScanRequest(seed, specimen, side="left") for seed in range(6)], [specimen, head])
    assert [request.host for request in requests].count(None) == 4
    assert normal_ear(requests[0]).host == head.key


@pytest.mark.parametrize("name", ["T01", "T04"])
def test_a_real_fluid_filled_crop_is_outlined(data, name):
    case = read_case(data / "specimens" / name)
    (side,) = case.located_ears
    found = analyse(case.source, side)
    assert dice(Volume.from_image(found.images["labyrinth.seg"]), case.labyrinth(side)) > 0.88
