"""Each ear is judged on its own: spoiled ones get a reason, and sound ones are not refused."""

from dataclasses import replace

import numpy as np
import pytest
from dicom_series import write_series
from scipy import ndimage

import innerear
from innerear.catalogue.landmarks import EAR, EAR_SETS, rows
from innerear.catalogue.malformations import MALFORMATIONS
from innerear.core.geometry import affine_of, distances, present
from innerear.scan import quality
from innerear.scan.intensity import to_hounsfield
from innerear.scan.volume import Volume
from innerear.simulate import AGES, PROTOCOLS
from innerear.simulate.cases import posed_head, scan_case
from innerear.simulate.scanner import Scanner, draw_scanner

BONE_KERNEL = Scanner(pixel=0.4, slice=0.5, blur=0.25, sharpening=0.6, noise=80)


def scan_right_ear(scanner, seed=3, malformation=None, age=None):
    head = posed_head(seed, malformation and {"right": malformation}, age=age)
    centre = head.points(["right_cochlear_base", "right_superior_canal_peak"]).mean(axis=0)
    return scan_case(head, scanner, centre + np.array([[-22], [22]]), np.random.default_rng(seed))


@pytest.fixture(scope="module")
def ear():
    return scan_right_ear(BONE_KERNEL)


def judge(case, scan=None):
    scan = scan or case.scan
    labyrinth = np.vstack([case.ears["right"][rows(EAR, EAR_SETS["labyrinth"])], case.head[[0, 1, 3]]])
    labyrinth = labyrinth[present(labyrinth)]
    return quality.why_unscorable(scan, labyrinth, case.head[:2].mean(axis=0), quality.resolution_at(scan, labyrinth))


def with_voxels(scan, voxels):
    return replace(scan, voxels=voxels.round().astype(np.int16))


def thickened(scan, thickness, order):
    """As if scanned in thick slices, and resampled to 0.4 mm."""
    count = round(thickness / scan.spacing[2])
    slabs = scan.voxels[: len(scan.voxels) // count * count].reshape(-1, count, *scan.voxels.shape[1:]).mean(axis=1)
    places = np.arange(0.1, len(slabs) - 1, 0.4 / thickness)
    weights = [ndimage.map_coordinates(row, [places], order=order, mode="nearest") for row in np.eye(len(slabs))]
    grid = affine_of(np.diag([1, 1, 0.4 / scan.spacing[2]]), (0, 0, 0.6 * count - 0.5))
    return with_voxels(Volume(slabs, scan.affine @ grid), np.tensordot(np.transpose(weights), slabs, 1))


def with_electrode(case, value, top):
    turn = case.ears["right"][rows(EAR, ["basal_turn_inferior", "basal_turn_medial", "basal_turn_superior"])]
    path = np.concatenate([np.linspace(turn[0], turn[1], 30), np.linspace(turn[1], turn[2], 30)])
    wire = np.zeros(case.scan.voxels.shape, dtype=np.float32)
    wire[tuple(case.scan.to_index(path).round().astype(int).T[::-1])] = value
    voxels = case.scan.voxels + ndimage.gaussian_filter(wire, 0.3 / case.scan.spacing[::-1])
    return with_voxels(case.scan, voxels.clip(max=top))


def with_noise(scan, deviation):
    return with_voxels(scan, scan.voxels + np.random.default_rng(0).normal(0, deviation, scan.voxels.shape))


@pytest.mark.parametrize("seed", range(len(MALFORMATIONS)))
def test_no_protocol_age_or_malformation_is_refused(seed):
    scanner = draw_scanner(np.random.default_rng(seed), PROTOCOLS[seed % len(PROTOCOLS)], finest=0.3)
    case = scan_right_ear(scanner, seed, MALFORMATIONS[seed], AGES[seed % len(AGES)])
    assert judge(case, to_hounsfield(case.scan, case.head)) is None


@pytest.mark.parametrize("order", [0, 1, 3])
@pytest.mark.parametrize("thickness", [1.5, 2, 3, 5])
def test_resampling_does_not_hide_the_slice_thickness(ear, thickness, order):
    scan = thickened(ear.scan, thickness, order)
    assert 0.75 * thickness < quality.resolution_at(scan, ear.head[:4]) <= thickness + quality.TOLERANCE
    assert judge(ear, scan) is None if thickness <= 1.5 else "slice thickness" in judge(ear, scan)


@pytest.mark.parametrize(("missing", "refused"), [(2, False), (4, True)])
def test_interpolation_does_not_hide_a_gap(ear, missing, refused):
    voxels, first = ear.scan.voxels.copy(), round(ear.scan.to_index(ear.head[0])[2])
    voxels[first : first + missing + 2] = np.linspace(voxels[first], voxels[first + missing + 1], missing + 2)
    assert ("slice thickness or spacing" in str(judge(ear, replace(ear.scan, voxels=voxels)))) == refused


def test_thick_slices_at_a_fine_step_are_refused(ear):
    voxels = ndimage.gaussian_filter1d(ear.scan.voxels.astype(float), 1.5 / ear.scan.spacing[2], axis=0)
    assert "thick slices" in judge(ear, with_voxels(ear.scan, voxels))


@pytest.mark.parametrize(("motion", "reason"), [(0.5, None), (2, quality.MOTION), (4, quality.MOTION)])
def test_a_double_outline_is_motion(motion, reason):
    assert judge(scan_right_ear(replace(BONE_KERNEL, motion=motion))) == reason


def test_a_step_between_slices_is_motion(ear):
    voxels, first = ear.scan.voxels.copy(), round(ear.scan.to_index(ear.head[0])[2])
    voxels[first:] = np.roll(voxels[first:], 5, axis=1)
    assert judge(ear, replace(ear.scan, voxels=voxels)) == quality.MOTION


@pytest.mark.parametrize("top", [3071, 4000])
def test_an_electrode_is_metal(ear, top):
    assert judge(ear, with_electrode(ear, 30000, top)) == quality.METAL


@pytest.mark.parametrize(("density", "noise"), [(2400, 100), (2800, 200), (3071, 0), (1500, 600)])
def test_bone_in_place_of_the_cochlea_is_not_metal(ear, density, noise):
    voxels = ear.scan.voxels.astype(float)
    cochlea = distances(ear.scan.positions(), ear.head[:2].mean(axis=0)) < 4.5
    voxels[cochlea] = density
    voxels += 0.8 * cochlea * (voxels - ndimage.gaussian_filter(voxels, (0, 1.2, 1.2)))
    voxels[cochlea] += np.random.default_rng(0).normal(0, noise, cochlea.sum())
    assert judge(ear, with_voxels(ear.scan, voxels.clip(max=3071))) is None


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda scan: with_noise(scan, 200), "None"),
        (lambda scan: with_voxels(scan, ndimage.gaussian_filter(scan.voxels.astype(float), 2)), "None"),
        (lambda scan: with_noise(scan, 600), "Noise"),
        (lambda scan: with_voxels(scan, scan.voxels.clip(max=1200)), "windowed"),
        (lambda scan: with_voxels(scan, scan.voxels * 0), "blank"),
    ],
)
def test_noise_blur_and_windows(ear, spoil, cause):
    assert cause in str(judge(ear, spoil(ear.scan)))


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.filterwarnings("error")
def test_any_scrap_of_a_scan_gets_a_reason_or_none(ear, seed):
    rng = np.random.default_rng(seed)
    k, j, i = rng.integers(8, 40, 3)
    voxels = ear.scan.voxels[-k:, -j:, -i:] if seed % 4 else np.full((k, j, i), 900, dtype=np.int16)
    fault = quality.likely_fault(Volume(voxels, affine_of(np.diag(0.05 * 40 ** rng.random(3)))))
    assert fault is None or fault.endswith(".")


