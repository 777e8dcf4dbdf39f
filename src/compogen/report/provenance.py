"""The tables that say what was run, and how it went."""

from collections.abc import Sequence

from compogen.report.labels import listing, setting_text
from compogen.report.results import SUBSETS, SplitResults
from compogen.report.score_tables import SPREAD, name_cell
from compogen.report.stats import Sample
from compogen.report.table import ABSENT, Cell, Table, spread_cell


def reconstruction_table(results: SplitResults) -> Table | None:
    rows, subsets = [], set()
    for model, subset in ((model, subset) for model in results.without_controls for subset in SUBSETS):
        loss, base = (
            model.sample(name, subset=subset) for name in ("reconstruction", "reconstruction_mean_image")
        )
        if seeds := len(loss.evaluated):
            ratios = {
                seed: value / base.values[seed]
                for seed, value in loss.values.items()
                if base.values.get(seed)
            }
            samples = [(loss, 1), (Sample(base.values), 1), (Sample(ratios, collapsed=loss.collapsed), 2)]
            cells = [spread_cell(sample, seeds=seeds, scale=1, digits=digits) for sample, digits in samples]
            rows.append([Cell(model.label), Cell(f"{model.step:,}"), *cells, Cell(str(seeds))])
            subsets.add(subset)
    note = (
        "The cross-entropy summed over an image's pixels: lower is better. A model that has learned nothing can do "
        f"no better than the mean of the train images, a ratio of 1. {SPREAD}."
    )
    title = f"{results.title}: reconstruction of {' or '.join(sorted(subsets))} images"
    header = ["model", "steps", "loss", "mean image's loss", "ratio", "seeds"]
    added = results.added_caveats(results.without_controls)
    return Table(f"reconstruction-{results.slug}", title, header, rows, [note], 1, added) if rows else None


def settings_table(results: SplitResults) -> Table:
    rows = []
    for model in results.models:
        settings = ", ".join(
            setting_text(*pair) for pair in model.run.settings().items() if pair[1] is not None
        )
        rows.append([name_cell(model), Cell(", ".join(map(str, model.seeds))), Cell(settings, style="prose")])
    return Table(None, f"{results.title}: settings", ["model", "seeds", "settings"], rows, text_columns=3)


def trouble_table(splits: Sequence[SplitResults], states: Sequence[str]) -> Table | None:
    rows = [
        [
            Cell(model.label),
            Cell(str(seed)),
            Cell(state, style=state),
            Cell(cause, style="narrow"),
            Cell(results.title, style="narrow"),
            Cell(model.folders[seed][0].run.id, style="code"),
        ]
        for results in splits
        for model in results.models
        for seed, (state, cause) in model.troubles.items()
        if state in states
    ]
    note = (
        "No run is dropped or given another seed. A collapsed run's scores stay in the means, marked †. A failed or "
        "unfinished run adds the numbers that it has; each table says how many seeds it rests on."
    )
    header = ["model", "seed", "state", "cause", "data", "run"]
    return Table(None, f"{listing(states).capitalize()} runs", header, rows, [note], 6) if rows else None


def run_table(results: SplitResults) -> Table:
    rows = []
    for model in results.models:
        for seed, (folder, *_) in model.folders.items():
            state, _ = model.troubles.get(seed, ("done", ""))
            started = [folder.started.get(fact, ABSENT) for fact in ("precision", "threads")]
            facts = map(str, [", ".join(dict.fromkeys(folder.devices)) or ABSENT, *started, seed])
            rows.append(
                [
                    name_cell(model),
                    Cell(folder.run.id, style="code"),
                    Cell(state, style=state),
                    *map(Cell, facts),
                ]
            )
    header = ["model", "run", "state", "device", "precision", "threads", "seed"]
    return Table(None, f"{results.title}: every run", header, rows, text_columns=5)
