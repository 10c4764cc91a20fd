from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

import innerear
from innerear.catalogue.landmarks import HEAD, to_named
from innerear.scan import quality
from innerear.scan.intensity import to_hounsfield
from innerear.simulate.cases import simulate_head
from innerear.simulate.scanner import Scanner
from innerear.storage.markups import write_points


def around_right_ear(case, side):
    return case.head[[1, 3]].mean(axis=0) + np.array([[-0.5], [0.5]]) * side


def right_ear_only(case):
    return np.where(np.arange(len(case.head))[:, None] < 4, case.head, np.nan)


@pytest.fixture(scope="module")
def ear(case):
    """A fine scan of 44 mm around the right ear."""
    return simulate_head(3, scanner=Scanner(0.3, 0.3, 0.25, noise=80), field=around_right_ear(case, 44)).scan


def without_air(scan):
    fluid = np.random.default_rng(0).normal(30, 40, scan.voxels.shape).astype(np.int16)
    return replace(scan, voxels=np.where(scan.voxels < -150, fluid, scan.voxels))


@pytest.mark.parametrize("offset", [0, 1024])
@pytest.mark.parametrize("fill", [lambda scan: scan, without_air])
@pytest.mark.parametrize("side", [30, 50, 100])
def test_hounsfield_units_around_one_ear_stay(case, side, fill, offset):
    field = fill(case.scan.crop(around_right_ear(case, side), margin=0))
    assert np.array_equal(
        to_hounsfield(replace(field, voxels=field.voxels + offset), right_ear_only(case)).voxels, field.voxels
    )


@pytest.mark.parametrize("seed", range(6))
def test_cone_beam_grey_values_become_hounsfield_units(case, ear, seed):
    rng = np.random.default_rng(seed)
    gain, offset = rng.uniform(0.5, 2), rng.uniform(0, 1500)
    x, y, z = np.ogrid[tuple(slice(-1, 1, side * 1j) for side in ear.voxels.shape)]
    shading = 1 + 0.04 * (x * rng.uniform(-1, 1) + y**2 + z**2 - 0.6)
    inside = np.broadcast_to(y**2 + z**2 < 1, ear.voxels.shape)
    grey = np.where(inside, (ear.voxels + 1000) * gain * shading + offset, -200)
    read = to_hounsfield(replace(ear, voxels=grey), right_ear_only(case)).voxels
    for low, high, tolerance in ((-1024, -900, 60), (0, 60, 40), (1500, 2500, 200)):
        tissue = inside & (ear.voxels >= low) & (ear.voxels < high)
        assert np.median(read[tissue]) == pytest.approx(np.median(ear.voxels[tissue]), abs=tolerance)


def test_dense_bone_sets_the_gain_where_no_air_shows(case, ear):
    field = without_air(ear)
    read = to_hounsfield(replace(field, voxels=field.voxels * 0.4 + 700), right_ear_only(case)).voxels
    assert np.percentile(read, 99) == pytest.approx(np.percentile(field.voxels, 99), rel=0.25)
    assert np.median(read[np.abs(field.voxels - 30) < 30]) == pytest.approx(30, abs=20)


def with_bedding(voxels):
    """Folds of cloth behind the head, with every value between air and tissue."""
    folds = ndimage.zoom(np.random.default_rng(0).random((5, 9, 9)), np.divide(voxels.shape, (5, 9, 9)), order=1)
    behind = np.arange(voxels.shape[1])[:, None] > voxels.shape[1] / 3
    return np.where(behind & (voxels < -850), -1000 + 950 * folds, voxels)


def with_two_paddings(voxels):
    voxels = voxels.copy()
    voxels[:, :, :12], voxels[:, :, -12:] = -3024, -2000
    return voxels


@pytest.mark.parametrize(
    "change",
    [
        with_bedding,
        with_two_paddings,
        lambda voxels: voxels + np.random.default_rng(0).normal(0, 120, voxels.shape),
        lambda voxels: np.where(voxels > 100, 1.5 * voxels, voxels),
        lambda voxels: np.where(voxels > 100, 0.6 * voxels + 40, voxels),
        lambda voxels: np.where(voxels < -150, -1024, voxels),
    ],
    ids=["bedding", "two paddings", "noise", "dense bone", "an infant's bone", "air masked out"],
)
def test_stated_hounsfield_units_are_taken_at_their_word(case, change):
    voxels = change(case.scan.voxels).astype(np.int16)
    for planes in (slice(None), slice(round(case.scan.to_index(case.head[0])[2]) + 16)):
        read = to_hounsfield(replace(case.scan, voxels=voxels[planes]), case.head)
        assert np.array_equal(read.voxels, voxels[planes].clip(-1024, 4000))


