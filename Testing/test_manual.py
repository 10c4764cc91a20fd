"""The manual says what the product does."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
from innerear_training import cli as training_cli
from innerear_training.settings.config import choose_recipe

from innerear import cli
from innerear.bundle.files import load_bundle
from innerear.catalogue.landmarks import DEFINITIONS

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}
PROGRAMS = {"innerear": cli, "innerear-train": training_cli}


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL)


def commands(block):
    lines = (shlex.split(line, comments=True) for line in block.splitlines())
    return [(PROGRAMS[words[0]], words[1:]) for words in lines if words and words[0] in PROGRAMS]


def follow(page, languages=("sh", "csv", "python")):
    for language, block in blocks(page):
        if language == "python":
            exec(block, {})
        elif language == "csv" and language in languages:
            Path("labels.csv").write_text(block)
        elif language in languages:
            assert [program.main(words) for program, words in commands(block)] == [0] * len(commands(block))


def test_the_researchers_tutorial_and_the_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    follow("researcher.md")
    assert re.search(r"\| ip-i +\| score ", Path("evaluation/evaluation.md").read_text()) and Path("roc.png").is_file()
    assert cli.main(["demo", "-o", "demo"]) == 0
    capsys.readouterr()
    follow("usage.md", ["python"])
    follow("batch.md", ["python"])
    printed = capsys.readouterr().out
    assert "\natypical " in printed and printed.count("ct.nrrd") == 4


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_config_files_are_valid(page, tmp_path):
    for language, block in blocks(page):
        for program, words in commands(block) if language == "sh" else ():
            assert program._parser().parse_args(words).command
        if language == "toml":
            (tmp_path / "config.toml").write_text(block)
            assert choose_recipe("fine-tune", tmp_path / "config.toml", load_bundle()).landmark_sets


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    folder = ROOT if page == "README.md" else ROOT / "docs"
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page]):
        assert (folder / file).exists(), file
        if heading:
            titles = re.findall(r"^#+ (.*)", PAGES[Path(file or page).name], re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


def test_troubleshooting_quotes_real_messages():
    files = (path for folder in ("innerear", "training", "InnerEarLib") for path in (ROOT / folder).rglob("*.py"))
    source = "".join(path.read_text(encoding="utf-8") for path in files)
    cells = re.findall(r"^\| (`.*?) \|", PAGES["troubleshooting.md"], re.MULTILINE)
    assert len(cells) > 30
    assert not [words for cell in cells for words in re.findall(r"`(.*?)`", cell) if words not in source]


def test_each_landmark_has_its_definition_and_picture():
    for name, definition in DEFINITIONS.items():
        assert f"| `{name}` | {definition} | ![{name}]" in PAGES["landmarks.md"]


def test_the_tables_are_those_of_the_code():
    tables = runpy.run_path(str(ROOT / "docs" / "write_tables.py"))
    assert [name for name, page in PAGES.items() if tables["with_tables"](page) != page] == [], "python3 run tables"
    assert all(f"<!-- {name} -->" in "".join(PAGES.values()) for name in tables["TABLES"])
