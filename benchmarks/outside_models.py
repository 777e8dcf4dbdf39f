"""The table in docs/scoring.md: pretrained encoders and pixels on dSprites, under three splits.

    .venv/bin/python -m benchmarks.outside_models hf:facebook/dinov2-small
    .venv-timm/bin/python -m benchmarks.outside_models timm:resnet18.a1_in1k
    .venv/bin/python -m benchmarks.outside_models --btcvae WEIGHTS.npz

Each command adds its model to the output folder, and prints the table of all that are there. A hub model's
features are saved as they are computed, so the same command goes on where it was stopped.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

import compogen
from compogen.data import FactorDataset
from compogen.formats.atomic import atomic_writer
from compogen.representation import Representation
from compogen.sources.hub import hub_source
from compogen.sources.source import Source, SourceOptions

SPLITS = ("random:0.1", "composition", "extrapolation")
LABELS = 500
TEST_ITEMS = 2000
ITEMS_A_FILE = 100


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


class OneDnnProducts(TorchFunctionMode):
    """Linear layers through oneDNN, still in float32. On an AMD CPU that halves DINOv2's time."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        if function is nn.functional.linear and arguments[0].is_cpu and torch.backends.mkldnn.is_available():
            return torch.ops.mkldnn._linear_pointwise(*arguments, "none", [], "")
        return function(*arguments, **(options or {}))


class SavedFeatures(Representation):
    """Encodes only the items that no file in `folder` holds."""

    def __init__(self, inner: Representation, folder: Path) -> None:
        self.inner, self.folder = inner, folder
        self.known: dict[int, dict[str, np.ndarray]] = {}
        for path in folder.glob("*.npz"):
            with np.load(path) as arrays:
                self._remember(**arrays)

    def _remember(self, items: np.ndarray, **modes: np.ndarray) -> None:
        for row, item in enumerate(items):
            self.known[item] = {mode: features[row] for mode, features in modes.items()}

    def encode(self, items: np.ndarray) -> dict[str, np.ndarray]:
        missing = np.array([item for item in items if item not in self.known])
        for start in range(0, len(missing), ITEMS_A_FILE):
            batch = missing[start : start + ITEMS_A_FILE]
            with OneDnnProducts():
                modes = self.inner.encode(batch)
            with atomic_writer(self.folder / f"{batch[0]}.npz") as file:
                np.savez(file, items=batch, allow_pickle=False, **modes)
            self._remember(batch, **modes)
        return {mode: np.stack([self.known[item][mode] for item in items]) for mode in self.known[items[0]]}


def saved_hub_source(reference: str, data: FactorDataset, out: Path) -> Source:
    hub, name = reference.split(":")
    source = hub_source(hub, name, data, SourceOptions(layers=("latent", "last"), pooling="grid:2"))
    return replace(
        source, representation=SavedFeatures(source.representation, out / "features" / source.digest)
    )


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
    sources: list[object] = [
        saved_hub_source(reference, data, arguments.out) for reference in arguments.models
    ]
    if arguments.btcvae:
        sources.append(BetaTcvaeEncoder(arguments.btcvae))
    for source in sources:
        for split in SPLITS:
            compogen.score(
                source,
                data,
                split=split,
                labels=LABELS,
                readouts="linear",
                subsets="labelled,test",
                max_items=TEST_ITEMS,
                out=arguments.out,
            )
    print(markdown(results_table(find_runs([arguments.out]))))


if __name__ == "__main__":
    main()
