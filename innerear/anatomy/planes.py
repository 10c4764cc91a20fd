"""The planes in which radiologists read a temporal bone, taken from this ear's own anatomy."""

import numpy as np

from ..catalogue.measurements import QUANTITIES
from ..core.geometry import affine_of, flattened, transform, unit
from ..records.anatomy import Plane
from ..records.result import Ear
from .axes import Axes, Points

TITLES = {
    "axial": "Axial (lateral canal)",
    "coronal": "Coronal",
    "stenvers": "Stenvers",
    "poschl": "Pöschl",
    "cochlear_view": "Cochlear view",
    "mid_modiolar": "Mid-modiolar",
}


def standard_planes(axes: Axes, found: Points, frame: np.ndarray) -> dict[str, Plane]:
    """Each plane of TITLES, in LPS.

    Args:
        axes: The labyrinth's directions.
        found: Its landmarks, in the same coordinates.
        frame: From those coordinates to LPS.
    """

    def plane(centre: np.ndarray, normal: np.ndarray, up: np.ndarray, **needs: np.ndarray | None) -> Plane:
        normal, up = unit(frame[:3, :3] @ normal), frame[:3, :3] @ up
        up = unit(flattened(up, normal))
        right = np.cross(up, normal)
        right *= np.copysign(1, right[0])  # as radiologists look: the patient's left is on the right
        missing = " and ".join(name.replace("_", " ") for name, direction in needs.items() if direction is None)
        return Plane(
            centre=transform(frame, centre).round(3).tolist(),
            right=right.round(5).tolist(),
            up=up.round(5).tolist(),
            substitute=f"The mean labyrinth's direction stands in for the {missing}." if missing else None,
        )

    up, superior, axis = axes.up, axes.superior, axes.axis
    front = np.cross(up, (-1, 0, 0))
    basal_turn = (found["basal_turn_inferior"] + found["basal_turn_superior"]) / 2
    return {
        "axial": plane(
            found["vestibule"] + up * ((found["lateral_canal"] - found["vestibule"]) @ up),
            up,
            front,
            lateral_canal=axes.lateral_normal,
        ),
        "coronal": plane(found["modiolus"], front, up, lateral_canal=axes.lateral_normal),
        "stenvers": plane(found["vestibule"], np.cross(superior, up), up, superior_canal=axes.superior_normal),
        "poschl": plane(
            (found["superior_canal"] + found["common_crus"]) / 2, superior, up, superior_canal=axes.superior_normal
        ),
        "cochlear_view": plane(basal_turn, axis, up, basal_turn=axes.modiolar),
        "mid_modiolar": plane(found["modiolus"], flattened(up, axis), front, basal_turn=axes.modiolar),
    }


def view_of(ear: Ear, name: str) -> Plane | None:
    """The plane that shows a measurement: its standard one, moved to its calipers or its place."""
    measurement, standard = ear.measurements[name], QUANTITIES[name].plane if name in QUANTITIES else None
    if not (plane := ear.planes.get(standard or "axial")):
        return None
    if measurement["ends"]:
        return through_calipers(plane, np.array(measurement["ends"]))
    return {**plane, "centre": measurement["place"]} if "place" in measurement else plane


def through_calipers(plane: Plane, ends: np.ndarray) -> Plane:
    """The plane, moved and tilted as little as it takes to hold both ends."""
    normal, up, line = np.cross(plane["right"], plane["up"]), np.array(plane["up"]), ends[1] - ends[0]
    if line.any():
        normal = unit(normal - unit(line) * (normal @ unit(line)) + 1e-6 * np.cross(line, up))
    up = unit(flattened(up, normal))
    centre, right, up = np.round([ends.mean(axis=0), np.cross(up, normal), up], 5).tolist()
    return {**plane, "centre": centre, "right": right, "up": up}


def plane_frame(plane: Plane) -> np.ndarray:
    """From a picture's coordinates to LPS: x to the right, y downwards, z into the picture."""
    right = unit(plane["right"])
    down = unit(flattened(-np.array(plane["up"]), right))
    return affine_of(np.column_stack([right, down, np.cross(right, down)]), plane["centre"])
