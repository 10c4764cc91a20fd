"""Times the Analyse button, and the longest that the application is stuck meanwhile: python3 run freezes"""

import tempfile
import time
from pathlib import Path

import numpy as np
from innerear_training.benchmark.scans import write_scans
from PySide6 import QtCore

from .host.desktop import MODULES, Desktop

ROOT = Path(__file__).parents[2]

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        desktop = Desktop(Path(home), [ROOT / name for name in MODULES])
        beats, heart = [], QtCore.QTimer()
        heart.timeout.connect(lambda: beats.append(time.perf_counter()))
        heart.start(5)
        for title, path in write_scans(["ear", "head", "large"], Path(home)).items():
            desktop.logic("InnerEarAnomaly").open_scan(path)
            desktop.select("InnerEarAnomaly")
            runs = []
            for _ in range(3):
                beats[:] = [time.perf_counter()]
                desktop.press("Analyse")
                beats.append(time.perf_counter())
                assert "Right ear: typical" in desktop.text()
                runs.append((beats[-1] - beats[0], np.diff(beats).max()))
            seconds, freezes = np.transpose(runs)
            print(f"{title}: {np.median(seconds):.2f} s to the result; longest freeze {freezes.max():.2f} s")
