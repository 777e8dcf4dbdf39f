"""A training step against the same network in plain PyTorch layers with default Adam.

Our side is the `Trainer.step` that every run takes, with the paper's recipe. The baseline has a process of
its own, so that none of the settings of ours reach it. It is float32 in both rows.

The share of the CPU's rate counts the plain network's arithmetic. Winograd's method does less than that,
so the share can pass 100%.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

import compogen
from benchmarks.harness import Bench, Case, Row, Work
from compogen import kernels
from compogen.kernels.products import multiply
from compogen.models import Model, build_model
from compogen.spec.data import Data
from compogen.spec.model import ARCHITECTURES, ModelSpec
from compogen.spec.run import Run
from compogen.spec.training import Training
from compogen.train import machine
from compogen.train.trainer import Trainer

RECIPE = Training(batch=64)
TARGETS = {"float32": 2.5, "bf16": 3}
AGAINST = "plain PyTorch layers, default Adam, float32"
SIDE = 1024
"""Of the square matrices that measure the CPU's rate."""


def sprites() -> Tensor:
    data = compogen.load_dataset("dsprites")
    return torch.tensor(data.images(np.random.default_rng(0).choice(len(data), 1024, replace=False)))


def table1(name: str) -> Model:
    data = Data(name="dsprites", fingerprint="", split="random:0.1")
    run = Run(
        data=data, model=ModelSpec(name=name, architecture=ARCHITECTURES["table1"]), seed=0, train=RECIPE
    )
    return build_model(run, (1, 64, 64), n_train=18_432, mean_pixel=0.04)


def plain_step(name: str) -> Work:
    model, images = table1(name), sprites().permute(0, 3, 1, 2)
    adam = torch.optim.Adam(model.parameters(), lr=RECIPE.learning_rate)

    def step() -> None:
        batch = images[torch.randint(len(images), (RECIPE.batch,))].flatten() / 255
        adam.zero_grad()
        with kernels.disabled():
            loss = model.loss(batch.view(RECIPE.batch, 1, 64, 64))["loss"]
        loss.backward()
        adam.step()

    return step


def operations(name: str) -> int:
    """The multiplications and additions in the plain layers' products, forwards and backwards."""
    model = table1(name).to("meta")
    with FlopCounterMode(display=False) as counter:
        loss = model.loss(torch.empty(RECIPE.batch, 1, 64, 64, device="meta"))["loss"]
        loss.backward()
    return counter.get_total_flops()


def multiply_rates(bench: Bench) -> dict[str, float]:
    """Operations a second in each precision, by the fastest means at hand. PyTorch's is not always that."""
    first, second, out = torch.rand(3, SIDE, SIDE)
    means = {
        "torch": partial(torch.mm, first, second, out=out),
        "compogen": partial(multiply, first, second, out),
    }
    # Emulated bf16 is hundreds of times as slow, so a few rows are tried first.
    rows, weights = first[:16].bfloat16(), second.bfloat16()
    trial = bench.interleave({"bf16": partial(torch.mm, rows, weights), "float32": means["torch"]})
    if trial["bf16"] < trial["float32"]:
        means["bf16"] = partial(torch.mm, first.bfloat16(), weights)
    # The rate is what the CPU can do, so the best time counts, among enough that the threads have settled.
    timings = [bench.interleave(means, rounds=1, warm_up=0) for _ in range(30)]
    rates = {name: 2 * SIDE**3 / min(timing[name] for timing in timings) for name in means}
    return {"float32": max(rates["torch"], rates["compogen"]), "bf16": rates.get("bf16", 0)}


def compare(name: str, label: str, bench: Bench) -> Iterator[Row]:
    with machine.set_up(torch.device("cpu"), bench.threads), bench.apart(plain_step, name) as plain:
        rates = multiply_rates(bench)
        has_bf16 = rates["bf16"] > rates["float32"]
        steps = {
            precision: Trainer(
                table1(name), sprites(), RECIPE.model_copy(update={"precision": precision}), seed=0
            ).step
            for precision in (TARGETS if has_bf16 else ["float32"])
        }
        seconds = bench.interleave({"plain": plain, **steps}, rounds=9, warm_up=3)
    for precision, target in TARGETS.items():
        work = f"a training step, {label}, table1, batch {RECIPE.batch}, {precision}"
        if precision in seconds:
            share = operations(name) / seconds[precision] / rates[precision]
            note = (
                f"{share:.0%} of the {precision} matrix-multiply rate, {rates[precision] / 1e9:.0f} GFLOP/s"
            )
            yield Row(work, AGAINST, target, seconds[precision], seconds["plain"], note)
        else:
            yield Row(work, AGAINST, target, note="this CPU multiplies no faster in bf16")


CASES: dict[str, Case] = {"vae": partial(compare, "vae", "VAE"), "el": partial(compare, "el", "EL")}
