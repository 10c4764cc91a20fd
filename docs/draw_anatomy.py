"""Draws anatomy.png from a simulated head's true outlines: python3 run pictures"""

from pathlib import Path

import numpy as np
from matplotlib import pyplot
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from innerear.anatomy.meshes import meshes
from innerear.catalogue.structures import INNER_EAR, MIDDLE_EAR, SURROUNDINGS
from innerear.core.geometry import affine_of, unit
from innerear.scan.volume import Volume
from innerear.simulate.head import draw_head

STEP, STRUCTURES = 0.25, INNER_EAR + MIDDLE_EAR + SURROUNDINGS
# Each view's directions to the right, upwards and towards the eye.
VIEWS = {"From the side": [(0, -1, 0), (0, 0, 1), (-1, 0, 0)], "From above": [(-1, 0, 0), (0, -1, 0), (0, 0, 1)]}

if __name__ == "__main__":
    head = draw_head(0, age="adult")
    origin = head.landmarks["right_cochlear_apex"] - (35, 22, 32)
    labels = Volume(
        head.label(origin, np.full(3, STEP), np.full(3, 260), STRUCTURES), affine_of(np.eye(3) * STEP, origin)
    )
    surfaces = meshes(labels, 20_000)
    corners = np.concatenate([mesh.vertices[mesh.faces] for mesh in surfaces.values()])
    colours = np.concatenate([np.tile(each.colour, (len(mesh.faces), 1)) for each, mesh in surfaces.items()])
    normals = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) + 1e-12)
    figure, panels = pyplot.subplots(1, 2, figsize=(11, 5.5), layout="constrained")
    for panel, (title, axes) in zip(panels, VIEWS.items(), strict=True):
        seen = corners @ np.transpose(axes)
        order, shades = (
            seen[..., 2].mean(axis=1).argsort(),
            colours * (0.45 + 0.55 * np.abs(normals @ axes[2]))[:, None],
        )
        panel.add_collection(PolyCollection(seen[order, :, :2], facecolors=shades[order], antialiased=False))
        panel.autoscale()
        panel.set(aspect=1, title=title)
        panel.axis("off")
    figure.legend(
        handles=[Patch(color=each.colour, label=each.title) for each in surfaces], loc="outside lower center", ncols=4
    )
    figure.savefig(Path(__file__).with_name("anatomy.png"), dpi=90)
