"""The sentences that open a report, on numbers that were made up to have a known answer."""

import numpy as np
import pytest

import compogen
from compogen.report import headlines
from compogen.report.answer import answer
from compogen.store.finding import find_runs
from tests.report.helpers import LITTLE, control, outside, splits_in, store, store_failed, trained

SEEDS = range(3)


def sentences(folders):
    return answer(splits_in(folders)[0]).sentences


def test_the_best_model_its_margin_and_its_weakest_factor(tmp_path):
    def value(run, row):
        if run.model.name != "a":
            return {"b": 0.5, "chance": 0.1, "oracle": 1.0}[run.model.name]
        return 0.7 + 0.01 * run.seed if row.metric == "accuracy" else 0.45 + 0.1 * run.seed

    runs = [outside(name, seed=seed) for name in "ba" for seed in SEEDS]
    folders = store(tmp_path, runs + [control(name) for name in ("chance", "oracle")], value)
    assert sentences(folders) == [
        "Of 2 models, a scores highest, with 71.0% accuracy and 55.0% grid R² on test items "
        "(linear readout, 500 labels).",
        "It leads the next best, b, by 21.0 points of accuracy (95% interval [+18.5, +23.5]) and 5.0 points of grid R² "
        "(95% interval [-19.8, +29.8]); only the difference in accuracy is beyond the spread of 3 seeds.",
        "Its weakest factor is scale, with 55.0% grid R².",
    ]
    brief = headlines(folders)[0].answer
    assert "by 21.0 points of accuracy and 5.0 points of grid R²; only" in brief
    assert len(brief) < len(" ".join(sentences(folders)))


@pytest.mark.parametrize(
    ("rival", "level", "said"),
    [
        (
            control("pixels"),
            0.6,
            "It trails the strongest control, pixels, by 10.0 points of accuracy and 10.0",
        ),
        (control("pixels"), 0.4, "one seed cannot show whether that is luck."),
        (control("pixels"), 0.5, "It is level with the strongest control, pixels."),
        (outside("b", seed=1), 0.4, "It cannot be paired with the next best, b"),
    ],
)
def test_a_margin_is_never_made_more_of_than_it_is(tmp_path, rival, level, said):
    folders = store(
        tmp_path, [outside("a"), rival], lambda run, row: level if run == rival else 0.5, light=True
    )
    assert said in sentences(folders)[1]


def test_a_model_that_is_ahead_on_one_score_and_behind_on_the_other(tmp_path):
    def value(run, row):
        return 0.5 if run.model.name == "b" else 0.7 if row.metric == "accuracy" else 0.45

    assert sentences(store(tmp_path, [outside(name) for name in "ab"], value))[1].startswith(
        "It leads the next best, b, by 20.0 points of accuracy, and trails it by 5.0 points of grid R²;"
    )


def test_the_mode_is_not_chosen_on_test_items(tmp_path):
    def value(run, row):
        return 0.9 if (row.mode, row.subset) in (("pre", "train"), ("post", "test")) else 0.2

    run = trained(evaluate=LITTLE.model_copy(update={"subsets": ("train", "test")}))
    first, *_ = sentences(store(tmp_path, [run], value, light=True))
    assert first.startswith("vae β=1 (pre) has 20.0% accuracy")
    assert first.endswith("mode chosen on train items).")


def test_scores_of_train_items_are_no_answer(tmp_path):
    run = outside("a", evaluate=LITTLE.model_copy(update={"subsets": ("train",)}))
    assert headlines(store(tmp_path, [run], light=True))[0].answer.endswith("nothing of unseen combinations.")


def test_a_collapsed_run_is_marked_and_a_failed_one_gives_no_answer(tmp_path):
    first, *_, last = sentences(store(tmp_path / "a", [trained()], light=True, collapsed=True))
    assert "%†" in first
    assert last == "See the headline table's notes for †."
    assert answer(splits_in([store_failed(tmp_path / "b", trained())])[0]) is None


@pytest.mark.filterwarnings("ignore::compogen.CompogenWarning")
def test_a_rotating_split_is_answered_by_score_seen_and_gap(tmp_path):
    factors = np.indices((4, 4)).reshape(2, -1).T.repeat(12, axis=0)
    data = compogen.load_dataset(factors=factors, categorical="all")
    cells = np.eye(16)[factors @ [4, 1]]  # A code for each pair says nothing of an unseen one.
    options = {"split": "rotate:0+1,items=4+2+6", "labels": 48, "controls": "none", "metrics": []}
    table = compogen.score(cells, data, name="pairs", out=tmp_path, **options).query("subset == 'test'")
    score, seen, gap = (100 * table.value[table.metric == name].item() for name in ("score", "seen", "gap"))
    first, failure, *_ = sentences(find_runs([tmp_path]))
    assert seen > 90 > 30 > score
    assert first.startswith(f"pairs has a score of {score:.1f}%")
    assert f"every pair of classes it gets {seen:.1f}%" in failure
    assert f"a gap of {gap:.1f} points" in failure
