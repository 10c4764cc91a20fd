"""Sets a crop of a real labyrinth into a head, so that it can be used like any other scan of an ear."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from innerear.catalogue.landmarks import HEAD, Side
from innerear.core.geometry import MIRROR, affine_of, fit, rotation, transform
from innerear.roi.boxes import ear_frame
from innerear.roi.pose import head_pose
from innerear.scan.volume import AIR, Volume
from innerear.simulate.cases import Case, labyrinth_centre, posed_head, scan_case
from innerear.simulate.scanner import Scanner, reconstruct

from ..cases.labelled import LabelledCase

FLUID, CAPSULE = 20, 1900  # HU
LABYRINTH_REACH = 12.0  # mm; what is cut from a whole head
SEAM = 0.8  # mm inside the crop's faces, over which it fades into the head
SUBSAMPLE = 0.25  # mm; the crop is sampled at least this finely, then averaged into the new voxels
HOST_SCANNER = Scanner(pixel=0.36, slice=0.36, blur=0.2, sharpening=0, noise=0)


@dataclass(frozen=True)
class Crop:
    scan: Volume
    side: Side
    landmarks: np.ndarray  # in the order of EAR
    outline: Volume | None  # 1 is the cochlea, 2 the vestibule and canals
    scanned: Volume  # from 0 at the faces and where nothing was scanned, to 1 beyond the seam

    @classmethod
    def of(cls, case: LabelledCase, side: Side) -> "Crop":
        scan = case.load().scan
        if case.has_head:
            scan = scan.crop(labyrinth_centre(case.approximate_head, side), LABYRINTH_REACH)
        depth = ndimage.distance_transform_edt(np.pad(case.scanned_mask(scan), 1), sampling=scan.spacing[::-1])
        scanned = replace(scan, voxels=(depth[1:-1, 1:-1, 1:-1] / SEAM).clip(max=1).astype(np.float32))
        return cls(scan, side, case.approximate_ears[side], case.labyrinth(side), scanned)

    @property
    def axes(self) -> np.ndarray:
        """From an ear's directions (medial, back, up) to those of a head in the usual pose."""
        return affine_of(MIRROR if self.side == "left" else np.eye(3))

    def strained(self, rng: np.random.Generator) -> "Crop":
        """Turned, scaled and sheared a little about its centre."""
        linear = rotation(rng.normal(size=3) * (7, 3, 3)) @ (
            rng.normal(1, 0.02) * np.eye(3) + rng.normal(0, 0.02, (3, 3))
        )
        centre = self.scan.corners().mean(axis=0)
        change = affine_of(linear, centre - linear @ centre)

        def moved(volume: Volume) -> Volume:
            return Volume(volume.voxels, change @ volume.affine)

        outline = moved(self.outline) if self.outline else None
        return Crop(moved(self.scan), self.side, transform(change, self.landmarks), outline, moved(self.scanned))

    def with_fluid(self, middle_ear: bool = False) -> "Crop":
        """A specimen holds air where a patient has fluid: in the auditory canal, the skull and often the labyrinth.

        Each voxel's fraction of air becomes fluid. Clipping would move every wall outwards instead.
        """
        voxels, per_mm = self.scan.voxels.astype(np.float32), 1 / self.scan.spacing[::-1]
        smooth, window = ndimage.gaussian_filter(voxels, 0.15 * per_mm), 2 * np.round(0.6 * per_mm).astype(int) + 1
        darkest = ndimage.minimum_filter(smooth, window)
        brightest = ndimage.maximum_filter(smooth, window).clip(min=FLUID)
        x, _, z = np.moveaxis((self.scan.positions() - np.nanmean(self.landmarks, axis=0)) @ self.axes[:3, :3], -1, 0)
        is_wet = (x + 0.5 * z > -1.5) | middle_ear  # the middle ear lies below and to the side
        if self.outline:
            lumen = replace(self.outline, voxels=self.outline.voxels > 0).resample(self.scan.affine, voxels.shape, 0)
            near = ndimage.distance_transform_edt(lumen.voxels < 0.5, sampling=1 / per_mm) < 0.5
            is_wet |= near
            if np.median(voxels[lumen.voxels > 0.5]) < AIR / 3:  # blur keeps a thin canal from reaching that of air
                darkest[near], brightest[near] = AIR, CAPSULE
        air = ((brightest - smooth) / (brightest - darkest).clip(min=1)).clip(0, 1)
        lift = ndimage.gaussian_filter((FLUID - darkest).clip(min=0) * air * is_wet, 0.5)
        return replace(self, scan=replace(self.scan, voxels=voxels + lift))


def simulated_host(seed: int, side: Side, width: float) -> Case:
    """A sharp, noise-free scan that holds a cube of `width` mm around one ear, however that is turned a little."""
    head = posed_head(seed)
    field = labyrinth_centre(head.points(HEAD), side) + np.array([[-0.6], [0.6]]) * width
    return scan_case(head, HOST_SCANNER, field, np.random.default_rng(seed))


def set_into(
    crop: Crop, host: Case, scanner: Scanner, width: float, rng: np.random.Generator
) -> tuple[Case, np.ndarray]:
    """A scan of the host with the crop in place of its labyrinth, in the crop's coordinates; and that ear's frame.

    Args:
        crop: The real labyrinth.
        host: A head with its landmarks. The ear on the crop's side is laid on the crop's.
        scanner: The new voxel size; and the blur and noise that are added.
        width: Of the cubic field, in mm.
        rng: For the noise.
    """
    onto_crop = fit(host.ears[crop.side], crop.landmarks)
    head, surroundings = transform(onto_crop, host.head), Volume(host.scan.voxels, onto_crop @ host.scan.affine)
    size = np.ceil(width / scanner.spacing).astype(int)
    grid = affine_of(np.diag(scanner.spacing), labyrinth_centre(head, crop.side) - width / 2)
    ideal = _averaged(surroundings, Volume(np.broadcast_to(0, size[::-1]), grid), HOST_SCANNER.pixel * 1.5, AIR)

    part = ideal.crop(crop.scan.corners(), margin=1)
    weighted = replace(crop.scan, voxels=crop.scan.voxels * crop.scanned.voxels)
    values, weights = (_averaged(each, part, SUBSAMPLE, 0).voxels for each in (weighted, crop.scanned))
    part.voxels[:] = values + (1 - weights) * part.voxels
    case = Case(reconstruct(ideal, scanner, rng), head, {crop.side: crop.landmarks})
    return case, ear_frame(head, head_pose(head), crop.side)


def _averaged(volume: Volume, grid: Volume, step: float, outside: float) -> Volume:
    """On the grid, where each voxel is the mean of samples about `step` mm apart."""
    factors = np.round(grid.spacing / step).astype(int).clip(1)
    fine = grid.affine @ affine_of(np.diag(1 / factors), (1 / factors - 1) / 2)
    samples = volume.resample(fine, tuple((grid.size * factors)[::-1]), outside).voxels
    blocks = samples.reshape(np.column_stack([grid.size, factors])[::-1].ravel().tolist())
    return Volume(blocks.mean(axis=(1, 3, 5)), grid.affine)