@pytest.mark.parametrize(
    ("gain", "offset", "padding"),
    [(1, 1024, None), (0.5, 0, -1200), (0.001, 1, None), (1, 0, -2000), (1, 0, -32768), (1, 0, np.nan)],
)
def test_other_grey_scales_become_hounsfield_units(case, gain, offset, padding):
    voxels = case.scan.voxels.astype(np.float32) * gain + offset
    if padding is not None:
        voxels[:, :, :18] = voxels[:, :, -18:] = padding
    read = to_hounsfield(replace(case.scan, voxels=voxels), case.head).voxels
    np.testing.assert_allclose(read[:, :, 18:-18], case.scan.voxels[:, :, 18:-18], atol=30, rtol=0.04)
    assert read.min() >= -1024


def in_8_bits(voxels, low, high):
    return np.interp(voxels, (low, high), (0, 255)).round().astype(np.uint8)


@pytest.fixture(scope="module")
def left_field(case):
    """60 mm around the ear without a cochlea."""
    return case.scan.crop(case.head[HEAD.index("left_cochlear_base")], 30)


def left_ear(field, voxels, **options):
    return innerear.analyze(replace(field, voxels=voxels), side="left", progress=None, **options).ears["left"]


@pytest.mark.parametrize(
    "change",
    [lambda voxels: in_8_bits(voxels, -1300, 2700), lambda voxels: voxels * 0.6 + 900, lambda voxels: voxels + 1024],
    ids=["8-bit bone window", "cone beam", "offset"],
)
def test_the_agents_find_the_scale_and_the_ear_is_scored(left_field, result, change):
    ear = left_ear(left_field, change(left_field.voxels))
    assert (ear.verdict, ear.absent) == ("atypical", result.ears["left"].absent)
    assert ear.score == pytest.approx(result.ears["left"].score, rel=0.2)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda voxels: voxels.clip(-160, 240), "windowed"),
        (lambda voxels: in_8_bits(voxels, -160, 240), "windowed"),
        (lambda voxels: in_8_bits(voxels, -500, 900), "windowed"),
        (lambda voxels: np.digitize(voxels, (-400, 400)).astype(np.uint8), quality.MASK),
    ],
)
def test_a_mask_or_a_window_that_flattens_the_capsule_is_not_scored(left_field, spoil, reason):
    ear = left_ear(left_field, spoil(left_field.voxels))
    assert ear.status == "not_assessable" and reason in ear.reason


def as_mri(scan, tissues):
    """Bone is dark, and the coil's gain varies across the head."""
    rng = np.random.default_rng(0)
    signal = np.interp(scan.voxels, (-900, -90, 10, 60, 400, 1000), tissues)
    signal *= np.linspace(0.7, 1.3, scan.size[1])[:, None]
    return np.hypot(signal + rng.normal(0, 15, signal.shape), rng.normal(0, 15, signal.shape))


@pytest.mark.parametrize("tissues", [(0, 700, 250, 400, 120, 20), (0, 300, 450, 900, 200, 10)], ids=["T1", "T2"])
@pytest.mark.parametrize("has_landmarks", [False, True])
def test_an_mri_without_a_modality_is_refused(case, left_field, tmp_path, tissues, has_landmarks):
    write_points(path := tmp_path / "head.mrk.json", to_named(HEAD[5:9], case.head[5:9]))
    with pytest.raises(innerear.InputError, match="MRI"):
        left_ear(left_field, as_mri(left_field, tissues), landmarks=path if has_landmarks else None)


def test_given_landmarks_calibrate_a_cone_beam_scan(case, left_field, tmp_path):
    write_points(path := tmp_path / "head.mrk.json", to_named(HEAD[5:9], case.head[5:9]))
    assert left_ear(left_field, left_field.voxels * 0.6 + 900, landmarks=path).absent == ["cochlea"]


@pytest.mark.parametrize(("deviation", "cause"), [(0, "blank"), (500, "not a head CT")])
def test_a_blank_scan_and_noise_are_refused(left_field, deviation, cause):
    with pytest.raises(innerear.InputError, match=cause):
        left_ear(left_field, np.random.default_rng(0).normal(0, deviation, left_field.voxels.shape))


@pytest.mark.parametrize("blur", [0.6, 0.9, 1.2])
def test_blurred_air_cells_do_not_pass_for_a_low_gain(case, blur):
    field = simulate_head(3, scanner=Scanner(0.9, 1.1, blur, noise=10), field=around_right_ear(case, 38)).scan
    assert np.array_equal(to_hounsfield(field, right_ear_only(case)).voxels, field.voxels)
