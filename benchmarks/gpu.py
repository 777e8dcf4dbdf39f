"""Run the GPU's tests, time the paper's models against plain PyTorch, and print a summary to paste into a report."""

import argparse
import platform
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch

import compogen
from benchmarks.harness import Bench, Work
from benchmarks.training import RECIPE, sprites, table1
from compogen import kernels
from compogen.errors import describe_error
from compogen.models.devices import choose_device, device_name
from compogen.sources.trained import BATCH, ModelRepresentation
from compogen.train import graph, machine
from compogen.train.trainer import Trainer

TESTS = Path(__file__).parents[1] / "tests" / "train" / "test_gpu_path.py"


def finished(device: torch.device, work: Work, times: int) -> Work:
    """A GPU only queues its work, so the clock must wait for it."""

    def repeat() -> None:
        for _ in range(times):
            work()
        machine.synchronise(device)

    return repeat


def compare(name: str, device: torch.device, repeats: int) -> Iterator[str]:
    bench, images, data = (
        Bench(torch.get_num_threads()),
        sprites().to(device),
        compogen.load_dataset("dsprites"),
    )
    plain = table1(name).to(device)
    adam = torch.optim.Adam(plain.parameters(), lr=RECIPE.learning_rate)

    def pixels(count: int) -> torch.Tensor:
        return (images[torch.randint(len(images), (count,), device=device)].flatten() / 255).view(
            count, 1, 64, 64
        )

    @kernels.disabled()
    def plain_step() -> None:
        adam.zero_grad()
        plain.train().loss(pixels(RECIPE.batch))["loss"].backward()
        adam.step()

    @kernels.disabled()
    @torch.no_grad()
    def plain_encoding() -> None:
        for mode in plain.eval().represent(pixels(BATCH)).values():
            mode.cpu()

    with machine.set_up(device, bench.threads):
        trainer = Trainer(table1(name), images, RECIPE, seed=0)
        obstacle = graph.capture(trainer)
        encode = partial(ModelRepresentation(table1(name), data, device).encode, np.arange(BATCH))
        works = {
            "a training step": (trainer.step, plain_step),
            f"encoding {BATCH} items": (encode, plain_encoding),
        }
        for what, sides in works.items():
            timed = {str(side): finished(device, work, repeats) for side, work in enumerate(sides)}
            ours, theirs = (1000 * seconds / repeats for seconds in bench.interleave(timed).values())
            yield f"{name}, {what}: {ours:.2f} ms, against {theirs:.2f} ms in plain PyTorch ({theirs / ours:.1f}×)"
    yield f"{name}: " + (f"no CUDA graph, since {obstacle}" if obstacle else "trains in a CUDA graph")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--device", default="mps" if sys.platform == "darwin" else "cuda")
    options = parser.parse_args()
    try:
        device = choose_device(options.device)
    except compogen.InputError as error:
        parser.exit(2, f"{error}\n")
    command = [sys.executable, "-m", "pytest", "--quiet", "--tb=short", "-rf", str(TESTS)]
    tests = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    print(tests.stdout)
    summary = [
        f"compogen {compogen.__version__}, torch {torch.__version__}, Python {platform.python_version()}",
        f"{device_name(device)}, CUDA {torch.version.cuda}, {platform.platform()}",
        *[line[:150] for line in tests.stdout.splitlines() if line.startswith("FAILED")][:10],
        f"tests: {tests.stdout.strip().rpartition(chr(10))[2]}",
    ]
    status = tests.returncode
    for name in ("vae", "tcvae", "el"):
        try:
            summary += compare(name, device, 1 if device.type == "cpu" else 50)
        except RuntimeError as error:
            summary.append(f"{name}: FAILED with {describe_error(error)}")
            status = 1
    print("```", *summary, "```", sep="\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
