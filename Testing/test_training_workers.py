import os
import sys
from pathlib import Path

import pytest
from innerear_training.cli import main
from innerear_training.workers import READ_AHEAD, in_parallel

from innerear import InputError


def test_results_come_in_order():
    assert list(in_parallel(abs, range(0, -20, -1), jobs=2)) == list(range(20))


def test_workers_stay_only_a_little_ahead(tmp_path):
    results = in_parallel(Path.touch, [tmp_path / str(n) for n in range(50)], jobs=2)
    next(results)
    results.close()
    assert len(list(tmp_path.iterdir())) <= 2 * READ_AHEAD + 1


def test_a_dead_worker_gives_one_line():
    with pytest.raises(InputError, match="A worker died"):
        list(in_parallel(os._exit, [1, 1, 1], jobs=2))


def test_a_missing_training_library_gives_one_line(monkeypatch, capsys):
    for name in ("innerear_training.run", "innerear_training.evaluation.comparison"):
        monkeypatch.delitem(sys.modules, name, raising=False)
    monkeypatch.delitem(sys.modules, "innerear_training.evaluation.markdown", raising=False)
    monkeypatch.setitem(sys.modules, "tabulate", None)
    assert main(["check", "--data", "cases"]) == 2
    assert "pip install" in capsys.readouterr().err
