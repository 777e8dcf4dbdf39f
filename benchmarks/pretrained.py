"""Pretrained models against plain transformers, and the scenes that they are given."""

import itertools
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers
from sklearn.linear_model import LogisticRegressionCV
from sklearn.preprocessing import StandardScaler

import compogen
from benchmarks.harness import Bench, Case, Row
from compogen.data import FactorDataset, rotation_of
from compogen.data.scenes.pool import POOLS, Pool
from compogen.encoder_options import EncoderOptions
from compogen.sources.outside import open_source
from compogen.suites.suite import load_suite

DINO, RESNET, MINILM = (
    "facebook/dinov2-small",
    "microsoft/resnet-50",
    "sentence-transformers/all-MiniLM-L6-v2",
)
PLAIN = "plain transformers in float32"


def plain_encoder(name: str, data: FactorDataset) -> Callable[[np.ndarray], np.ndarray]:
    """The summary of each item, and for images the last map pooled to 4 × 4, as compogen scores by default."""
    model = transformers.AutoModel.from_pretrained(name).eval()
    tokenise = None if data.has_images else transformers.AutoTokenizer.from_pretrained(name)

    @torch.inference_mode()
    def of_batch(items: np.ndarray) -> torch.Tensor:
        if tokenise:
            return model(**tokenise(data.items(items), padding=True, return_tensors="pt")).pooler_output
        pixels = torch.from_numpy(data.images(items, size=224)).permute(0, 3, 1, 2) / 255
        output = model((pixels - 0.45) / 0.225)
        last = output.last_hidden_state
        last = last if last.ndim == 4 else last[:, 1:].mT.unflatten(2, (16, 16))
        grid = torch.nn.functional.adaptive_avg_pool2d(last, 4)
        return torch.cat([output.pooler_output.flatten(1), grid.flatten(1)], dim=1)

    size = 64 if tokenise else 8
    return lambda items: torch.cat(
        list(map(of_batch, np.split(items, range(size, len(items), size))))
    ).numpy()


def on_new_items(encode: Callable[[np.ndarray], Any], n_items: int) -> Callable[[], Any]:
    """compogen encodes an item only once, so each round takes others."""
    starts = itertools.count(0, n_items)
    return lambda: encode(np.arange(n_items) + next(starts))


def our_encoder(name: str, data: FactorDataset, n_items: int, **options: Any) -> Callable[[], Any]:
    representation = open_source(f"hf:{name}", data, EncoderOptions(**options)).representation
    return on_new_items(representation.encode, n_items)


def encoding(name: str, bench: Bench) -> Iterator[Row]:
    data = compogen.load_dataset("sentences-roles" if name == MINILM else "practice-shape-colour")
    n_items = 330 if name == MINILM else 40
    sides = {kind: our_encoder(name, data, n_items, precision=kind) for kind in ("float32", "bf16")}
    plain = on_new_items(plain_encoder(name, data), n_items)
    seconds = bench.interleave(sides | {"plain": plain}, warm_up=2)
    for kind, target in {"float32": 2.4, "bf16": 4}.items():
        note = f"{n_items / seconds[kind]:.0f} items a second"
        yield Row(f"{name} in {kind}", PLAIN, target, seconds[kind], seconds["plain"], note)


def all_layers(bench: Bench) -> Iterator[Row]:
    def score(layers: str) -> None:
        with tempfile.TemporaryDirectory() as out:
            compogen.benchmark(f"hf:{DINO}", tasks="binding", layers=layers, out=out)

    seconds = bench.interleave(
        {"all": partial(score, "all"), "one": partial(score, "12")}, rounds=1, warm_up=0
    )
    yield Row("`--layers all` of DINOv2-small on `binding`", "one layer", 0.5, seconds["all"], seconds["one"])


def one_task(bench: Bench) -> Iterator[Row]:
    task = load_suite("compogen-2").tasks[0]

    def ours() -> None:
        with tempfile.TemporaryDirectory() as out:
            compogen.benchmark(f"hf:{DINO}", tasks=task.name, out=out)

    def plain() -> None:
        setups = task.setups(has_modes=True)
        data = setups[0].data
        sides = [(one.split.train, rotation_of(data, one.split).seen) for one in setups]
        labelled = [items[: task.labels] for both in sides for items in both]
        used = np.unique(np.concatenate([*labelled, *(one.split.test for one in setups)]))
        features = np.zeros((len(data), 17 * 384), np.float32)
        features[used] = plain_encoder(DINO, data)(used)
        for setup, columns in itertools.product(setups, (slice(384), slice(384, None))):
            rotation = rotation_of(data, setup.split)
            for items, target in itertools.product((setup.split.train, rotation.seen), rotation.targets):
                scaler = StandardScaler().fit(known := features[items[: task.labels], columns])
                labels = data.factors[items[: task.labels], data.column_of(target)]
                fitted = LogisticRegressionCV(Cs=5, cv=3).fit(scaler.transform(known), labels)
                fitted.predict(scaler.transform(features[setup.split.test, columns]))

    seconds = bench.interleave({"ours": ours, "theirs": plain}, rounds=1, warm_up=0)
    yield Row(f"DINOv2-small through `{task.name}`", "transformers and scikit-learn", 2.4, **seconds)


def renderer(bench: Bench) -> Iterator[Row]:
    for name in ("shape-colour", "binding"):
        items = np.arange(1000)
        draw = partial(Pool(name, POOLS["practice"]).read_resized, items, 64)
        seconds = bench.interleave({"ours": draw})["ours"]
        note = f"{len(items) / seconds:,.0f} images a second"
        yield Row(f"drawing `{name}` at 64 pixels", "2,000 a second", 1, seconds, len(items) / 2000, note)


CASES: dict[str, Case] = {
    "vit": partial(encoding, DINO),
    "resnet": partial(encoding, RESNET),
    "text": partial(encoding, MINILM),
    "layers": all_layers,
    "task": one_task,
    "renderer": renderer,
}
