"""report.html in a real browser."""

import io
import shutil

import numpy as np
import pytest
from PIL import Image

from compogen.paper import additions_for
from compogen.report import write_report
from compogen.spec.evaluation import Evaluation
from tests.report.browser import chromium, visit
from tests.report.helpers import DSPRITES, control, outside, store, store_failed, trained

HOSTILE = "</td><script>document.title='run'</script><img src=x onerror=alert(1)>\" {{ 7 * 7 }} " + "w" * 80
SLUG = "dsprites-random-0-1"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    evaluate = Evaluation(labels=(100, 500), readouts=("linear",), metrics=("mig", "topsim"), steps=(40,))
    shared = [{"seed": seed, "evaluate": evaluate} for seed in range(3)]
    runs = [trained(name, steps=80, **each) for each in shared for name in ("vae", "el")]
    runs += [control("chance", **each) for each in shared]
    folders = store(out, runs, lambda run, row: 0.2 + 0.3 * run.seed)
    folders.append(store_failed(out, trained("tcvae", steps=80)))
    return write_report(folders, out, additions=additions_for(folders))


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    out = tmp_path_factory.mktemp("hostile")
    data = DSPRITES.model_copy(update={"name": HOSTILE})
    run = outside(
        HOSTILE, data=data, evaluate=Evaluation(labels=(100,), readouts=("linear",), metrics=("mig",))
    )
    folders = store(out, [run], factors={HOSTILE: 4, "b": 10})
    return write_report(
        [*folders, store_failed(out, outside("b", data=data), cause=HOSTILE)], out, files=False
    )


def each(browser, selector, expression="element.textContent.trim()"):
    script = f"return Array.from(document.querySelectorAll(arguments[0]), element => {expression})"
    return browser.execute_script(script, selector)


def test_the_page_opens_alone_with_every_image_and_no_request(browser, study, tmp_path):
    visit(browser, shutil.copy(study.page, tmp_path / "alone.html"))
    assert set(each(browser, "img", "element.src.startsWith('data:') && element.naturalWidth > 0")) == {True}
    assert all(each(browser, "img", "element.alt"))
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []


def test_the_page_has_every_part(browser, study):
    visit(browser, study.page)
    charts = each(browser, ".chart", "element.id")
    assert charts == [f"chart-{name}-{SLUG}" for name in ("modes", "labels", "steps", "curves", "figure5")]
    assert [
        len(each(browser, part)) for part in (".pairs li", ".traversals img", ".heatmap", ".tiles img")
    ] == [4, 2, 1, 15]
    assert each(browser, ".messages li:first-child .token") == ["7", "3", "0"]
    short, failed = each(browser, "header .alert")
    assert short.startswith("These are short runs, not the paper's")
    assert failed.startswith("1 run failed.")
    terms = set(each(browser, ".terms dt"))
    assert {"accuracy", "R²", "pre", "latent", "post", "chance", "MIG", "TopSim"} <= terms
    assert "pixels" not in terms


def test_the_page_opens_with_its_answer_and_explains_each_term_once_beside_its_first_use(browser, study):
    visit(browser, study.page)
    assert each(browser, "h1 + .answer")[0].startswith(
        "Of 2 models, vae β=1 (pre) scores highest, with 50.0%"
    )
    assert {"vae", "el", "pre", "accuracy", "linear readout", "seed"} <= set(each(browser, "header dt"))
    assert {"chance", "post"} <= set(each(browser, f"#headline-{SLUG} dt"))
    assert each(browser, f"#metrics-{SLUG} dt") == ["MIG", "TopSim"]
    terms = each(browser, "dt")
    assert len(terms) == len(set(terms))
    assert all(each(browser, "section", "element.querySelector('figure') !== null"))


def test_a_claim_and_its_figure_lead_to_each_other(browser, study):
    visit(browser, study.page)
    browser.find_element("partial link text", "4. EL's post").click()
    assert browser.find_element("css selector", f"#table-claim4-{SLUG}:target").is_displayed()
    browser.find_element("link text", "Figure 5").click()
    assert each(browser, ":target + .links a", "element.getAttribute('href')") == [f"#table-claim4-{SLUG}"]


def test_the_headline_is_the_printed_one_with_a_dot_for_each_seed(browser, study):
    visit(browser, study.page)
    rows = f"#table-headline-{SLUG} tbody tr"
    assert (
        each(browser, rows, "Array.from(element.cells, cell => cell.textContent)") == study.headlines[0].rows
    )
    places = each(browser, f"{rows}:first-child td:nth-child(3) i", "element.style.left")
    assert places == ["20%", "50%", "80%"]


def test_every_link_leads_somewhere(browser, study):
    visit(browser, study.page)
    ids = each(browser, "[id]", "element.id")
    assert len(ids) == len(set(ids))
    for link in each(browser, "a", "element.getAttribute('href')"):
        assert link[1:] in ids if link.startswith("#") else (study.page.parent / link).is_file()


def test_a_fold_opens_on_a_click(browser, study):
    visit(browser, study.page)
    table = browser.find_element("id", f"table-factors-linear-{SLUG}")
    assert not table.is_displayed()
    browser.find_element("xpath", "//summary[.='Each factor']").click()
    assert "orientation (grid R²)" in table.text


@pytest.mark.parametrize("width", [360, 1280])
@pytest.mark.parametrize("report", ["study", "hostile"])
def test_nothing_makes_the_page_scroll_sideways(browser, request, report, width):
    visit(browser, request.getfixturevalue(report).page, width)
    each(browser, "details", "element.open = true")
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize(
    ("report", "width", "part"),
    [
        ("study", 390, "main"),
        ("hostile", 390, "main"),
        ("study", 640, "#claims >"),
        ("study", 1000, "#claims >"),
    ],
)
def test_no_table_or_figure_is_cut_off(browser, request, report, width, part):
    visit(browser, request.getfixturevalue(report).page, width)
    each(browser, "details", "element.open = true")
    assert set(each(browser, f"{part} figure > .scroll", "element.scrollWidth - element.clientWidth")) == {0}


def test_on_a_phone_a_cell_names_its_column_and_a_figure_grows_when_touched(browser, study):
    visit(browser, study.page, 390)
    cell = f"#table-headline-{SLUG} tr:first-child td:nth-child(3)"
    assert each(browser, cell, "getComputedStyle(element, '::before').content") == ['"linear accuracy"']
    figure = browser.find_element("css selector", f"#chart-labels-{SLUG} img")
    assert figure.size["width"] < 390
    figure.click()
    assert figure.size["width"] > 390


@pytest.mark.parametrize("part", [".answer", ".chart img"])
def test_a_dark_theme_leaves_dark_ink_on_a_light_ground(browser, study, part):
    visit(browser, study.page, dark=True)
    picture = browser.find_element("css selector", part).screenshot_as_png
    lightness = np.asarray(Image.open(io.BytesIO(picture)).convert("L"))
    assert lightness.min() < 80 < 220 < np.median(lightness)


def test_names_stay_text(browser, hostile):
    visit(browser, hostile.page)
    assert browser.title == "compogen report"
    assert each(browser, "script, [onerror]") == []
    for place in ("[id^=table-headline] td", ".heatmap th", ".across b", "#trouble td"):
        assert HOSTILE in each(browser, place)
    assert browser.get_log("browser") == []
