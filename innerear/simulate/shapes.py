"""Solids with a signed distance, negative inside. They can be warped, so one template gives many people."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

from ..core.geometry import rotation, unit

Warp = Callable[[np.ndarray], np.ndarray]
# The x, y and z of a block of voxels, shaped to broadcast against each other.
Coordinates = tuple[np.ndarray, ...]


class Solid(ABC):
    @abstractmethod
    def bounds(self) -> tuple[np.ndarray, np.ndarray]: ...

    @abstractmethod
    def distance(self, at: Coordinates) -> np.ndarray: ...

    @abstractmethod
    def warped(self, warp: Warp) -> "Solid": ...

    def pieces(self) -> Iterator["Solid"]:
        """Parts that are cheaper to paint one by one, each in its own small box."""
        yield self


@dataclass(frozen=True)
class Ellipsoid(Solid):
    centre: np.ndarray
    axes: np.ndarray  # one semi-axis per row

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        reach = np.linalg.norm(self.axes, axis=0)
        return self.centre - reach, self.centre + reach

    def distance(self, at: Coordinates) -> np.ndarray:
        """Exact only near the surface, which is where it matters."""
        relative, to_sphere = _relative(at, self.centre), np.linalg.inv(self.axes)
        radius = _length(relative, to_sphere)
        return radius * (radius - 1) / _length(relative, to_sphere @ to_sphere.T)

    def warped(self, warp: Warp) -> "Ellipsoid":
        return Ellipsoid(warp(self.centre), warp(self.centre + self.axes) - warp(self.centre))


@dataclass(frozen=True)
class Hull(Solid):
    """The convex hull of some points, for bone with flat faces."""

    points: np.ndarray

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return self.points.min(axis=0), self.points.max(axis=0)

    def distance(self, at: Coordinates) -> np.ndarray:
        x, y, z = at
        faces = ConvexHull(self.points).equations.tolist()
        return reduce(np.maximum, (a * x + (b * y + c * z + d) for a, b, c, d in faces))

    def warped(self, warp: Warp) -> "Hull":
        return Hull(warp(self.points))


@dataclass(frozen=True)
class Tube(Solid):
    points: np.ndarray
    radii: np.ndarray

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return (self.points - self.radii[:, None]).min(axis=0), (self.points + self.radii[:, None]).max(axis=0)

    def __getitem__(self, stretch: slice) -> "Tube":
        return Tube(self.points[stretch], self.radii[stretch])

    def pieces(self) -> Iterator["Tube"]:
        return (self[start : start + 2] for start in range(len(self.points) - 1))

    def distance(self, at: Coordinates) -> np.ndarray:
        return reduce(np.minimum, (piece._straight_distance(at) for piece in self.pieces()))

    def _straight_distance(self, at: Coordinates) -> np.ndarray:
        x, y, z = _relative(at, self.points[0])
        (a, b, c), (first, last) = (self.points[1] - self.points[0]).tolist(), self.radii.tolist()
        squared_length = a * a + b * b + c * c
        along = a * x + (b * y + c * z)
        fraction = (along / squared_length).clip(0, 1)
        squared = x * x + (y * y + z * z) + fraction * (fraction * squared_length - 2 * along)
        return np.sqrt(squared.clip(0)) - (first + fraction * (last - first))

    def warped(self, warp: Warp) -> "Tube":
        points = warp(self.points)
        stretch = warp(self.points[:, None] + np.eye(3)) - points[:, None]
        return Tube(points, self.radii * np.abs(np.linalg.det(stretch)) ** (1 / 3))

    def nearest_to(self, other: "Tube") -> np.ndarray:
        """The point of this tube's wall that is closest to the other's."""
        own, others = self._samples(), other._samples()
        gaps = cdist(own[:, :3], others[:, :3]) - own[:, 3:] - others[:, 3]
        near, far = np.unravel_index(gaps.argmin(), gaps.shape)
        return own[near, :3] + own[near, 3] * unit(others[far, :3] - own[near, :3])

    def _samples(self) -> np.ndarray:
        knots = np.column_stack([self.points, self.radii])
        return np.linspace(knots[:-1], knots[1:], 12).reshape(-1, 4)


def tube(*knots: ArrayLike, smooth: int = 2) -> Tube:
    """A curve through (x, y, z, radius) knots, with `smooth` straight pieces from each to the next."""
    path = spline(np.array(knots, dtype=float), smooth)
    return Tube(path[:, :3], path[:, 3])


def spline(knots: np.ndarray, smooth: int) -> np.ndarray:
    spans = len(knots) - 1
    return CubicSpline(np.arange(spans + 1), knots)(np.linspace(0, spans, spans * smooth + 1))


def ellipsoid(centre: ArrayLike, radii: ArrayLike, turn: ArrayLike = (0, 0, 0)) -> Ellipsoid:
    """`radii` are the semi-axes in mm, and `turn` is a rotation vector in degrees."""
    return Ellipsoid(np.array(centre, dtype=float), (rotation(turn) * radii).T)


def hull(*points: ArrayLike) -> Hull:
    return Hull(np.array(points, dtype=float))


def ripple(rng: np.random.Generator, wavelength: float) -> Warp:
    """A smooth random displacement field: waves about `wavelength` mm long, with a standard deviation of 1 mm."""
    waves = 8
    frequencies = unit(rng.normal(size=(waves, 3))).T * rng.uniform(0.6, 1.4, waves) * 2 * np.pi / wavelength
    phases, amplitudes = rng.uniform(0, 2 * np.pi, waves), rng.normal(size=(waves, 3)) * (2 / waves) ** 0.5
    return lambda points: np.sin(points @ frequencies + phases) @ amplitudes


def _relative(at: Coordinates, origin: np.ndarray) -> Coordinates:
    return tuple(axis - start for axis, start in zip(at, origin.tolist(), strict=True))


def _length(at: Coordinates, matrix: np.ndarray) -> np.ndarray:
    """|p @ matrix|, summed so that only two additions run over the whole block."""
    x, y, z = at
    (xx, xy, xz), (_, yy, yz), (_, _, zz) = (matrix @ matrix.T).tolist()
    squared = (xx * x * x + 2 * xy * x * y) + (yy * y * y + 2 * yz * y * z) + (zz * z * z + 2 * xz * x * z)
    return np.sqrt(squared.clip(1e-12))
