"""The suites with targets: their controls, slots, and the matching of captions."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import compogen
from compogen import InputError
from compogen.suites.standings import standings
from compogen.suites.suite import MEAN, load_suite
from compogen.tasks.matching import preferences

pytestmark = pytest.mark.filterwarnings("ignore::compogen.CompogenWarning")

GUIDE = Path(__file__).parents[2] / "docs" / "guides" / "score-my-slots.md"


def shipped(suite):
    return {
        one.name: {task: sample.mean for task, sample in one.scores.items()}
        for one in standings(load_suite(suite), [])
    }


def one_task(folder, data, split, labels=72):
    fingerprint = compogen.load_dataset(data).fingerprint
    task = f'name = "it"\ndata = {{ name = "{data}", split = "{split}" }}\nfingerprint = "{fingerprint}"'
    (folder / "one.toml").write_text(f"budget = 16\n[[tasks]]\n{task}\nseeds = [0]\nlabels = {labels}\n")
    return folder / "one.toml"


def test_the_shipped_controls_keep_their_bounds():
    images, text, captions = map(shipped, ("compogen-2", "compogen-2-text", "compogen-2-captions"))
    assert min(min(suite["ceiling"].values()) for suite in (images, text, captions)) >= 0.99
    assert (
        max(
            images["bag"]["binding"],
            images["bag"]["left-of"],
            *text["bag"].values(),
            *captions["bag"].values(),
        )
        < 0.02
    )
    for name in ("pixels", "moments", "random-conv", "framed-untrained"):
        assert images[name][MEAN] < 0.25 and max(images[name].values()) < 0.5, name
    assert max(text["word-positions"].values()) < 0.1


def test_the_guides_slot_model_is_on_the_board_and_over_its_budget(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine.py").write_text(re.search(r'title="mine.py"\n(.*?)```', GUIDE.read_text(), re.DOTALL)[1])
    suite = one_task(
        tmp_path, "practice-binding", "rotate:cube_colour+sphere_colour,diagonals=2,items=1+1+2", labels=36
    )
    settings = {"train.steps": 5, "train.batch": 4, "models.width": 4, "local.workers": 1}
    table = compogen.benchmark("mine.py:Mine", suite=suite, set=settings, out="out")
    result = json.loads(Path("out/result.json").read_text())
    assert (set(table.track), result["images_seen"]) == ({"unlimited"}, 20)
    assert not list(Path("out").glob("controls/*"))
    assert result["parameters"] > 0 and result["flops"] > 0
    assert "labelled objects" in "".join(result["tasks"]["it"]["caveats"])


def test_preferences_are_winogrounds():
    images, texts = np.random.default_rng(0).normal(size=(2, 4000, 6))
    twins, unit = np.arange(4000) ^ 1, lambda rows: rows / np.linalg.norm(rows, axis=1, keepdims=True)
    similarity = unit(images).reshape(-1, 2, 6) @ unit(texts).reshape(-1, 2, 6).transpose(0, 2, 1)
    own = preferences(images, texts, twins).reshape(-1, 2, 2) == 2
    np.testing.assert_array_equal(own[..., 0], similarity.argmax(axis=2) == [0, 1])
    np.testing.assert_array_equal(own[..., 1], similarity.argmax(axis=1) == [0, 1])
    assert own.all(axis=(1, 2)).mean() == pytest.approx(1 / 6, abs=0.02)


def test_binding_that_is_lost_between_two_towers_is_found_by_the_probes_and_the_map(tmp_path):
    data = compogen.load_dataset("captions-binding")
    items, colours = np.arange(72 * 7), np.array(data.factor_info[0].levels)
    known = {
        image.tobytes(): row
        for image, row in zip(
            data.images([*items, *np.linspace(0, len(data) - 1, 7).astype(int)]),
            data.factors[[*items, *np.linspace(0, len(data) - 1, 7).astype(int)]],
            strict=True,
        )
    }

    def of_images(images):
        pixels = (255 * images).round().byte().permute(0, 2, 3, 1).numpy()
        return np.array([np.eye(9)[known[image.tobytes()]].ravel() for image in pixels])

    def of_captions(captions):
        """The two objects in the opposite order."""
        return np.array(
            [[f"{c} {shape}" in text for shape in ("sphere", "cube") for c in colours] for text in captions]
        )

    suite = one_task(tmp_path, data.name, "rotate:cube_colour+sphere_colour,items=2+1+4", labels=144)
    for source, expected in {(of_images, of_captions): (0, 1, 1), "captions-only": (0.5, 0, 0)}.items():
        compogen.benchmark(source, suite=suite, out=(out := tmp_path / str(expected)))
        seed = json.loads((out / "result.json").read_text())["tasks"]["it"]["seeds"][0]
        assert (seed["score"], *(seed["details"][name] for name in ("choice", "mapped", "image probe"))) == (
            0,
            *expected,
        )
        assert 'id="table-matching-' in (out / "report.html").read_text()
    with pytest.raises(InputError, match="a pair of functions"):
        compogen.benchmark(of_images, suite=suite, out=tmp_path / "alone")
