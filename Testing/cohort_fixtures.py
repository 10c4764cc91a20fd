"""Tiny scans and a pipeline that answers at once, for tests of what is written and when."""

import json
from dataclasses import replace

import pytest
from cohorts import STORED, write_scan

from innerear import analysis
from innerear.batch import run as batch
from innerear.catalogue.landmarks import SIDES
from innerear.records.result import Ear
from innerear.storage import result_writer
from innerear.storage.result_folder import read_result


@pytest.fixture
def inline(monkeypatch):
    """No worker processes, which take seconds to start."""
    monkeypatch.setattr(batch, "run_locally", lambda function, tasks, jobs: ((task, function(task)) for task in tasks))


@pytest.fixture
def canned(inline, monkeypatch):
    """Each scan gets a stored result, with itself as the crops and its mean as the score."""
    stored = read_result(STORED, images=False)

    def run_pipeline(volume, bundle, sides, options, report):
        ear = replace(stored.ears["left"], score=float(volume.voxels.mean()))
        ear = replace(ear if options.score else Ear("located", boxes=ear.boxes), images={"roi": volume.to_image()})
        ears = {side: replace(ear) for side in SIDES if side in sides}
        return replace(
            stored, ears=ears, landmark_sets={}, versions={"innerear": "0", "used": json.dumps(options.corrections)}
        )

    monkeypatch.setattr(analysis, "run_pipeline", run_pipeline)
    monkeypatch.setattr(result_writer, "report_html", lambda result: "report")


@pytest.fixture
def scans(tmp_path):
    for name in "abc":
        write_scan(tmp_path / "in" / f"{name}.nrrd", name)
    return tmp_path / "in"