def test_an_implant_rules_out_only_its_own_ear(case, result):
    right, left = innerear.analyze(with_electrode(case, 20000, 3071)).ears.values()
    assert (right.status, right.reason, right.score) == ("not_assessable", quality.METAL, None)
    assert right.boxes and left.verdict == result.ears["left"].verdict


def test_motion_rules_out_only_the_ear_that_it_spoils(case):
    voxels = case.scan.voxels.copy()
    left_half = voxels[:, :, case.scan.size[0] // 2 :]
    left_half[:] = (left_half + np.roll(left_half, 4, axis=1)) // 2
    right, left = innerear.analyze(replace(case.scan, voxels=voxels)).ears.values()
    assert (right.status, left.status) == ("scored", "not_assessable")
    assert "motion" in left.reason


def test_a_gap_rules_out_scoring_only_at_the_ear(case, tmp_path):
    first = round(case.scan.to_index(case.head[0])[2])
    write_series(
        tmp_path, case.scan, [plane for plane in range(len(case.scan.voxels)) if plane not in (first, first + 1)]
    )
    ear = innerear.analyze(tmp_path, side="right").ears["right"]
    assert ear.status == "not_assessable" and "2.70 mm" in ear.reason and ear.boxes


def test_hidden_thick_slices_still_give_landmarks_and_rois(case):
    result = innerear.analyze(thickened(case.scan, 2.7, order=1))
    assert all("slice thickness" in ear.reason and ear.boxes and not ear.verdict for ear in result.ears.values())


def test_a_chest_is_not_scored():
    z, y, x = np.ogrid[-60:60:1.5, -120:120:1.5, -170:170:1.5]
    body, lungs = np.hypot(x / 160, y / 110), np.hypot((np.abs(x) - 70) / 55, y / 70)
    bone = (np.hypot(x, y - 75) < 18) | ((np.abs(body - 0.88) < 0.03) & (z % 25 < 11))
    voxels = np.select([bone, lungs < 1, body < 1], [900, -850, 40], -1000)
    result = innerear.analyze(with_noise(Volume(voxels, affine_of(np.eye(3) * 1.5)), 20))
    assert all(ear.status == "not_assessable" and "not found" in ear.reason for ear in result.ears.values())
