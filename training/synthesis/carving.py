"""Malformations carved from a real ear's own lumen, in several ways, so that a network learns none of them by heart."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from innerear.catalogue.landmarks import EAR
from innerear.catalogue.structures import Structure
from innerear.core.geometry import affine_of, distances, flattened, unit
from innerear.scan.volume import Volume

from .crops import Crop

TRAINING_WAYS, TEST_WAY = ("hull", "closing", "ellipsoid"), "sweep"
BLUR = 0.2  # mm; that of a sharp kernel


def carved(crop: Crop, malformation: str, way: str, rng: np.random.Generator) -> Crop:
    """A copy of the crop with a malformation, and with the outline that it then has.

    Args:
        crop: A normal ear that holds fluid, with its outline.
        malformation: A key of CARVINGS.
        way: How a cyst is shaped, and how new bone is textured: one of TRAINING_WAYS, or TEST_WAY.
        rng: Decides the severity.
    """
    ear = _Ear(crop, way, rng)
    CARVINGS[malformation](ear)
    return replace(crop, scan=replace(crop.scan, voxels=ear.values), outline=Volume(ear.labels, crop.scan.affine))


class _Ear:
    """A crop that is being carved. Masks lie on its grid."""

    def __init__(self, crop: Crop, way: str, rng: np.random.Generator) -> None:
        assert crop.outline
        self.scan, self.way, self.rng = crop.scan, way, rng
        self.values, self.labels = crop.scan.voxels.astype(np.float32), crop.outline.labels_on(crop.scan).voxels
        self.cochlea, self.vestibular = self.labels == Structure.COCHLEA, self.labels == Structure.VESTIBULE
        self.found = dict(zip(EAR, crop.landmarks, strict=True))
        self.window = (self.found["round_window_anterior"] + self.found["round_window_posterior"]) / 2
        inferior, medial, superior = (self.found[f"basal_turn_{part}"] for part in ("inferior", "medial", "superior"))
        normal, rise = np.cross(inferior - medial, superior - medial), self.found["apical_turn"] - medial
        self.axis = unit(normal * np.sign(normal @ rise))
        self.offsets = (crop.scan.positions() - self.found["modiolus"]).astype(np.float32)
        self.heights = self.offsets @ self.axis

        self.depths = ndimage.distance_transform_edt(self.labels > 0, self.scan.spacing[::-1])
        fluid = self.values[self.depths > 0.7]
        self.fluid, self.noise = float(np.median(fluid)), np.subtract(*np.percentile(fluid, (50, 16)))
        self.capsule = float(np.percentile(self.values[(self.gaps > 0.5) & (self.gaps < 1.2)], 70))

    @cached_property
    def gaps(self) -> np.ndarray:
        return self.distance_to(self.cochlea)

    @cached_property
    def angles(self) -> np.ndarray:
        """Degrees around the modiolus from the round window, the way that the basal turn runs."""
        start = unit(flattened(self.window - self.found["modiolus"], self.axis))
        onwards = np.cross(self.axis, start)
        onwards *= np.sign(onwards @ (self.found["basal_turn_inferior"] - self.found["modiolus"]))
        return (np.degrees(np.arctan2(self.offsets @ onwards, self.offsets @ start)) + 25) % 360 - 25

    def distance_to(self, mask: np.ndarray) -> np.ndarray:
        return ndimage.distance_transform_edt(~mask, self.scan.spacing[::-1])

    def above(self, share: float) -> np.ndarray:
        """The part of the cochlea that has this share of it nearer the base."""
        return self.cochlea & (self.heights > np.quantile(self.heights[self.cochlea], share))

    def paint(self, mask: np.ndarray, value: float, label: Structure | None, mottle: float = 0) -> None:
        """With this scan's noise, so that a network cannot tell paint by its smoothness."""
        texture = self._field(0.12) * self.noise * self.rng.uniform(0.3, 1.2) + self._field(0.4) * mottle
        cover = ndimage.gaussian_filter(mask.astype(np.float32), BLUR / self.scan.spacing[::-1])
        # The middle ear beside a filled structure keeps its air.
        self.values += (value + texture - self.values) * cover * (self.values > -400)
        if label is not None:
            self.labels[mask] = label

    def hollow(self, mask: np.ndarray, label: Structure | None) -> None:
        before = self.values.copy()
        self.paint(mask, self.fluid + self.rng.normal(0, 40), label)
        self.values = np.where(mask, self.values, np.minimum(before, self.values))

    def fill(self, mottle: float = 0, density: float = 1) -> None:
        """Bone in place of the cochlea."""
        self.paint((self.gaps < 0.55) & ~self.vestibular, density * self.capsule, Structure.NONE, mottle)

    def merged(self, mask: np.ndarray) -> np.ndarray:
        """The mask as one cyst, without the bone between its parts."""
        points = self.offsets[mask]
        box = ((self.offsets > points.min(axis=0) - 1) & (self.offsets < points.max(axis=0) + 1)).all(axis=-1)
        near, cyst = self.offsets[box], mask.copy()
        if self.way == "hull":
            faces = ConvexHull(points[self.rng.integers(len(points), size=1500)]).equations.astype(np.float32)
            cyst[box] |= (near @ faces[:, :3].T + faces[:, 3]).max(axis=1) < self.rng.uniform(-0.15, 0.1)
        elif self.way == "closing":
            radius = self.rng.uniform(1.5, 3)
            padded = np.pad(mask, 20)
            grown = self.distance_to(padded) < radius
            cyst |= (self.distance_to(~grown) > radius - self.rng.uniform(0, 0.2))[20:-20, 20:-20, 20:-20]
        elif self.way == "ellipsoid":
            near = near - points.mean(axis=0)
            cyst[box] |= (near @ np.linalg.inv(np.cov(points.T)) * near).sum(axis=1) < self.rng.uniform(4.2, 5.2)
        else:  # every voxel slides towards the cyst's middle, and takes the bone on its way
            centre = np.argwhere(mask).mean(axis=0)
            for share in np.linspace(0.05, 0.97, 24):
                cyst[tuple((centre + share * (np.argwhere(mask) - centre)).round().astype(int).T)] = True
            cyst = ndimage.binary_closing(cyst) | mask
        return cyst

    def _field(self, size: float) -> np.ndarray:
        noise = self.rng.standard_normal(self.values.shape, dtype=np.float32)
        smooth = ndimage.gaussian_filter(noise, size / self.scan.spacing[::-1], truncate=2)
        return smooth / smooth.std()


