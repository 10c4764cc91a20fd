"""Scanner physics: sampling, the reconstruction kernel, noise, motion, streaks and cone-beam grey values."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ..core.geometry import affine_of, unit
from ..scan.volume import AIR, Volume
from . import Protocol
from .anatomy import Anatomy, coordinates, draw_noise
from .shapes import Coordinates

FINE_SPACING = 0.3  # mm; the labyrinth is painted at least this finely, then averaged into voxels
FINE_REACH = 13.0  # mm around each labyrinth


@dataclass(frozen=True)
class Scanner:
    pixel: float = 0.5  # mm
    slice: float = 0.6  # mm
    blur: float = 0.3  # the kernel's standard deviation, in mm
    sharpening: float = 0.3  # the edge overshoot of a bone kernel; below 0, the long tails of a soft one
    noise: float = 40.0  # HU
    overlap: float = 0.0  # standard deviation, in mm, of the extra blur from overlapping slices
    motion: float = 0.0  # mm between the double edges of a head that moved
    streaks: float = 0.0  # HU; their deviation in the slices that hold metal elsewhere in the head
    gain: float = 1.0  # factor on the grey values above air
    offset: float = 0.0  # HU
    shading: float = 0.0  # standard deviation of the gain across the field
    round_field: bool = False  # a cylinder, with padding in the corners

    @property
    def spacing(self) -> np.ndarray:
        return np.array([self.pixel, self.pixel, self.slice])


# Ranges of the pixel, the slice step, the kernel's deviation and the noise.
_PROTOCOLS: dict[Protocol, tuple[tuple[float, float], ...]] = {
    "ultra_high_resolution": ((0.1, 0.2), (0.2, 0.25), (0.1, 0.2), (80, 250)),
    "cone_beam": ((0.1, 0.3), (0.1, 0.3), (0.15, 0.35), (40, 160)),
    "temporal_bone": ((0.15, 0.45), (0.3, 0.6), (0.18, 0.35), (40, 200)),
    "thin_head": ((0.4, 0.55), (0.4, 0.75), (0.28, 0.6), (8, 110)),
    "routine_head": ((0.4, 1.0), (0.75, 1.5), (0.35, 0.9), (4, 70)),
}


def draw_scanner(rng: np.random.Generator, protocol: Protocol, finest: float = 0.0) -> Scanner:
    """A random scanner of that `protocol`, with no voxel edge shorter than `finest` mm."""
    pixels, slices, blurs, noises = _PROTOCOLS[protocol]
    pixel, step = max(rng.uniform(*pixels), finest), max(rng.uniform(*slices), finest)
    softness = rng.random()
    scanner = Scanner(
        pixel=pixel,
        slice=step,
        blur=float(np.interp(softness, (0, 1), blurs)),
        sharpening=rng.uniform(0, 0.9) - 0.4 * softness,
        noise=float(np.interp(0.6 * (1 - softness) + 0.4 * rng.random(), (0.2, 1), noises)),
        overlap=min(step, 0.7) * rng.uniform(0, 0.5),
        motion=rng.uniform(0.1, 0.5) * (rng.random() < 0.15),
        streaks=float(np.interp(rng.spawn(1)[0].random(), (0.92, 1), (0, 250))),
    )
    if protocol != "cone_beam":
        return scanner
    gain, offset, shading = rng.uniform(0.6, 1.2), rng.uniform(0, 400), rng.uniform(0.02, 0.08)
    return replace(scanner, slice=pixel, overlap=0, gain=gain, offset=offset, shading=shading, round_field=True)


def acquire(anatomy: Anatomy, scanner: Scanner, field: np.ndarray, rng: np.random.Generator) -> Volume:
    """A CT of the anatomy.

    Args:
        anatomy: What lies in the scanner.
        scanner: The voxel size, kernel and noise.
        field: Two opposite corners of the field of view, in LPS millimetres.
        rng: Decides the noise, motion and shading.
    """
    origin, spacing = field[0], scanner.spacing
    size = np.ceil((field[1] - origin) / spacing).astype(int)
    voxels = anatomy.paint(origin, spacing, size)
    factors = np.ceil(spacing / FINE_SPACING - 0.2).astype(int).clip(1)
    for side in ("right", "left") if factors.max() > 1 else ():
        centre = anatomy.points([f"{side}_cochlear_base", f"{side}_superior_canal_peak"]).mean(axis=0) - (0, 0, 2)
        low, high = ((centre + np.array([[-1], [1]]) * FINE_REACH - origin) / spacing).astype(int).clip(0, size)
        if (high > low).all():
            first = origin + spacing * (low - 0.5 + 0.5 / factors)
            fine = anatomy.paint(first, spacing / factors, (high - low) * factors)
            blocks = fine.reshape(np.column_stack([high - low, factors])[::-1].ravel().tolist())
            voxels[low[2] : high[2], low[1] : high[1], low[0] : high[0]] = blocks.mean(axis=(1, 3, 5))
    return reconstruct(Volume(voxels, affine_of(np.diag(spacing), origin)), scanner, rng)


def reconstruct(volume: Volume, scanner: Scanner, rng: np.random.Generator) -> Volume:
    """Gives an ideal `volume` the scanner's blur, motion, noise and grey scale. The voxels become int16."""
    spacing = volume.spacing[::-1]
    in_plane = scanner.blur / spacing * (0, 1, 1)
    kernel = in_plane + (np.hypot(scanner.blur, scanner.overlap) / spacing[0], 0, 0)
    voxels = ndimage.gaussian_filter(volume.voxels, kernel, truncate=3)
    voxels += float(scanner.sharpening) * (voxels - ndimage.gaussian_filter(voxels, 1.8 * in_plane, truncate=2.5))
    if scanner.motion:
        _add_motion(voxels, scanner.motion / spacing[1], spacing[0], rng)
    # The kernel also correlates the noise of neighbouring voxels.
    noise = ndimage.gaussian_filter(rng.standard_normal(voxels.shape, dtype=np.float32), 0.55 * kernel, truncate=2)
    voxels += noise * float(scanner.noise / noise[len(noise) // 2].std())

    at = coordinates(np.zeros(3), volume.spacing, volume.size)
    if scanner.streaks:
        voxels += scanner.streaks * streaks(at, rng.spawn(1)[0])
    gain = 1 + draw_noise(rng, 45, scanner.shading).values(at) if scanner.shading else 1
    voxels = (voxels - AIR) * (gain * float(scanner.gain)) + float(AIR + scanner.offset)
    if scanner.round_field:
        x, y = (2 * axis[0] / axis.max() - 1 for axis in at[:2])
        voxels[:, x**2 + y**2 > 1] = -1024
    return Volume(voxels.clip(-1024, 3071).round().astype(np.int16), volume.affine)


def _add_motion(voxels: np.ndarray, pixels: float, step: float, rng: np.random.Generator) -> None:
    """In place: each slice becomes the mean of two copies, `pixels` apart, which sway from slice to slice."""
    direction, phase, period = unit(rng.normal(size=2)), rng.uniform(0, 2 * np.pi), rng.uniform(5, 15)
    for index, plane in enumerate(voxels):
        sway = 0.3 * np.sin(phase + 2 * np.pi * index * step / period)
        ghosts = (
            ndimage.shift(plane, direction * pixels * (sway + end), order=1, mode="nearest") for end in (-0.5, 0.5)
        )
        plane[:] = sum(ghosts) / 2


def streaks(at: Coordinates, rng: np.random.Generator) -> np.ndarray:
    """Bright and dark rays of deviation 1, which fan out within the slices from metal some way off."""
    x, y, z = at
    metal = np.array([x.mean(), y.mean()]) + rng.uniform(50, 90) * unit(rng.normal(size=2))
    rays = ndimage.gaussian_filter(rng.normal(size=(z.size, 2000)), (1, rng.uniform(1.5, 5)), mode="wrap")
    angles = np.arctan2(y[0] - metal[1], x[0] - metal[0]) / (2 * np.pi) % 1
    return (rays / rays.std()).astype(np.float32)[:, (1999 * angles).round().astype(int)]
