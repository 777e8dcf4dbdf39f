"""The leaderboard's page, in a browser: on a laptop, on a phone, and in a dark theme."""

import io

import numpy as np
import pytest
from PIL import Image

from compogen.suites.page import write_leaderboard
from compogen.suites.standings import standings
from compogen.suites.suite import built_in_suites, load_suite
from tests.report.browser import chromium, visit
from tests.suites.helpers import made_up

LAPTOP, PHONE = 1280, 390
ODD = "<script>a_$b$</script>"
CUT_OFF = """
const width = document.documentElement.clientWidth;
return [...document.querySelectorAll("main *")].filter(one => one.getBoundingClientRect().right > width + 1).length
"""


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as opened:
        yield opened
        assert opened.get_log("browser") == []


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder, suite = tmp_path_factory.mktemp("board"), load_suite("compogen-2-text")
    uneven = {"roles": [(0.9, 1)] * 5, "adjectives": [(0.1, 0.9)] * 5, "relation": [(0.1, 0.2)] * 5}
    hub = {
        "command": "compogen benchmark hf:some/model",
        "settings": {"models.digest": "0", "models.revision": "abc"},
    }
    paths = [
        made_up(folder, ODD, uneven, suite=suite.name, about=ODD),
        made_up(folder, "some/model", [(0.6, 0.9)] * 5, suite=suite.name, flops=2e9, **hub),
    ]
    return write_leaderboard(suite, [one for one in standings(suite, paths) if one.is_given], folder / "out")


def shown(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].filter(one => one.checkVisibility())"
    return browser.execute_script(f"{script}.map(one => one.innerText.trim())", selector)


def choose(browser, task):
    browser.find_element("xpath", f"//label[normalize-space()='{task}']").click()


@pytest.mark.parametrize("name", built_in_suites())
def test_each_suites_page_shows_its_tasks_and_cuts_nothing_off(browser, tmp_path, name):
    suite = load_suite(name)
    page = write_leaderboard(suite, standings(suite, []), tmp_path)
    for width in (LAPTOP, PHONE):
        visit(browser, page, width)
        browser.find_element("css selector", ".board a").click()
        assert browser.execute_script(CUT_OFF) == 0
        assert len(shown(browser, ".model")) == 1
        for number in range(len(suite.tasks)):
            assert shown(browser, f"#task-{number} .train") and shown(browser, f"#task-{number} .test")
    assert browser.execute_script("return [...document.images].every(image => image.naturalWidth)")


@pytest.mark.parametrize("width", [LAPTOP, PHONE])
def test_the_page_says_what_a_task_asks_who_is_better_and_why_a_model_fails(browser, page, width):
    visit(browser, page, width)
    assert shown(browser, ".finding")[0].startswith("some/model, a frozen model, leads with 0.6")
    assert (shown(browser, ".board a"), shown(browser, "blockquote")) == (["some/model", ODD], [])
    choose(browser, "roles")
    assert shown(browser, ".board a") == shown(browser, ".plot a") == [ODD, "some/model"]
    assert shown(browser, ".board thead th")[:4] == ["model", "rank", "roles", "seen"]
    sentence, twin = shown(browser, ".asked .test")
    assert sentence != twin and sorted(sentence.split()) == sorted(twin.split())

    browser.find_element("link text", ODD).click()
    (cited,) = shown(browser, "blockquote")
    assert cited.startswith(f"On the task roles of compogen-2-text (compogen 0.1.0), {ODD} scores 0.")
    assert shown(browser, ".rivals dt") == ["ahead of"]
    assert shown(browser, ".failures p")[1:] == [
        "It mainly fails to compose the targets.",
        "It mainly fails to see the targets.",
    ]
    assert browser.execute_script(CUT_OFF) == 0

    browser.find_element("link text", "some/model").click()
    assert "some/model from the Hugging Face hub, at commit abc" in shown(browser, ".model > p")[0]
    assert "2 G" in shown(browser, ".model dd")


def test_in_a_dark_theme_the_plot_and_the_table_stand_out_from_their_ground(browser, page):
    visit(browser, page, dark=True)
    for selector in (".line", ".board td[style]"):
        picture = browser.find_element("css selector", selector).screenshot_as_png
        greys = np.array(Image.open(io.BytesIO(picture)).convert("L"))
        assert np.median(greys) < 70 and greys.max() > 160


def test_a_name_stays_text_in_latex_and_markdown(page):
    assert r"a\_\$b\$" in page.with_suffix(".tex").read_text()
    assert "&lt;script&gt;" in page.with_suffix(".md").read_text()
