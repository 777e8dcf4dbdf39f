"""Time each feature on a small and a large input, through the command line and through Python.

A command's time includes Python's start and the imports. A call's does not, since the small one is made once before.
"""

import argparse
import json
import tempfile
import time
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import compogen
from benchmarks.limits import cost_of
from compogen.api.reporting import report_on
from compogen.data.scenes.pool import kept_image
from compogen.threads import cpu_name

MINILM = "hf:sentence-transformers/all-MiniLM-L6-v2"
TOWERS = """
def of_images(images):
    return images[:, :, 4::8, 4::8].flatten(1)

def of_captions(captions):
    return [list(caption.encode().ljust(192)) for caption in captions]

towers = (of_images, of_captions)
"""


class Job(NamedTuple):
    """The same work in two ways."""

    call: Callable[[], object]
    command: Sequence[object] = ()


def scoring(source: object, **options: Any) -> Job:
    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
        for name, value in options.items()
    ]
    return Job(partial(compogen.score, source, **options), ["score", source, *flags])


def renderer(folder: Path, size: int) -> Job:
    question = {"data": "scenes-shape-texture", "labels": 50, "subsets": "test", "controls": "none"}
    return scoring("pixels", max_items=size, **question)


def slots(folder: Path, size: int) -> Job:
    """Scenes of three to six objects in CLEVR's layout, and seven shuffled slots that describe them with noise."""
    random, scenes, described = np.random.default_rng(0), [], np.zeros((size, 7, 14))
    for item, own in enumerate(described):
        objects = []
        for slot in random.permutation(own.shape[0])[: random.integers(3, 7)]:
            shape, colour, place = random.integers(3), random.integers(8), random.uniform(-3, 3, 3).round(2)
            own[slot, [shape, 3 + colour]], own[slot, 11:] = 1, place
            objects.append({"shape": f"shape {shape}", "color": f"colour {colour}", "3d_coords": [*place]})
        scenes.append({"image_index": item, "image_filename": f"{item}.png", "objects": objects})
    (folder / "scenes.json").write_text(json.dumps({"scenes": scenes}))
    np.save(folder / "slots.npy", random.normal(described @ random.normal(size=(14, 64))).astype(np.float32))
    return scoring(folder / "slots.npy", slots=True, data=folder / "scenes.json", labels=100)


def text(folder: Path, size: int) -> Job:
    """Sentences of 5 to 45 words, in no order of length."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "animal": random.choice(["otter", "heron", "badger", "moth", "newt", "hare"], size),
            "place": random.choice(["mill", "quarry", "orchard", "harbour", "chapel"], size),
        }
    )
    asides = random.geometric(0.4, size).clip(max=6) - 1
    table["text"] = [
        f"The {animal} passed {place} {item}{', or so the old ferryman used to say' * count}."
        for item, (animal, place, count) in enumerate(zip(table.animal, table.place, asides, strict=True))
    ]
    table.to_csv(folder / "sentences.csv", index=False)
    return scoring(MINILM, data=folder / "sentences.csv", split="random:0.5", labels=100)


def captions(folder: Path, size: int) -> Job:
    """The two towers cost nothing, so this is the time that is added to a model's own."""
    (folder / "mine.py").write_text(TOWERS)
    split = "rotate:left_shape+right_shape,twins=yes"
    question = {"data": "captions-left-of", "split": split, "labels": 200, "subsets": "test"}
    return scoring(f"{folder / 'mine.py'}:towers", max_items=size, controls="none", **question)


def predict(folder: Path, size: int) -> Job:
    random = np.random.default_rng(0)
    factors = random.integers([5, 9, 40, 70], size=(size, 4))
    pd.DataFrame(factors, columns=["kind", "hue", "x", "y"]).to_csv(folder / "factors.csv", index=False)
    np.save(folder / "codes.npy", np.sin(factors @ random.normal(0, 0.1, (4, 96))).astype(np.float32))
    options = {
        "factors": folder / "factors.csv",
        "categorical": "kind,hue",
        "labels": 100,
        "controls": "none",
    }
    command = [*scoring(folder / "codes.npy", **options).command, "--predictions", folder / "rows.csv"]
    return Job(partial(compogen.predict, folder / "codes.npy", **options), command)


def compare(folder: Path, size: int) -> Job:
    """Two of many models, at five seeds each. It has no command."""
    from tests.report.helpers import PAPER, outside, store

    store(folder, [outside(f"model-{k // 5}", seed=k % 5, evaluate=PAPER) for k in range(size)])
    return Job(partial(compogen.compare, folder, "model-0", "model-1"))


def report(folder: Path, size: int) -> Job:
    """Python has no public function for a report, so this calls the one behind the command."""
    from tests.report.helpers import make_up_study

    make_up_study(folder / "study", size)
    call = partial(report_on, [folder / "study"], folder / "called")
    return Job(call, ["report", folder / "study", "--out", folder / "commanded"])


class Feature(NamedTuple):
    title: str
    prepare: Callable[[Path, int], Job]
    sizes: tuple[int, int]
    unit: str


FEATURES = {
    feature.prepare.__name__: feature
    for feature in (
        Feature("drawing scenes, scored as `pixels`", renderer, (2000, 20_000), "images"),
        Feature("scoring slots", slots, (1000, 10_000), "scenes"),
        Feature("scoring all-MiniLM-L6-v2", text, (400, 4000), "sentences"),
        Feature("matching captions, by two plain functions", captions, (400, 4000), "images"),
        Feature("`predict`, or `--predictions`", predict, (20_000, 200_000), "items"),
        Feature("`compare`", compare, (50, 500), "runs"),
        Feature("a report", report, (12, 120), "runs"),
    )
}


def seconds_of(call: Callable[[], object]) -> float:
    kept_image.cache_clear()
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore", category=compogen.CompogenWarning):
        call()
    return time.perf_counter() - start


def table_line(feature: Feature) -> str:
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        jobs = list(map(feature.prepare, (Path(one), Path(other)), feature.sizes))
        seconds_of(jobs[0].call)
        calls = [seconds_of(job.call) for job in jobs]
        commands = [cost_of(*job.command).seconds for job in jobs if job.command]
    cells = [feature.title, "{:,} and {:,} {}".format(*feature.sizes, feature.unit)]
    for seconds in (commands, calls):
        small, large = seconds or (0, 0)
        cells += [f"{small:.1f} and {large:.1f} s", f"{large / small:.1f}×"] if seconds else ["none", ""]
    return "| " + " | ".join(cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.features", description=__doc__)
    parser.add_argument("--only", action="append", choices=FEATURES, help="a feature; may repeat")
    chosen = parser.parse_args().only or FEATURES
    print(f"{cpu_name()}; wall time\n\n| feature | inputs | command | growth | Python | growth |")
    print("|---" * 6 + "|", flush=True)
    for name in chosen:
        print(table_line(FEATURES[name]), flush=True)


if __name__ == "__main__":
    main()
