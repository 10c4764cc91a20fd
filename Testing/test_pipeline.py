import json
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from dicom_series import write_series

import innerear
from innerear.bundle.files import load_bundle
from innerear.catalogue.landmarks import EAR, EAR_SETS, HEAD, SIDES, from_named, mirrored_rows, rows, to_named
from innerear.core.geometry import MIRROR, affine_of, distances, rotation, transform
from innerear.core.progress import no_progress
from innerear.pipeline import Options, run_pipeline
from innerear.scan.volume import Volume
from innerear.simulate.cases import ear_field, posed_head, scan_case, simulate_head, slab_field
from innerear.simulate.scanner import Scanner
from innerear.storage.markups import read_points, write_points

LABYRINTH = rows(EAR, EAR_SETS["labyrinth"])


def head_points(result):
    return from_named(HEAD, result.head.landmarks)


def verdicts(result):
    return [ear.verdict for ear in result.ears.values()]


def test_landmarks_are_where_the_simulator_put_them(case, result):
    assert distances(head_points(result), case.head).mean() < 1
    errors = distances(from_named(EAR, result.ears["right"].landmarks), case.ears["right"])
    assert errors[LABYRINTH].mean() < 0.5
    assert errors.max() < 6


def test_the_ear_without_a_cochlea_is_flagged_for_its_cochlea(case, result):
    assert verdicts(result) == ["typical", "atypical"]
    left = result.ears["left"]
    assert sum(left.shares.values()) == pytest.approx(1)
    assert sum(share for name, share in left.shares.items() if "turn" in name or "nerve_canal" in name) > 0.6
    heatmap = Volume.from_image(left.images["heatmap"])
    peak = heatmap.positions().reshape(-1, 3)[heatmap.voxels.argmax()]
    assert distances(peak, case.head[rows(HEAD, ["left_cochlear_apex", "left_cochlear_base"])].mean(axis=0)) < 5
    assert heatmap.voxels.max() > 1.5 * sitk.GetArrayFromImage(result.ears["right"].images["heatmap"]).max()


def test_the_right_ear_is_the_patients_right(case, result):
    """In LPS the right has the lower x. Mirroring the patient moves the malformation; reordering voxels does not."""
    right, left = (result.ears[side].landmarks["vestibule"] for side in SIDES)
    assert right[0] < 0 < left[0]
    reordered = sitk.PermuteAxes(sitk.Flip(case.scan.to_image(), [True, False, True]), [2, 0, 1])
    same = innerear.analyze(reordered)
    assert verdicts(same) == ["typical", "atypical"]
    assert distances(head_points(same), head_points(result)).max() < 0.5
    mirrored = innerear.analyze(replace(case.scan, affine=affine_of(MIRROR) @ case.scan.affine).to_image())
    assert verdicts(mirrored) == ["atypical", "typical"]


@pytest.mark.parametrize("side", SIDES)
def test_written_files_overlay_the_scan(scan_file, out, result, side):
    scan = sitk.ReadImage(str(scan_file))
    for name in ("roi", "roi_tight"):
        crop = sitk.ReadImage(str(out / side / f"{name}.nrrd"))
        expected = sitk.Resample(scan, crop, interpolator=sitk.sitkLinear)
        assert np.abs(sitk.GetArrayFromImage(crop) - sitk.GetArrayFromImage(expected)).max() <= 2
    roi, heatmap = (Volume.from_image(sitk.ReadImage(str(out / side / f"{n}.nrrd"))) for n in ("roi", "heatmap"))
    assert roi.voxels.shape == (128, 128, 128)
    assert roi.size * roi.spacing == pytest.approx([32.1] * 3)
    assert np.linalg.det(roi.affine) > 0 and np.linalg.det(heatmap.affine) > 0
    assert heatmap.contains(read_points(out / side / "landmarks.mrk.json", EAR)[LABYRINTH]).all()
    for box in json.loads((out / side / "roi.mrk.json").read_text())["markups"]:
        assert box["center"] == pytest.approx(roi.corners().mean(axis=0))
    assert read_points(out / "head.mrk.json", HEAD) == pytest.approx(head_points(result))


