"""The tables of docs/baselines.md, and its picture, from the published runs."""

import statistics
from collections.abc import Sequence

from compogen.api.results import splits_of
from compogen.paper.experiments import PAPER_SCORES
from compogen.report import overview
from compogen.report.chart import Chart
from compogen.report.results import ModelResults, SplitResults
from compogen.report.table import ABSENT, Table, number, spread_cell
from scripts.publish import RESULTS
from scripts.result_tables import plain_table

MODES = ("pre", "latent", "post")
RANDOM = "random:0.1"


def _pair(
    results: SplitResults, model: ModelResults, mode: str, readout: str = "probe", n_labels: int = 500
) -> str:
    """Accuracy / R²."""
    samples = [model.sample(score, mode, readout, n_labels, results.subset) for score in PAPER_SCORES]
    return " / ".join(spread_cell(sample).text for sample in samples) if samples[0].n else ABSENT


def _minutes(model: ModelResults) -> str:
    return number(statistics.median(folders[0].log.core_seconds() for folders in model.folders.values()) / 60)


def _named(results: SplitResults, name: str) -> ModelResults:
    return next(model for model in results.models if model.name == name)


def baselines(results: SplitResults) -> Table:
    rows = [
        [
            model.label,
            *(_pair(results, model, mode) for mode in MODES),
            str(len(model.seeds)),
            _minutes(model),
        ]
        for model in results.models
    ]
    return plain_table(["model", *MODES, "seeds", "core-minutes"], rows)


def framed(splits: Sequence[SplitResults]) -> Table:
    columns = [("framed", "post"), ("framed-untrained", "post"), ("framed-untrained", "pre")]
    rows = [
        [results.split, *(_pair(results, _named(results, name), mode) for name, mode in columns)]
        for results in splits
    ]
    return plain_table(["split", "post", "post, untrained", "pre, untrained"], rows)


def el_seeds(results: SplitResults) -> Table:
    el = _named(results, "el")
    scores = [el.sample(score, "post", "linear", 500, "test").values for score in PAPER_SCORES]
    seeds = {seed: folders[0].log.rows()[-1]["loss"] for seed, folders in el.folders.items()}
    rows = [
        [name, *(number(100 * values[seed]) for seed in seeds)]
        for name, values in zip(("accuracy", "R²"), scores, strict=True)
    ]
    return plain_table(["seed", *map(str, seeds)], [*rows, ["last loss", *map(number, seeds.values())]])


def demo(results: SplitResults) -> Table:
    seeds = sorted(results.seeds)
    rows = []
    for model in results.without_controls:
        scores = [model.sample(score, "post", "probe", 500, "test").values for score in PAPER_SCORES]
        cells = [" / ".join(number(100 * values[seed]) for values in scores) for seed in seeds]
        rows.append([model.label, *cells, _pair(results, model, "post", n_labels=100), _minutes(model)])
    return plain_table(
        ["model", *(f"seed {seed}" for seed in seeds), "100 labels, all seeds", "core-minutes"], rows
    )


def search(results: SplitResults) -> Table:
    """Each trial's best mode, by the mean of accuracy and grid R²."""
    trials: dict[str, list[str]] = {}
    for model in results.without_controls:
        name, _, setting = model.label.partition(" ")
        best = max(results.mean_score(model, mode, "validation") for mode in model.modes)
        trials.setdefault(name, []).append(f"{setting}: {number(100 * best)}")
    return plain_table(["method", "trials"], [[name, "; ".join(cells)] for name, cells in trials.items()], 2)


def tables() -> dict[str, Table]:
    splits = splits_of(RESULTS / "baselines")
    random = next(results for results in splits if results.split == RANDOM)
    return {
        "baselines": baselines(random),
        "framed": framed(splits),
        "el_seeds": el_seeds(random),
        "demo": demo(splits_of(RESULTS / "demo")[0]),
        "search": search(splits_of(RESULTS / "search" / "baselines.tar.xz")[0]),
    }


def demo_figure() -> Chart:
    """What `make run` draws, at each published seed."""
    (results,) = splits_of(RESULTS / "demo")
    return overview.by_mode(results, results.models)