def _sham(ear: _Ear) -> None:
    """Most are repainted where they hold plain fluid already, so that paint alone is no sign of disease."""
    if ear.rng.random() < 0.7:
        ear.hollow((ear.depths > 0.25) & (ndimage.uniform_filter(ear.values, 3) < ear.fluid + 250), None)


def _upper_cyst(ear: _Ear) -> None:
    ear.hollow(ear.merged(ear.above(ear.rng.uniform(0.55, 0.8))), Structure.FUSED_TURNS)


def _whole_cyst(ear: _Ear) -> None:
    turns = ear.cochlea & (np.linalg.norm(ear.offsets, axis=-1) < ear.rng.uniform(4, 5))
    ear.hollow(ear.distance_to(ear.depths * ear.vestibular > 1) < ear.rng.uniform(1, 2), Structure.VESTIBULE)
    ear.hollow(ear.merged(turns), Structure.FUSED_TURNS)


def _common_cavity(ear: _Ear) -> None:
    vestibule = ear.distance_to(ear.depths * ear.vestibular > 1) < 1.2
    cavity = ear.merged(vestibule | (ear.cochlea & ~ear.above(ear.rng.uniform(0.9, 1))))
    ear.fill()
    ear.hollow(cavity, Structure.VESTIBULE)


def _hypoplasia(ear: _Ear) -> None:
    """The cochlea's own image, shrunk towards where it leaves the vestibule."""
    size, anchor = ear.rng.uniform(0.55, 0.8), (ear.window + ear.found["modiolus"]) / 2
    shrunk = affine_of(size * np.eye(3), (1 - size) * anchor) @ ear.scan.affine
    image = Volume(ear.values.copy(), shrunk).resample(ear.scan.affine, ear.values.shape).voxels
    gaps = Volume(ear.gaps, shrunk).resample(ear.scan.affine, ear.values.shape, outside=9).voxels
    ear.fill()
    ear.values += (image - ear.values) * np.interp(gaps, (0.3, 0.7), (1, 0)).astype(np.float32) * ~ear.vestibular
    ear.labels[(gaps < 0.05) & ~ear.vestibular] = Structure.COCHLEA


def _aplasia(ear: _Ear) -> None:
    is_mottled = ear.way == "closing"
    ear.fill(mottle=150 * is_mottled, density=ear.rng.uniform(0.95, 1.05))


def _ossified(ear: _Ear) -> None:
    """From the round window onwards. New bone is less dense than the otic capsule."""
    reach = ear.rng.uniform(80, 500)
    if ear.way == TEST_WAY:  # by the distance from the window, not the angle
        from_window = distances(ear.offsets, ear.window - ear.found["modiolus"])
        filled = ear.cochlea & (from_window < reach / 40 + 2) & ~(ear.above(0.7) & (reach < 360))
    else:
        filled = ear.cochlea & ((reach > 360) | ((ear.angles < reach) & ~ear.above(0.7)))
    before, density = ear.values.copy(), ear.rng.uniform(0.4, 0.85) * ear.capsule
    mottle = {"hull": 0, "closing": 220}.get(ear.way, 100)
    ear.paint(ear.distance_to(filled) < ear.rng.uniform(0.1, 0.4), density, None, mottle)
    ear.values = np.maximum(before, ear.values)
    ear.labels[filled] = Structure.NEW_BONE


CARVINGS: dict[str, Callable[[_Ear], None]] = {
    "normal": _sham,
    "cochlear_aplasia": _aplasia,
    "common_cavity": _common_cavity,
    "hypoplasia": _hypoplasia,
    "incomplete_partition_1": _whole_cyst,
    "incomplete_partition_2": _upper_cyst,
    "ossified_cochlea": _ossified,
}