def test_a_result_loads_as_it_was_returned(out, result):
    loaded = innerear.load_result(out)
    assert loaded == result
    assert set(loaded.ears["left"].images) == {
        "roi", "roi_tight", "roi_large", "context", "heatmap", "labyrinth.seg", "anatomy.seg"
    }  # fmt: skip


def test_the_same_seed_gives_the_same_result_for_one_ear_or_both(scan_file, result):
    again = innerear.analyze(scan_file, side="left")
    assert (again.head, again.ears) == (result.head, {"left": result.ears["left"]})


def test_a_turned_head_gives_turned_landmarks(case, result):
    turn = affine_of(rotation((-20, 10, 12)), (100, -50, 900))
    turned = innerear.extract_rois(replace(case.scan, affine=turn @ case.scan.affine).to_image())
    assert distances(head_points(turned), transform(turn, head_points(result))).max() < 0.7
    assert [(ear.status, ear.score) for ear in turned.ears.values()] == [("located", None)] * 2


def test_a_neck_and_chest_below_the_head_do_not_matter():
    case = simulate_head(5, scanner=Scanner(1.2, 1.5, 0.5), field=np.array([(-180, -125, -300), (180, 140, 150)]))
    assert distances(head_points(innerear.extract_rois(case.scan.to_image())), case.head).mean() < 1.5


def test_dicom_gives_the_same_result_and_no_identity(case, result, tmp_path):
    write_series(tmp_path / "Secret", case.scan)
    assert innerear.analyze(tmp_path / "Secret", tmp_path / "out").ears["left"].score == pytest.approx(
        result.ears["left"].score, rel=0.02
    )
    assert not any(b"secret" in path.read_bytes().lower() for path in (tmp_path / "out").rglob("*.*"))


def test_thick_slices_are_located_but_not_scored(case, tmp_path):
    write_series(tmp_path, case.scan, SliceThickness=3)
    for ear in innerear.analyze(tmp_path).ears.values():
        assert (ear.status, ear.verdict, ear.score) == ("not_assessable", None, None)
        assert "3.00 mm" in ear.reason and ear.boxes


def test_an_ear_that_the_scan_cuts_is_not_scored(case):
    cut = case.scan.crop(np.array([(-99, -130, case.head[[0, 5], 2].max() - 3), (99, 110, 80)]), margin=0)
    assert verdicts(innerear.analyze(cut.to_image())) == [None, None]


@pytest.mark.parametrize("heights", [(25, 75), (-55, -22)])
def test_a_scan_without_ears_is_not_scored(case, heights):
    part = case.scan.crop(np.column_stack([(-99, 99), (-130, 110), heights]), margin=0)
    assert verdicts(innerear.analyze(part.to_image())) == [None, None]


@pytest.mark.parametrize("flips", [(1, -1, 1), (1, 1, -1), (-1, -1, 1), (-1, 1, -1)])
def test_a_header_that_contradicts_the_anatomy_is_not_scored(case, flips):
    wrong = replace(case.scan, affine=affine_of(np.diag(flips)) @ case.scan.affine)
    assert verdicts(innerear.analyze(wrong.to_image())) == [None, None]


def test_a_face_outside_the_field_has_no_nasion(case):
    result = innerear.analyze(case.scan.crop(np.array([(-99, -55, -60), (99, 110, 80)]), margin=0).to_image())
    assert (result.head.landmarks["nasion"], result.head.pose_method) == (None, "rigid_fit")
    assert verdicts(result) == ["typical", "atypical"]


def test_given_landmarks_replace_the_search(case, scan_file, tmp_path):
    path = tmp_path / "head.corrected.mrk.json"
    write_points(path, to_named(HEAD, case.head))
    result = innerear.extract_rois(scan_file, landmarks=path)
    assert head_points(result) == pytest.approx(case.head, abs=1e-3)
    assert result.head.source == "given"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda points: to_named(HEAD, points[mirrored_rows(HEAD)]), "Swap their names"),
        (lambda points: to_named(HEAD, points + 500), "outside the scan"),
        (lambda points: to_named(HEAD, points[[0, 1, 3, 2, *range(4, 11)]]), "do not form a right ear"),
        (lambda points: to_named(HEAD[:4], points[5:9]), "do not form a right ear"),
        (lambda points: {"nose": (0, 0, 0)}, "unknown landmark 'nose'"),
        (lambda points: {"nasion": (0, 0, 0)}, "neither ear"),
    ],
)
def test_wrong_landmarks_are_refused(case, scan_file, tmp_path, spoil, cause):
    write_points(tmp_path / "head.mrk.json", spoil(case.head))
    with pytest.raises(innerear.InputError, match=cause):
        innerear.extract_rois(scan_file, landmarks=tmp_path / "head.mrk.json")


