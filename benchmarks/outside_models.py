"""The table in docs/scoring.md: pretrained encoders and pixels on dSprites, under three splits.

    .venv/bin/python -m benchmarks.outside_models hf:facebook/dinov2-small
    .venv-timm/bin/python -m benchmarks.outside_models timm:resnet18.a1_in1k
    .venv/bin/python -m benchmarks.outside_models --btcvae WEIGHTS.npz

Each command adds its model to the output folder, and prints the table of all that are there.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

import compogen

SPLITS = ("random:0.1", "composition", "extrapolation")
LABELS = 500
TEST_ITEMS = 2000


class BetaTcvaeEncoder(nn.Module):
    """The encoder of YannDubs/disentangling-vae, from an .npz of its weights under their PyTorch names."""

    def __init__(self, weights: Path) -> None:
        super().__init__()
        self.conv1, self.conv2, self.conv3, self.conv_64 = (
            nn.Conv2d(channels, 32, 4, stride=2, padding=1) for channels in (1, 32, 32, 32)
        )
        self.lin1, self.lin2, self.mu_logvar_gen = (
            nn.Linear(512, 256),
            nn.Linear(256, 256),
            nn.Linear(256, 20),
        )
        with np.load(weights) as arrays:
            self.load_state_dict({name: torch.from_numpy(arrays[name]) for name in self.state_dict()})

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        maps = images
        for convolution in (self.conv1, self.conv2, self.conv3, self.conv_64):
            maps = convolution(maps).relu()
        hidden = self.lin2(self.lin1(maps.flatten(1)).relu()).relu()
        return {"pre": maps, "latent": self.mu_logvar_gen(hidden)[:, ::2]}


def markdown(table: pd.DataFrame) -> str:
    """One row for each model and mode; for each split, accuracy / R² / R² against the whole grid's variance."""
    means = table[(table.subset == "test") & (table.factor == "mean")]
    scores = 100 * means.pivot_table("value", ["model", "mode"], ["split", "metric"], sort=False)
    splits = sorted(
        set(table.split), key=lambda split: [split.startswith(name) for name in SPLITS].index(True)
    )
    lines = [["model", "mode", *(f"`{split}`" for split in splits)], ["---"] * (2 + len(splits))]
    for (model, mode), row in scores.iterrows():
        cells = (
            " / ".join(f"{row[split, m]:.1f}" for m in ("accuracy", "r2", "r2_grid")) for split in splits
        )
        lines.append([model, f"`{mode}`", *cells])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main() -> None:
    from compogen.store.finding import find_runs
    from compogen.store.results import results_table

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="*", help="hf:NAME or timm:NAME")
    parser.add_argument("--btcvae", type=Path, help="the weights of the β-TCVAE encoder")
    parser.add_argument("--out", type=Path, default=Path("runs/outside-models"))
    arguments = parser.parse_args()

    data = compogen.load_dataset("dsprites")
    sources = [(name, {"layers": "latent,last", "pooling": "grid:2"}) for name in arguments.models]
    sources += [(BetaTcvaeEncoder(arguments.btcvae), {})] if arguments.btcvae else []
    question = {"labels": LABELS, "readouts": "linear", "subsets": "labelled,test", "max_items": TEST_ITEMS}
    for source, options in sources:
        for split in SPLITS:
            compogen.score(source, data, split=split, out=arguments.out, **question, **options)
    print(markdown(results_table(find_runs([arguments.out]))))


if __name__ == "__main__":
    main()
