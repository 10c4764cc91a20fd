import json

import pytest
from cohorts import tiny_scan

from innerear import InputError
from innerear.catalogue.landmarks import EAR, HEAD, definition
from innerear.records.review import GROUPS, Mark, least_certain_first
from innerear.storage import training_case
from innerear.storage.training_case import Labels, write_training_case

HERE, THERE = (1.0, 2.0, 3.0), (4.0, 5.0, 6.0)


@pytest.mark.parametrize("name", [*HEAD, *EAR])
def test_every_landmark_has_a_definition(name):
    assert definition(name).endswith(".")


def test_a_new_prediction_moves_only_what_no_one_has_reviewed():
    mark = Mark().predicted(HERE, 0.1)
    assert mark.predicted(THERE, 0.1).position == THERE
    for reviewed in (mark.confirmed(), mark.placed((0.0, 0.0, 0.0)), mark.not_visible()):
        again = reviewed.predicted(THERE, 0.1)
        assert (again.state, again.position) == (reviewed.state, reviewed.position)
        assert again.reset() == Mark().predicted(THERE, 0.1)


def test_a_point_that_was_not_found_comes_first_and_cannot_be_confirmed():
    review = {"sure": Mark().predicted(HERE, 0.1), "lost": Mark(), "unsure": Mark().predicted(HERE, 0.9)}
    assert least_certain_first(review, review) == ["lost", "unsure", "sure"]
    assert not review["lost"].confirmed().reviewed


def test_a_failed_save_leaves_the_earlier_case_whole(case, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError

    scan, reviews = (
        case.scan.crop(case.head[0], 5),
        {group: dict.fromkeys(names, Mark()) for group, names in GROUPS.items()},
    )
    write_training_case(tmp_path, scan, reviews, Labels("p1", "AB", {"right": "normal", "left": "normal"}))
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(training_case, "write_points", full_disk)
    with pytest.raises(InputError, match="free space"):
        write_training_case(tmp_path, scan, reviews, Labels("p2", "CD", {"right": "unknown", "left": "unknown"}))
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_saving_a_case_again_keeps_what_a_user_added(tmp_path):
    scan, reviews = tiny_scan("a"), {group: dict.fromkeys(names, Mark()) for group, names in GROUPS.items()}
    write_training_case(tmp_path, scan, reviews, Labels("p1", "AB", {"right": "malformed", "left": "malformed"}))
    file = tmp_path / "case.json"
    added = {"split": "test", "note": "scanned twice", "malformations": {"right": "ip-i", "left": "ip-ii"}}
    file.write_text(json.dumps(json.loads(file.read_bytes()) | added))
    write_training_case(tmp_path, scan, reviews, Labels("p1", "CD", {"right": "normal", "left": "malformed"}))
    expected = added | {"labelled_by": "CD", "malformations": {"left": "ip-ii"}}
    assert {key: json.loads(file.read_bytes())[key] for key in expected} == expected