@pytest.mark.parametrize(
    ("side", "width", "age"), [("right", 31, "adult"), ("left", 45, "infant"), ("left", 100, "adult")]
)
def test_a_one_ear_scan_is_scored_on_its_own_side_only(side, width, age):
    head, rng, other = posed_head(width, age=age), np.random.default_rng(0), SIDES[side == "right"]
    field = ear_field(head.points(HEAD), side, width, rng)
    field[:, 0] += (width - 31) / 4 * (-1 if side == "right" else 1)
    case = scan_case(head, Scanner(), field, rng)
    result = innerear.analyze(case.scan)
    assert (result.ears[side].verdict, result.ears[other].verdict) == ("typical", None)
    assert distances(from_named(EAR, result.ears[side].landmarks), case.ears[side])[LABYRINTH].mean() < 0.5
    assert result.head is None
    wrong = innerear.analyze(case.scan, side=other).ears[other]
    assert wrong.status == "not_assessable" and f"only the {side} ear" in wrong.reason


def test_an_infants_slab_is_scored_although_one_bone_has_no_labyrinth():
    head = posed_head(8, {"right": "labyrinthine_aplasia"}, age="infant", severity=1)
    case = scan_case(head, Scanner(), slab_field(head.points(HEAD)), np.random.default_rng(0))
    result = innerear.analyze(case.scan)
    assert verdicts(result) == ["atypical", "typical"]
    assert (result.head.landmarks["nasion"], result.head.pose_method) == (None, "rigid_fit")
    assert distances(np.array(result.ears["right"].boxes["small"].centre), case.head[:2].mean(axis=0)) < 2
    assert not sitk.GetArrayFromImage(result.ears["right"].images["labyrinth.seg"]).any()


def test_noise_and_blur_do_not_light_the_heatmap(result):
    def hottest(**scanner):
        head, rng = posed_head(3), np.random.default_rng(0)
        scan = scan_case(head, Scanner(**scanner), ear_field(head.points(HEAD), "right", 36, rng), rng).scan
        ear = innerear.analyze(scan).ears["right"]
        assert ear.verdict == "typical"
        return sitk.GetArrayFromImage(ear.images["heatmap"]).max()

    clean, noisy, blurred = hottest(noise=15), hottest(noise=250), hottest(blur=0.9, noise=15)
    assert max(noisy, blurred) < min(2 * clean, sitk.GetArrayFromImage(result.ears["left"].images["heatmap"]).max() / 2)


def test_a_labyrinth_that_reaches_into_the_padding_is_not_scored(case):
    voxels = case.scan.voxels.copy()
    beyond = case.scan.to_index(case.ears["right"][EAR.index("posterior_canal")] - (0, 2.5, 0))
    voxels[:, round(beyond[1]) :, : voxels.shape[2] // 2] = -3024
    ears = innerear.analyze(replace(case.scan, voxels=voxels)).ears
    assert (ears["right"].verdict, ears["left"].verdict) == (None, "atypical")


def test_corrections_replace_only_their_own_landmarks(case, result):
    moved = tuple(np.add(result.head.landmarks["left_condyle"], 2).round(3).tolist())
    options = Options(score=False, corrections={"left_condyle": moved, "nasion": None})
    corrected = run_pipeline(case.scan, load_bundle(), SIDES, options, no_progress)
    assert corrected.head.landmarks == result.head.landmarks | options.corrections
    assert corrected.predicted_head == result.head.landmarks and corrected.head.source == "given"


def test_each_landmark_has_the_spread_of_its_runs(result):
    assert set(result.head_spreads) == set(HEAD) and 0 < max(result.head_spreads.values()) < 3
    normal, aplastic = (result.ears[side].spreads for side in SIDES)
    assert set(normal) == set(EAR) and aplastic["middle_turn"] > normal["middle_turn"]
