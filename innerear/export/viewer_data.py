"""What the report's viewer needs of one ear: its voxels, outlines, meshes and views, packed small."""

import base64
import zlib
from typing import Any

import numpy as np

from ..anatomy.label_images import labels_of
from ..anatomy.meshes import Mesh, meshes
from ..anatomy.planes import TITLES, view_of
from ..catalogue.landmarks import Side
from ..catalogue.structures import Structure
from ..findings.verdict import quantity_of
from ..records.corrections import OUTLINES
from ..records.result import Ear
from ..scan.volume import Volume
from .summary import describe_value

GREY_STEP, DARKEST = 16, -1024  # HU; a byte then spans a scanner's usual range
HEAT_RANGE = (9.0, 25.0)  # in multiples of the normal error: from clear to fully tinted
NEAR_LABYRINTH = 12.5  # mm; fine voxels beyond this would take the page over 6 MB
MESH_VOXELS = 4000
VERTEX_STEP = 0.01  # mm


def viewer_data(ear: Ear, side: Side) -> dict[str, Any]:
    images = {name: Volume.from_image(ear.images[name]) for name in ("roi", "context", "heatmap") if name in ear.images}
    box, basal = ear.boxes["small"], ear.planes["cochlear_view"]["centre"]
    centre, axes = np.mean([ear.planes["axial"]["centre"], basal], axis=0), np.reshape(box.orientation, (3, 3))
    if "context" in images:
        images["roi"] = images["roi"].crop(centre, NEAR_LABYRINTH)
    outlines = [labels_of(image) for name in OUTLINES if (image := ear.outline(name)) is not None]
    surfaces = {structure: mesh for labels in outlines for structure, mesh in meshes(labels, MESH_VOXELS).items()}
    heat = images.pop("heatmap", None)
    return {
        "side": side,
        "centre": centre.tolist(),
        "axes": axes.T.tolist(),
        "greyStep": GREY_STEP,
        "darkest": DARKEST,
        "scans": [
            _volume(each, (each.voxels.clip(DARKEST) - DARKEST + GREY_STEP // 2) // GREY_STEP)
            for each in images.values()
        ],
        "heat": heat and _volume(heat, np.interp(heat.voxels, HEAT_RANGE, (0, 255))),
        "outlines": [_volume(labels, labels.voxels, zlib.Z_RLE) for labels in outlines],
        "colours": [[round(255 * part) for part in each.colour] for each in Structure],
        "vertexStep": VERTEX_STEP,
        "meshes": [_mesh(structure, mesh, centre) for structure, mesh in surfaces.items()],
        "planes": {name: plane | {"title": TITLES.get(name, name)} for name, plane in ear.planes.items()},
        "views": {name: _view(ear, name) for name, each in ear.measurements.items() if each["value"] is not None},
        "insertion": ear.insertion,
    }


def _view(ear: Ear, name: str) -> dict[str, Any]:
    measurement = ear.measurements[name]
    title = f"{quantity_of(name, measurement).title}: {describe_value(measurement)}"
    return {
        **(view_of(ear, name) or {}),
        "title": title,
        "ends": measurement["ends"],
        "place": measurement.get("place"),
    }


def _volume(grid: Volume, values: np.ndarray, strategy: int = zlib.Z_HUFFMAN_ONLY) -> dict[str, Any]:
    """Each byte is stored as its difference from the one before, which packs far better."""
    flat = (values if values.dtype == np.uint8 else values.clip(0, 255).astype(np.uint8)).ravel()
    steps = np.diff(flat, prepend=np.uint8(0))
    return {
        "size": grid.size.tolist(),
        "toIndex": np.linalg.inv(grid.affine)[:3].tolist(),
        "steps": _packed(steps, strategy),
    }


def _mesh(structure: Structure, mesh: Mesh, centre: np.ndarray) -> dict[str, Any]:
    vertices = ((mesh.vertices - centre) / VERTEX_STEP).round().astype("<i2")
    return {"label": int(structure), "vertices": _packed(vertices), "faces": _packed(mesh.faces.astype("<u2"))}


def _packed(values: np.ndarray, strategy: int = zlib.Z_DEFAULT_STRATEGY) -> str:
    packer = zlib.compressobj(1, strategy=strategy)
    return base64.b64encode(packer.compress(values.tobytes()) + packer.flush()).decode()
