"""One small picture of an ear, for a cohort's index."""

from pathlib import Path

import numpy as np
from PIL import Image

from ..anatomy.planes import plane_frame
from ..core.geometry import centred_grid
from ..records.result import Ear
from ..scan.volume import Volume

THUMBNAIL = "thumbnail.jpg"
WIDTH, PIXELS = 20.0, 128  # mm, and pixels
BONE_WINDOW = (-1300, 2700)  # HU


def write_thumbnail(path: Path, ear: Ear) -> None:
    """The mid-modiolar plane; or for an ear that was not measured, the middle of its crop."""
    scan = Volume.from_image(ear.images["roi"])
    greys = scan.voxels[len(scan.voxels) // 2]
    if ear.planes:
        grid = plane_frame(ear.planes["mid_modiolar"]) @ centred_grid(
            np.full(3, WIDTH / PIXELS), np.array([PIXELS, PIXELS, 1])
        )
        greys = scan.resample(grid, (1, PIXELS, PIXELS)).voxels[0]
    Image.fromarray(np.interp(greys, BONE_WINDOW, (0, 255)).astype(np.uint8)).save(path, "JPEG", quality=85)
