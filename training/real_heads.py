"""The labelled real heads, and altered copies that make a few heads go further."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage
from torch.nn import functional

from innerear.errors import InputError
from innerear.geometry import affine_of, distances
from innerear.landmarks import EAR, HEAD, SIDES, Side
from innerear.results.markups import read_points
from innerear.scan.images import read_image
from innerear.scan.read import read_scan
from innerear.scan.volume import AIR, Volume
from innerear.simulate.cases import Case
from innerear.simulate.scanner import Scanner, reconstruct
from innerear.simulate.shapes import Warp
from innerear.tensors import to_array, to_tensor

EAR_LABELS = Path(__file__).parent / "labels"
APLASIA_MARGIN = 0.5  # mm around the outline, which is a fitted mean and runs small


@dataclass(frozen=True)
class RealHead:
    case: Case
    labyrinths: dict[Side, Volume]  # 1 is the cochlea, 2 the vestibule and canals


def head_folder(data: Path, name: str) -> Path:
    folder = data / "heads" / name
    if not folder.is_dir():
        raise InputError(f"{folder} does not exist. Point --data at the folder that holds heads/{name}.")
    return folder


@cache
def load_head(data: Path, name: str) -> RealHead:
    folder = head_folder(data, name)
    scan = read_scan(folder / "dicom" if (folder / "dicom").is_dir() else folder / "ct.nrrd")
    labels = {side: EAR_LABELS / name / f"{side}.mrk.json" for side in SIDES}
    ears = {side: read_points(path, EAR) for side, path in labels.items() if path.exists()}
    case = Case(scan, read_points(folder / "head.mrk.json", HEAD), ears)
    return RealHead(case, {side: read_image(folder / f"{side}_labyrinth.nrrd") for side in SIDES})


def cochlea_distance(labyrinth: Volume, grid: Volume) -> np.ndarray:
    """How far each voxel of the grid is from the cochlea, in mm; large beyond a few mm."""
    pad = 15
    gaps = ndimage.distance_transform_edt(np.pad(labyrinth.voxels, pad) != 1, sampling=labyrinth.spacing[::-1])
    padded = Volume(gaps, labyrinth.affine @ affine_of(np.eye(3), -pad))
    return padded.resample(grid.affine, grid.voxels.shape, outside=100).voxels


def with_artificial_aplasia(scan: Volume, labyrinth: Volume, rng: np.random.Generator) -> Volume:
    """The paper's aplasia: the cochlea becomes noise with the mean and deviation of the tissue around it."""
    scan = replace(scan, voxels=scan.voxels.copy())
    near = scan.crop(labyrinth.corners(), margin=3)
    distance = cochlea_distance(labyrinth, near)
    cochlea = distance <= APLASIA_MARGIN
    around = near.voxels[~cochlea & (distance <= APLASIA_MARGIN + 1)]
    near.voxels[cochlea] = rng.normal(around.mean(), around.std(), cochlea.sum())
    return scan


def flood(scan: Volume, centre: np.ndarray, radius: float) -> None:
    """Fills the air in a ball with fluid, in place: an effusion, or a cadaver's empty canal made lifelike."""
    near = scan.crop(centre, radius)
    inside = distances(near.positions(), centre) < radius
    near.voxels[inside] = np.maximum(near.voxels[inside], 20)


def rescan(case: Case, warp: Warp, scanner: Scanner, field: np.ndarray, rng: np.random.Generator) -> Case:
    """A new scan of the box `field`, which shows at p what the old one has at warp(p)."""
    size = np.ceil((field[1] - field[0]) / scanner.spacing).astype(int)
    # Two planes are sampled per slice and averaged, which gives the slice its thickness.
    first, last = field[0] - (0, 0, scanner.slice / 4), field[0] + scanner.spacing * (size - (1, 1, 0.75))
    knots = np.meshgrid(*(np.linspace(a, b, int((b - a) / 3) + 2) for a, b in zip(first, last, strict=True)))
    sources = warp(np.stack(knots, axis=-1).transpose(2, 0, 1, 3))
    old = case.scan.crop(sources, margin=2)
    coarse = to_tensor((2 * old.to_index(sources) + 1) / old.size - 1).movedim(-1, 0)[None]
    grid = functional.interpolate(coarse, (2 * size[2], size[1], size[0]), mode="trilinear", align_corners=True)
    planes = functional.grid_sample(to_tensor(old.voxels)[None, None] - AIR, grid.movedim(1, -1), align_corners=False)
    voxels = to_array(planes[0, 0].unflatten(0, (-1, 2)).mean(dim=1) + AIR)
    scan = reconstruct(Volume(voxels, affine_of(np.diag(scanner.spacing), field[0])), scanner, rng)
    return Case(scan, _unwarp(warp, case.head), {side: _unwarp(warp, ear) for side, ear in case.ears.items()})


def _unwarp(warp: Warp, targets: np.ndarray) -> np.ndarray:
    """The points that a mild warp takes to the targets."""
    points = targets
    for _ in range(60):
        points = points + 0.7 * (targets - warp(points))
    return points
