"""Whether each task can be learned: the supervised network's share of new items right, in the cells that it trained on.

From the repository's root:

    .venv/bin/compogen run results/search/scenes.toml --out runs/scenes
    .venv/bin/python -m scripts.learnable runs/scenes
"""

import sys
import warnings
from pathlib import Path

import numpy as np

import compogen
from compogen.store.finding import find_runs


def main() -> None:
    warnings.filterwarnings("ignore", ".*a combination of factors that train has too")
    for folder in find_runs([Path(sys.argv[1])]):
        if (run := folder.run).model.name != "supervised":
            continue
        data, train = compogen.load_dataset(run.data.name), folder.read_split().train
        in_trained_cells = np.flatnonzero(np.isin(data.combinations, data.combinations[train]))
        split = {"train": train, "test": np.setdiff1d(in_trained_cells, train)}
        encoder = compogen.load_run(folder.path).represent
        options = {"labels": run.evaluate.labels[0], "max_items": 500, "controls": "none", "metrics": "none"}
        table = compogen.score(encoder, data, split=split, layers="latent", **options)
        print(
            run.data.name, table.query("subset == 'test' and metric == 'exact_match'").value.round(3).item()
        )


if __name__ == "__main__":
    main()
