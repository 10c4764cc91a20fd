"""Outlines as STL files, in the patient's LPS millimetres."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ..anatomy.label_images import labels_of
from ..anatomy.meshes import Mesh, meshes
from ..core.geometry import unit
from ..records.corrections import OUTLINES
from ..records.result import Result

HEADER = b"InnerEar research output. SPACE=LPS".ljust(80)  # 3D Slicer reads the space from here
TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])


def stl_writers(result: Result) -> Iterator[tuple[str, Callable[[Path], object]]]:
    """Each file's name, with the function that writes it."""
    for side, ear in result.ears.items():
        for image in (image for name in OUTLINES if (image := ear.outline(name)) is not None):
            for structure, mesh in meshes(labels_of(image)).items():
                yield f"{side}_{structure.id}.stl", partial(_write, mesh=mesh)


def _write(path: Path, mesh: Mesh) -> None:
    triangles, corners = np.zeros(len(mesh.faces), TRIANGLE), mesh.vertices[mesh.faces]
    triangles["corners"] = corners
    triangles["normal"] = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) + 1e-12)
    path.write_bytes(HEADER + len(triangles).to_bytes(4, "little") + triangles.tobytes())
