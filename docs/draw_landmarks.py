"""Writes landmarks.md, with a picture of each landmark in a simulated head: python3 run pictures"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from innerear.catalogue.landmarks import DEFINITIONS, EAR_SETS, PAIRED
from innerear.simulate.head import draw_head
from innerear.simulate.scanner import Scanner, acquire

DOCS = Path(__file__).parent
PIXELS, WINDOW = 150, (-1000, 2400)
WIDE = ("condyle", "nasion", "sigmoid_sinus", "external_canal", "jugular_bulb", "carotid_artery", "auditory_canal")
SECTIONS = {
    "Head": (*PAIRED, "nasion"),
    "Ear set A": EAR_SETS["set_a"],
    "Ear set B": EAR_SETS["set_b"],
    "Labyrinth set": EAR_SETS["labyrinth"],
}
INTRODUCTION = """# Landmarks

Each picture shows a simulated adult's right side in the axial, coronal and sagittal planes, with a bar of 5 mm. The
patient's right, or in the sagittal plane the front, is on the left.

The first five head landmarks exist as `right_NAME` and `left_NAME`. Radutoiu et al. number them 1 to 5 and 6 to 10,
and the nasion 11. Sets A and B are those of López Diez et al.; the labyrinth set is InnerEar's own.
"""


def picture(head, name: str) -> Image.Image:
    width = 40 if name in WIDE else 20
    pixel, centre = width / PIXELS, head.points([name if name == "nasion" else f"right_{name}"])[0]
    sheet = Image.new("RGB", (3 * PIXELS + 4, PIXELS), "white")
    for axis in (2, 1, 0):
        half = np.where(np.arange(3) == axis, 4, PIXELS / 2) * pixel
        scanner = Scanner(pixel=pixel, slice=pixel, blur=0.15, noise=15)
        voxels = acquire(head, scanner, centre + np.outer([-1, 1], half), np.random.default_rng(0)).voxels
        plane = np.take(voxels, 4, axis=2 - axis)[:PIXELS, :PIXELS]
        grey = np.interp(plane if axis == 2 else plane[::-1], WINDOW, (0, 255)).astype(np.uint8)
        view, middle = Image.fromarray(grey).convert("RGB"), PIXELS // 2
        pen = ImageDraw.Draw(view)
        for x, y in [(1, 0), (-1, 0), (0, 1), (0, -1)]:
            pen.line([middle + 4 * x, middle + 4 * y, middle + 12 * x, middle + 12 * y], fill=(255, 40, 40), width=2)
        pen.line([6, PIXELS - 6, 6 + 5 / pixel, PIXELS - 6], fill=(255, 215, 0), width=2)
        sheet.paste(view, ((2 - axis) * (PIXELS + 2), 0))
    return sheet


if __name__ == "__main__":
    head, page = draw_head(0, age="adult"), INTRODUCTION
    (DOCS / "landmarks").mkdir(exist_ok=True)
    for title, names in SECTIONS.items():
        page += f"\n## {title}\n\n| Name | Place | Picture |\n|---|---|---|\n"
        for name in names:
            picture(head, name).save(DOCS / "landmarks" / f"{name}.jpg", quality=85, subsampling=0)
            page += f"| `{name}` | {DEFINITIONS[name]} | ![{name}](landmarks/{name}.jpg) |\n"
    (DOCS / "landmarks.md").write_text(page, encoding="utf-8")
