"""The worker, except that it answers each analysis with a copy of the result in the folder $REPLAYED_RESULT."""

import os
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from InnerEarLib.worker import main, tasks


def replay(folder, out, **_):
    shutil.copytree(os.environ["REPLAYED_RESULT"], out or folder / "result")


tasks.analyze = replay
main.main()
