"""Draws the manual's pictures from the simulated head: python3 run pictures"""

import tempfile
from pathlib import Path

from .host.desktop import MODULES, Desktop

ROOT = Path(__file__).parents[2]
OUT = ROOT / "Resources" / "Screenshots"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        desktop = Desktop(Path(home), [ROOT / name for name in MODULES])
        desktop.views["3D"].node.SetBoxVisible(False)
        desktop.views["3D"].node.SetAxisLabelsVisible(False)
        desktop.logic("InnerEarAnomaly").open_sample()
        desktop.select("InnerEarAnomaly")
        desktop.press("Analyse both ears")
        desktop.screenshot(OUT / "anomaly.png")
        panel = desktop.select("InnerEarROI")
        panel.cases.widget.collapsed = False
        panel.guide.start()
        desktop.press("Confirm")
        desktop.press("Show aligned head")
        desktop.screenshot(OUT / "roi.png")
