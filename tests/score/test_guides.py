"""The code and commands of the README, the tutorial and the guides, in their order, on fewer items."""

import functools
import json
import re
import shlex
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import compogen
from compogen.api import benchmarking
from compogen.suites.suite import BUILT_IN, load_suite
from tests.score.helpers import encoded, factor_columns, features, grid, squares, value

pytestmark = pytest.mark.filterwarnings("ignore::compogen.CompogenWarning")

ROOT = Path(__file__).resolve().parents[2]
FEWER = {"labels": 20, "readouts": "linear", "max_items": 20}


def blocks(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(r'^```(python|sh)(?: title="(.+?)")?\n(.*?)^```', text, re.MULTILINE | re.DOTALL)


def commands(code):
    """The arguments of each compogen command in a block."""
    lines = (shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines())
    return [words[1:] for words in lines if words[:1] == ["compogen"]]


def short_suite(name):
    """A built-in suite with one seed, and one item of each kind in a cell."""
    text = (BUILT_IN / f"{name}.toml").read_text(encoding="utf-8").replace(f'name = "{name}"', "")
    for old, new in {
        r"items=[\d+]+": "items=1+1+1",
        "seeds = .*": "seeds = [0]",
        "labels = .*": "labels = 18",
    }.items():
        text = re.sub(old, new, text)
    Path("short.toml").write_text(text, encoding="utf-8")
    return load_suite("short.toml")


@pytest.fixture
def run(command, monkeypatch):
    """Runs one command, and returns what it printed."""
    monkeypatch.setattr(benchmarking, "load_suite", short_suite)

    def printed(verb, *arguments):
        fewer = [f"--{key.replace('_', '-')}={given}" for key, given in FEWER.items() if verb == "score"]
        ended = command(verb, *arguments, *fewer)
        assert ended.returncode == 0, ended.stderr
        return ended.stdout

    return printed


@pytest.fixture
def follow(run, monkeypatch):
    """Saves a page's files, runs its Python among `names`, and returns what each of its commands printed."""

    def printed(page, names):
        monkeypatch.syspath_prepend(Path.cwd())
        outputs = []
        for language, title, code in blocks(page):
            if title:
                Path(title).write_text(code, encoding="utf-8")
            elif language == "python":
                exec(code, names)
            else:
                outputs += [run(*words) for words in commands(code) if not words[1].startswith("hf:")]
        return outputs

    return printed


@pytest.fixture
def with_fewer_items(monkeypatch):
    score = compogen.score
    monkeypatch.setattr(compogen, "score", lambda *given, **options: score(*given, **options | FEWER))


def test_the_readme(follow):
    shutil.copytree(ROOT / "examples", "examples")
    printed, *_ = follow("README.md", {})
    assert all(word in printed for word in ("encoder", "chance", "pixels", "seen", "gap"))
    assert Path("runs/first/report.html").exists()


def test_the_tutorial(follow, with_fewer_items):
    names = {}
    _, _, binding, _ = follow("docs/tutorial.md", names)
    assert re.search(r"^bag +latent +0\.0", binding, re.MULTILINE)
    assert {"score", "seen", "gap"} <= set(names["differences"].metric)
    written = (
        "scenes-shape-colour-factors.png",
        "runs/tutorial/report.html",
        "runs/short/encoder/leaderboard.html",
    )
    assert all(Path(file).exists() for file in written)


def test_score_my_encoder(follow):
    Path("images").mkdir()
    files = [f"{item:04}.png" for item in range(len(grid()))]
    for file, image in zip(files, squares().images(range(len(files)), size=64), strict=True):
        Image.fromarray(image[..., 0]).save(Path("images", file))
    pd.DataFrame({"file": files} | factor_columns()).to_csv("labels.csv", index=False)
    np.save("features.npy", features())

    names = {}
    layers, saved, comparison = follow("docs/guides/score-my-encoder.md", names)
    assert set(re.findall(r"^encoder +(\S+) .* ± .* 3$", layers, re.MULTILINE)) == {"1", "latent"}
    assert "pixels" in layers
    assert "pixels" not in saved
    assert re.search("^encoder ", comparison, re.MULTILINE)
    assert re.search("^features ", comparison, re.MULTILINE)
    assert {path.suffix for path in Path("runs/comparison/tables").iterdir()} == {".tex", ".md"}
    assert names["images"].shape == (18_432, 64, 64, 1)
    assert np.isfinite(value(names["table"], "Sequential"))


@pytest.fixture
def run_pretrained(run, from_hub):
    """Runs the command of a page that names this model."""
    pytest.importorskip("transformers")

    def printed(page, model, *more):
        named = [words for _, _, code in blocks(page) for words in commands(code) if model in words[1]]
        from_hub(named[0][1].removeprefix("hf:"))
        return run(*named[0], *more)

    return printed


@pytest.mark.parametrize(
    ("model", "more"), [("dinov2", ["--input-size=28"]), ("MiniLM", []), ("siglip", ["--dry-run"])]
)
def test_score_a_pretrained_model(run_pretrained, model, more):
    assert model in run_pretrained("docs/guides/score-a-pretrained-model.md", model, *more)
    if model == "dinov2":
        assert "By depth" in next(Path("runs").glob("*/*/report.html")).read_text(encoding="utf-8")


def test_a_pair_of_functions_matches_captions(follow):
    names = {}
    follow("docs/guides/score-a-pretrained-model.md", names)
    # A count of words is the same for a caption and its twin, and a tie fails.
    assert names["table"][["model", "task", "score"]].to_numpy().tolist() == [["mine", "binding", 0]]


def test_score_my_slots(run):
    """Its model is trained in tests/suites."""
    random, n_items = np.random.default_rng(0), 160
    shapes, colours = (
        random.choice(classes, n_items) for classes in (["cube", "ball", "cone"], ["red", "blue", "gray"])
    )
    images, scenes = random.integers(0, 255, (n_items, 8, 8, 3), np.uint8), []
    Path("CLEVR_v1.0/images").mkdir(parents=True)
    Path("CLEVR_v1.0/scenes").mkdir()
    for item, (image, shape, colour) in enumerate(zip(images, shapes, colours, strict=True)):
        Image.fromarray(image).save(f"CLEVR_v1.0/images/{item}.png")
        scenes.append({"image_filename": f"{item}.png", "objects": [{"shape": shape, "color": colour}]})
    Path("CLEVR_v1.0/scenes/scenes.json").write_text(json.dumps({"scenes": scenes}))
    Path("encoder.py").write_text("def slots(images):\n    return images.mean(dim=3)[..., ::16]\n")

    *_, (_, _, shell), (_, _, python) = blocks("docs/guides/score-my-slots.md")
    assert "slots" in run(*commands(shell)[0])
    frame = pd.DataFrame({"item": range(n_items), "shape": shapes, "colour": colours})
    names = {"compogen": compogen, "images": images, "frame": frame, "masks": np.ones((n_items, 8, 8), int)}
    exec(python, names | {"slot_array": random.normal(size=(n_items, 2, 4))})


class Game(torch.nn.Module):
    """Answers as EGG's games do, with a loss and an interaction. Each attribute has a token of its own."""

    def __init__(self, gumbel):
        super().__init__()
        self.gumbel = gumbel

    def forward(self, sender_input, labels):
        ids = torch.nn.functional.pad(sender_input + 1, (0, 1))
        return 0.0, SimpleNamespace(message=torch.eye(9)[ids] if self.gumbel else ids)


@pytest.mark.filterwarnings("ignore:.*fewer than 5 labelled items")
@pytest.mark.parametrize("gumbel", [False, True])
def test_score_my_messages(follow, gumbel):
    attributes = torch.tensor(grid().factors)
    names = {"game": Game(gumbel), "inputs": attributes, "attributes": attributes}
    (printed,) = follow("docs/guides/score-my-messages.md", names)
    np.testing.assert_array_equal(np.loadtxt("messages.csv", delimiter=",")[:, :3], attributes + 1)
    assert all(word in printed.lower() for word in ("latent_onehot", "chance", "topsim", "posdis", "bosdis"))
    assert value(names["table"], "messages", "accuracy", mode="latent_onehot") > 0.9


@pytest.fixture
def clips(command):
    """Tones whose pitch stands for the digit, and their table."""
    soundfile, rows = pytest.importorskip("soundfile"), []
    for item, (digit, speaker, take) in enumerate(np.indices((3, 3, 14)).reshape(3, -1).T):
        tone = (1 + speaker) / 4 * np.sin((0.3 + 0.6 * digit) * np.arange(1500 + 20 * take))
        soundfile.write(f"{item}.wav", tone, 8000)
        rows.append({"file": f"{item}.wav", "digit": digit, "speaker": "abc"[speaker]})
    pd.DataFrame(rows).to_csv("clips.csv", index=False)


def test_score_speech_with_a_function(follow, clips):
    names = {}
    follow("docs/guides/score-speech.md", names)
    assert value(names["table"], "log_spectra", "accuracy", factor="digit", subset="train") == 1


def test_score_speech_with_whisper(run_pretrained, clips, monkeypatch):
    """Whisper hears 30 seconds of every clip, so its layers are left out. test_text_and_speech.py has them."""
    whisper = pytest.importorskip("transformers.models.whisper.modeling_whisper")
    build = whisper.WhisperEncoder.__init__

    @functools.wraps(build)
    def without_layers(self, config):
        build(self, config)
        del self.layers[:]

    monkeypatch.setattr(whisper.WhisperEncoder, "__init__", without_layers)
    assert "seen" in run_pretrained("docs/guides/score-speech.md", "whisper", "--subsets=test")


def test_sequences_of_any_length_are_pooled_and_sentences_come_as_a_list():
    sentences = [" ".join(map(str, row)) for row in grid().factors.tolist()]
    data = compogen.load_dataset(sentences, factors=factor_columns())

    def words(batch):
        assert isinstance(batch, list)
        return [np.tile(np.array(text.split(), float), (1 + int(text[-1]), 1)) for text in batch]

    np.testing.assert_array_equal(encoded(words, data, pooling="mean")["latent"], grid().factors)
