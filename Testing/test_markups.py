import json

import numpy as np
import pytest

from innerear.results.markups import read_points


def test_points_load_from_ras_in_any_order_and_letter_case(tmp_path):
    points = [
        {"label": "Second", "position": [1, 2, 3], "positionStatus": "Defined"},
        {"label": "first", "position": [0, 0, 0], "positionStatus": "undefined"},
    ]
    path = tmp_path / "points.mrk.json"
    path.write_text(json.dumps({"markups": [{"coordinateSystem": "ras", "controlPoints": points}]}), "utf-8-sig")
    expected = np.array([[np.nan] * 3, [-1, -2, 3], [np.nan] * 3])
    assert read_points(path, ["first", "second", "third"]) == pytest.approx(expected, nan_ok=True)
