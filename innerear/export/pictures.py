"""The report's pictures of one ear, as SVG, drawn from its result alone."""

import base64
import io
from dataclasses import replace

import numpy as np
from PIL import Image
from scipy import ndimage

from ..catalogue.landmarks import Side
from ..catalogue.structures import Structure
from ..core.geometry import affine_of, centred_grid, transform, unit
from ..findings.verdict import quantity_of
from ..records.anatomy import Plane
from ..records.result import Ear
from ..scan.volume import Volume

WIDTH = 22.0  # mm, of every picture
PIXELS = 176
BONE_WINDOW = (-1300, 2700)  # HU
HEAT_RANGE = (9.0, 25.0)  # in multiples of the normal error: from clear to fully tinted
HEAT = np.array([255, 70, 30])
COCHLEA, VESTIBULE = 255 * np.array([Structure.COCHLEA.colour, Structure.VESTIBULE.colour])
# The directions in which the 3D views look at a right ear, and their tops.
VIEWS = {"From the front and side": ((0.75, 0.66, 0), (0, 0, 1)), "From below": ((0, 0, 1), (0, -1, 0))}
LABEL_SPACING = 0.3  # mm; the 3D views need no finer voxels
NO_HEAT = Volume(np.zeros((2, 2, 2)), np.eye(4))
NEAR_PLANE = 0.8  # mm; calipers farther from the plane are dashed


class Pictures:
    def __init__(self, ear: Ear, side: Side) -> None:
        self.ear, self.side = ear, side
        self.scan, self.labels = (Volume.from_image(ear.images[name]) for name in ("roi", "labyrinth.seg"))
        self.labels = self.labels.thinned(LABEL_SPACING)
        self.heat = Volume.from_image(ear.images["heatmap"]) if "heatmap" in ear.images else NO_HEAT

    def plane(self, name: str) -> str:
        frame = _frame(self.ear.planes[name])
        grid, shape = _grid(frame, PIXELS, 1), (1, PIXELS, PIXELS)
        grey = np.interp(self.scan.resample(grid, shape).voxels[0], BONE_WINDOW, (0, 255))[..., None]
        tint = 0.6 * np.interp(self.heat.resample(grid, shape, outside=0).voxels[0], HEAT_RANGE, (0, 1))[..., None]
        return self._svg(grey + (HEAT - grey) * tint, self._calipers(name, frame))

    def surface(self, view: str) -> str:
        """Casts a ray through the segmentation for each pixel, and shades what it meets first."""
        head = np.reshape(self.ear.boxes["small"].orientation, (3, 3))
        gaze, up = (head @ (np.array(each) * (1 if self.side == "right" else -1, 1, 1)) for each in VIEWS[view])
        centre = np.array(self.ear.planes["axial"]["centre"]) + head @ (0, 0, 0.5)
        frame = affine_of(np.column_stack([np.cross(gaze, up), -up, gaze]), centre)
        solid = ndimage.gaussian_filter((self.labels.voxels > 0).astype(np.float32), 0.75)
        pixels, steps = 132, 56
        grid = _grid(frame, pixels, steps)
        rays = replace(self.labels, voxels=solid).resample(grid, (steps, pixels, pixels), outside=0).voxels
        rows, columns = np.nonzero((rays > 0.42).any(axis=0))
        first = (rays > 0.42).argmax(axis=0)[rows, columns]
        inside, before = rays[first, rows, columns], rays[first - 1, rows, columns]
        depth = first - ((inside - 0.42) / (inside - before).clip(1e-3)).clip(0, 1)
        points = transform(grid, np.column_stack([columns, rows, depth]))

        slopes = np.column_stack([self.labels.sample(points, slope) for slope in np.gradient(solid)[::-1]])
        inwards = unit(slopes @ np.linalg.inv(self.labels.affine[:3, :3]) + 1e-9)
        light = 0.25 + 0.75 * (inwards @ unit(gaze - 0.4 * up)).clip(0) * (1 - 0.3 * depth / steps)
        colour = surface_colours(self.labels, points)
        tint = np.interp(self.heat.sample(points), HEAT_RANGE, (0, 1))[:, None]
        picture = np.full((pixels, pixels, 3), 24.0)
        picture[rows, columns] = (colour + (HEAT - colour) * tint) * light[:, None]
        return self._svg(picture, "" if len(rows) else '<text x="-7" y="0">No labyrinth found</text>')

    def _calipers(self, plane: str, frame: np.ndarray) -> str:
        drawn = []
        for name, measurement in self.ear.measurements.items():
            quantity = quantity_of(name, measurement)
            if quantity.plane == plane and (ends := measurement["ends"]):
                (x1, y1, z1), (x2, y2, z2) = transform(np.linalg.inv(frame), ends).round(2)
                dashes = ' stroke-dasharray=".3"' if abs(z1 + z2) / 2 > NEAR_PLANE else ""
                x, y = ((x2, y2) + 1.1 * unit((x2 - x1 + 1e-6, y2 - y1)) + (-0.5, 0.5)).round(2)
                drawn.append(f'<path d="M{x1} {y1}L{x2} {y2}"{dashes}/><text x="{x}" y="{y}">{quantity.tag}</text>')
        return "".join(drawn)

    def _svg(self, colours: np.ndarray, overlay: str) -> str:
        file, half = io.BytesIO(), WIDTH / 2
        Image.fromarray(colours.round().astype(np.uint8)).save(file, "JPEG", quality=90, subsampling=0)
        return (
            f'<svg class="picture" viewBox="{-half} {-half} {WIDTH} {WIDTH}">'
            f'<image x="{-half}" y="{-half}" width="{WIDTH}" height="{WIDTH}" '
            f'href="data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"/>{overlay}'
            f'<text class="side" x="{0.6 - half}" y="{2.4 - half}">{self.side[0].upper()}</text>'
            f'<path class="scale" d="M{half - 6} {half - 0.8}h5"/></svg>'
        )


def surface_colours(labels: Volume, points: np.ndarray) -> np.ndarray:
    """The cochlea's or the vestibule's, for each point on the labyrinth's surface."""
    is_cochlea = labels.sample(points, ndimage.maximum_filter(labels.voxels == Structure.COCHLEA, 3)) > 0.5
    return np.array([VESTIBULE, COCHLEA])[is_cochlea.astype(int)]


def _frame(plane: Plane) -> np.ndarray:
    """x to the right, y downwards, z into the picture."""
    right, down = np.array(plane["right"]), -np.array(plane["up"])
    return affine_of(np.column_stack([right, down, np.cross(right, down)]), plane["centre"])


def _grid(frame: np.ndarray, pixels: int, steps: int) -> np.ndarray:
    counts = np.array([pixels, pixels, steps])
    return frame @ centred_grid(WIDTH / counts, counts)
