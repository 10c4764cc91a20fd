import json

import numpy as np
import pytest

from innerear import InputError, extract_rois
from innerear.catalogue.landmarks import HEAD, to_named
from innerear.cli import main
from innerear.storage.markups import read_points, write_points


def test_points_load_from_ras_in_any_order_and_letter_case(tmp_path):
    points = [
        {"label": "Second", "position": [1, 2, 3], "positionStatus": "Defined"},
        {"label": "first", "position": [0, 0, 0], "positionStatus": "undefined"},
    ]
    path = tmp_path / "points.mrk.json"
    path.write_text(json.dumps({"markups": [{"coordinateSystem": "ras", "controlPoints": points}]}), "utf-8-sig")
    expected = np.array([[np.nan] * 3, [-1, -2, 3], [np.nan] * 3])
    assert read_points(path, ["first", "second", "third"]) == pytest.approx(expected, nan_ok=True)


FCSV = "# Markups fiducial file version = 5.2\n# CoordinateSystem = {}\n"
FCSV += "# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID\n"


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        (FCSV.format("LPS") + '1,1,2,3,0,0,0,1,1,1,0,Second,"a, b",,2,0\n2,9,9,9,0,0,0,1,1,1,0,first,,,0,0\n', 1),
        (FCSV.format("RAS") + "1,1,2,3,0,0,0,1,1,1,0,second,,\n\n2,9,9,9,0,0,0,1,1,1,0,first,,,3,0\n", -1),
        ("\ufeff" + (FCSV.format("0") + "1,1,2,3,0,0,0,1,1,1,0,SECOND,,\n").replace("\n", ",,\r\n"), -1),
        (FCSV.format("1") + "1,1,2,3,0,0,0,1,1,1,0,second,,\n", 1),
        ("# Fiducial List file\n# columns = label,x,y,z,sel,vis\nsecond,1,2,3,1,1\n", -1),
    ],
)
def test_fcsv_files_of_every_age(tmp_path, text, sign):
    (tmp_path / "points.fcsv").write_bytes(text.encode())
    expected = np.array([[np.nan] * 3, [sign, 2 * sign, 3]])
    assert read_points(tmp_path / "points.fcsv", ["first", "second"]) == pytest.approx(expected, nan_ok=True)


def test_the_roi_papers_annotations(case, scan_file, tmp_path):
    eye = np.zeros((1, 3))
    points = np.vstack([case.head[:5], eye, case.head[5:10], eye, case.head[10]])
    path = tmp_path / "CT1NR0.json"
    write_points(path, to_named([f"F-{number}" for number in range(1, 14)], points))
    with pytest.raises(InputError, match=r"unknown landmark 'F-1'.*roi-paper"):
        read_points(path, HEAD)
    options = ["--landmarks", str(path), "--name-map", "roi-paper", "--side", "left"]
    assert main(["roi", str(scan_file), "-o", str(tmp_path / "out"), *options]) == 0
    assert read_points(tmp_path / "out" / "head.mrk.json", HEAD) == pytest.approx(case.head, abs=1e-3)


def test_a_name_map_of_ones_own(tmp_path):
    write_points(tmp_path / "head.mrk.json", {"Nez": (1, 2, 3), "œil": (0, 0, 0), "Left Condyle": (4, 5, 6)})
    (tmp_path / "map.csv").write_text("Label;Landmark\nnez;Nasion\nœil;\n", "utf-8-sig")
    read = read_points(tmp_path / "head.mrk.json", ["nasion", "left_condyle"], tmp_path / "map.csv")
    assert read.tolist() == [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        ({"left_condile": (0, 0, 0)}, "'left_condile'. Is it 'left_condyle'"),
        ({"nasion": (0, 0, 0), "Nasion": None}, "'nasion' more than once"),
        ({"nasion": (0, 0)}, "not a markups file"),
    ],
)
def test_a_wrong_point_is_named(tmp_path, points, cause):
    write_points(tmp_path / "head.mrk.json", points)
    with pytest.raises(InputError, match=cause):
        read_points(tmp_path / "head.mrk.json", HEAD)


def test_one_swapped_pair_is_named(case, scan_file, tmp_path):
    write_points(tmp_path / "head.mrk.json", to_named(HEAD, case.head[[0, 1, 2, 3, 9, 5, 6, 7, 8, 4, 10]]))
    with pytest.raises(InputError, match=r"right_condyle .* left_condyle"):
        extract_rois(scan_file, landmarks=tmp_path / "head.mrk.json")


def test_an_unknown_position_status_does_not_silently_drop_the_point(tmp_path):
    path = tmp_path / "points.mrk.json"
    write_points(path, {"nasion": (1.0, 2.0, 3.0)})
    path.write_text(path.read_text().replace('"defined"', '"placed"'))
    with pytest.raises(InputError, match="not a markups file"):
        read_points(path, HEAD)
