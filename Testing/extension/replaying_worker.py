"""The worker, except that it answers each analysis with a copy of the result in the folder $REPLAYED_RESULT."""

import json
import os
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

from InnerEarLib.worker import main

folder = Path(sys.argv[1])
job = json.loads((folder / main.JOB).read_bytes())
if job["task"] == "analyze":
    shutil.copytree(os.environ["REPLAYED_RESULT"], job["arguments"]["out"])
    (folder / main.ANSWER).write_text('{"value": null}')
else:
    main.main(folder)
