"""Scanner physics: sampling, the reconstruction kernel and noise."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..geometry import affine_of
from ..scan.volume import Volume
from .anatomy import Anatomy

FINE_SPACING = 0.3  # mm; the labyrinth is painted at least this finely, then averaged into voxels
FINE_REACH = 15.0  # mm around each vestibule


@dataclass(frozen=True)
class Scanner:
    pixel: float = 0.5  # mm
    slice: float = 0.6  # mm
    blur: float = 0.3  # deviation of the kernel, in mm
    sharpening: float = 0.3  # the edge overshoot of a bone kernel
    noise: float = 40.0  # HU

    @property
    def spacing(self) -> np.ndarray:
        return np.array([self.pixel, self.pixel, self.slice])


def draw_scanner(rng: np.random.Generator, finest: float) -> Scanner:
    """Anything from pixels of `finest` mm with a bone kernel to a routine head scan in 1.5 mm slices."""
    pixel = finest ** rng.random()  # up to 1 mm, even on a log scale
    blur = rng.uniform(0.15, 0.35) + pixel * rng.uniform(0, 0.45)
    return Scanner(
        pixel=pixel,
        slice=min(1.5, pixel * rng.uniform(1, 2)),
        blur=blur,
        sharpening=rng.uniform(0, 0.8),
        noise=rng.uniform(3, 30) / blur,
    )


def acquire(anatomy: Anatomy, scanner: Scanner, field: np.ndarray, rng: np.random.Generator) -> Volume:
    """Scans the box between the two corners in `field`."""
    origin, spacing = field[0], scanner.spacing
    size = np.ceil((field[1] - origin) / spacing).astype(int)
    voxels = anatomy.paint(origin, spacing, size)
    factors = np.ceil(spacing / FINE_SPACING).astype(int)
    for vestibule in anatomy.points(["right_vestibule", "left_vestibule"]):
        low, high = ((vestibule + np.array([[-1], [1]]) * FINE_REACH - origin) / spacing).astype(int).clip(0, size)
        if (high > low).all():
            first = origin + spacing * (low - 0.5 + 0.5 / factors)
            fine = anatomy.paint(first, spacing / factors, (high - low) * factors)
            blocks = fine.reshape(np.column_stack([high - low, factors])[::-1].ravel())
            voxels[low[2] : high[2], low[1] : high[1], low[0] : high[0]] = blocks.mean(axis=(1, 3, 5))
    return reconstruct(Volume(voxels, affine_of(np.diag(spacing), origin)), scanner, rng)


def reconstruct(volume: Volume, scanner: Scanner, rng: np.random.Generator) -> Volume:
    """Applies the scanner's kernel and noise, and stores whole HU."""
    voxels = ndimage.gaussian_filter(volume.voxels, scanner.blur / volume.spacing[::-1], truncate=3)
    halo = ndimage.gaussian_filter(voxels, (0, 1.2, 1.2), truncate=2.5)
    noise = rng.standard_normal(voxels.shape, dtype=np.float32)
    noise += 0.5 * (np.roll(noise, 1, axis=1) + np.roll(noise, 1, axis=2))  # neighbouring pixels share some
    voxels += float(scanner.sharpening) * (voxels - halo) + noise * float(scanner.noise / 1.5**0.5)
    return Volume(voxels.clip(-1024, 3071).round().astype(np.int16), volume.affine)
