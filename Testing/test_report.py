"""The report and the cohort's index, in a real browser."""

import os
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from innerear.anatomy.planes import TITLES, plane_frame
from innerear.batch.index_page import write_index
from innerear.batch.summary_table import result_rows, rows_without_result
from innerear.core.errors import InputError
from innerear.core.geometry import centred_grid
from innerear.export.report import report_html
from innerear.findings.insertion import describe_reach
from innerear.records.result import Ear
from innerear.scan.volume import Volume

HOSTILE = '</title></textarea></script><script>document.title = "run"</script><img src=x>'
PIXELS = "canvas => [...canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data].join()"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")) and not os.environ.get("CI"):
        pytest.skip("needs chromium, which .ci/run installs")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a file. Any error, and any request for something other than a file, fails the test."""
    faults, contexts = [], []

    def open_file(path, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))
        page.goto(path.as_uri())
        page.wait_for_selector(".viewer:not([data-ready])", state="detached")
        return page

    yield open_file
    for context in contexts:
        context.close()
    assert not faults


def pixels(page, selector):
    return np.array(page.eval_on_selector(selector, PIXELS).split(","), dtype=int).reshape(512, 512, 4)[..., :3]


def saved(result, tmp_path):
    (tmp_path / "report.html").write_text(report_html(result), encoding="utf-8")
    return tmp_path / "report.html"


def test_the_answer_comes_first_in_one_small_file(out, result):
    page = (out / "report.html").read_text(encoding="utf-8")
    order = [
        result.date,
        "Right ear (R): typical",
        "Left ear (L): atypical",
        "Surgical checklist",
        "<canvas",
        "Signature",
    ]
    assert [page.index(each) for each in order] == sorted(page.index(each) for each in order)
    assert len(page) < 6e6 and not re.search(r"https?:|<img|<link", page) and "No real malformed ear" in page


def test_a_slice_shows_the_scans_own_voxels_unmirrored(visit, out, result):
    page, ear = visit(out / "report.html"), result.ears["left"]
    page.uncheck("#left [name=heat]")
    page.uncheck("#left [name=outlines]")
    page.click("#left [data-view=cochlear_view]")
    page.keyboard.press("ArrowUp")
    assert page.inner_text("#left figcaption >> nth=0") == f"{TITLES['cochlear_view']}, +0.25 mm"
    frame = plane_frame(ear.planes["cochlear_view"]) @ centred_grid(
        np.array([24 / 512, 24 / 512, 0.5]), np.array([512, 512, 2])
    )
    greys = Volume.from_image(ear.images["roi"]).resample(frame, (2, 512, 512)).voxels[1]
    middle = np.s_[60:-60, 60:-60]
    shown = pixels(page, "#left .slice")[middle]
    assert np.abs(shown[..., 0] - np.interp(greys, (-1300, 2700), (0, 255))[middle]).mean() < 1.5
    for control in ("heat", "outlines"):
        page.check(f"#left [name={control}]")
        assert np.ptp(pixels(page, "#left .slice")[middle], axis=-1).max() > 30, control
        page.uncheck(f"#left [name={control}]")
    page.fill("#left [name=window]", "1000")
    assert pixels(page, "#left .slice")[middle].std() > 1.2 * shown.std()


def test_calipers_show_in_their_own_plane_and_3d_turns_by_keyboard(visit, out, result):
    page = visit(out / "report.html")
    page.uncheck("#right [name=outlines]")
    page.focus("[data-side=right][data-view=cochlear_a]")
    page.keyboard.press("Enter")
    yellow = np.argwhere((pixels(page, "#right .slice") == (255, 225, 77)).all(axis=-1))
    length = np.hypot(*np.ptp(yellow, axis=0)) * float(page.input_value("#right [name=field]")) / 512
    assert length == pytest.approx(result.ears["right"].measurements["cochlear_a"]["value"], abs=0.7)

    before = pixels(page, "#right .surfaces")
    page.press("#right .surfaces", "ArrowRight")
    assert (before.max(axis=-1) > 60).mean() > 0.03 and (pixels(page, "#right .surfaces") != before).mean() > 0.02
    page.click("text=No cochlea found >> nth=0")
    assert page.inner_text("#left figcaption >> nth=0") == TITLES["cochlear_view"]

    for length in (12.5, 20, 49):
        page.fill(".electrode[data-side=right]", str(length))
        assert page.inner_text("output >> nth=0") == describe_reach(result.ears["right"].insertion, length)
    page.click("#copy")
    assert page.inner_text("#copy") == "Copied" and "Left ear: atypical" in page.input_value("#text")
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(prefer_css_page_size=True))) <= 3


def test_one_ear_fills_a_tablet_and_text_stays_text(visit, result, tmp_path):
    ears = {"left": Ear("not_assessable", HOSTILE), "right": replace(result.ears["right"], kernel=HOSTILE)}
    path = saved(replace(result, label=HOSTILE, ears=ears, model={"name": HOSTILE, "checksum": "<b>"}), tmp_path)
    page = visit(path, viewport={"width": 820, "height": 1180}, has_touch=True)
    assert (
        page.inner_text("h1") == HOSTILE and page.title() == f"InnerEar: {HOSTILE}" and not page.query_selector("img")
    )
    assert page.locator("#right").bounding_box()["width"] > 780
    assert page.evaluate("document.documentElement.scrollWidth") <= 820
    page.tap("#right [data-view=poschl]")
    assert page.inner_text("figcaption >> nth=0") == TITLES["poschl"]


def test_the_index_sorts_and_leads_to_each_report(visit, out, result, tmp_path):
    shutil.copytree(out, tmp_path / "a #1")
    rows = result_rows("a #1", result) + rows_without_result("b", ["right"], "failed", HOSTILE)
    write_index(tmp_path, rows)
    page = visit(tmp_path / "index.html")
    for wanted in (["typical", "atypical", "failed"], ["atypical", "typical", "failed"]):
        page.click("th >> text=Score")
        assert page.locator("tbody td:nth-child(4)").all_inner_texts() == wanted
    page.wait_for_function("() => [...document.images].map((each) => each.naturalWidth).join() === '128,128'")
    page.click("a >> nth=0")
    assert page.url.endswith("/report.html#left") and "atypical" in page.inner_text("main")

    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError, match="not written by InnerEar"):
        write_index(tmp_path, rows)
