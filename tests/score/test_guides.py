"""The guides' own code and commands, in their order. Commands only get flags that make them shorter."""

import re
import shlex
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import compogen
from compogen import CompogenWarning
from tests.score.helpers import encoded, factor_columns, features, grid, squares, value

GUIDES = Path(__file__).resolve().parents[2] / "docs" / "guides"
SHORTER = ("--labels", "20", "--readouts", "linear", "--max-items", "20")


def blocks(guide):
    text = (GUIDES / guide).read_text(encoding="utf-8")
    return re.findall(r'^```(python|sh)(?: title="(.+?)")?\n(.*?)^```', text, re.MULTILINE | re.DOTALL)


def follow(guide, command, names):
    printed = []
    for language, title, code in blocks(guide):
        if title:
            Path(title).write_text(code)
        elif language == "python":
            exec(code, names)
        elif "hf:" not in code:
            _, verb, *arguments = shlex.split(code)
            ended = command(verb, *arguments, *(SHORTER if verb == "score" else ()))
            assert ended.returncode == 0, ended.stderr
            printed.append(ended.stdout)
    return printed


def test_score_my_encoder(command):
    Path("images").mkdir()
    files = [f"{item:04}.png" for item in range(len(grid()))]
    for file, image in zip(files, squares().images(range(len(files)), size=64), strict=True):
        Image.fromarray(image[..., 0]).save(Path("images", file))
    pd.DataFrame({"file": files} | factor_columns()).to_csv("labels.csv", index=False)
    np.save("features.npy", features())

    names = {}
    layers, images, saved, comparison = follow("score-my-encoder.md", command, names)
    assert value(names["table"], "Sequential") > value(names["table"], "chance")
    assert names["images"].shape == (18_432, 64, 64, 1)
    assert set(re.findall(r"^encoder +(\S+) .* ± .* 3$", layers, re.MULTILINE)) == {"1", "latent"}
    assert "Classified (accuracy): tone. Regressed (R²): x and y" in images
    assert "pixels" in images
    assert "pixels" not in saved
    assert re.search("^encoder ", comparison, re.MULTILINE)
    assert re.search("^features ", comparison, re.MULTILINE)
    assert {path.suffix for path in Path("runs/comparison/tables").iterdir()} == {".tex", ".md"}


def test_the_pretrained_model_of_the_guide(command, from_hub):
    pytest.importorskip("transformers")
    from_hub("facebook/dinov2-small")
    (line,) = (code for _, _, code in blocks("score-my-encoder.md") if "hf:" in code)
    ended = command(*shlex.split(line)[1:], *SHORTER, "--input-size", "28")
    assert ended.returncode == 0, ended.stderr
    assert np.isfinite(value(pd.read_csv("runs/dinov2/results.csv"), "facebook/dinov2-small", mode="last"))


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
def test_score_my_messages(command, gumbel):
    attributes = torch.tensor(grid().factors)
    names = {"game": Game(gumbel), "inputs": attributes, "attributes": attributes}
    (printed,) = follow("score-my-messages.md", command, names)
    np.testing.assert_array_equal(np.loadtxt("messages.csv", delimiter=",")[:, :3], attributes + 1)
    assert all(word in printed.lower() for word in ("latent_onehot", "chance", "topsim", "posdis", "bosdis"))
    assert value(names["table"], "messages", "accuracy", mode="latent_onehot") > 0.9


def test_score_speech(command, from_hub):
    """On tones of any length, whose pitch stands for the digit."""
    pytest.importorskip("transformers")
    from_hub("openai/whisper-tiny")
    digit, speaker, take = np.indices((3, 4, 2)).reshape(3, -1)
    lengths = 1500 + 200 * take + 50 * speaker
    tones = [
        (1 + s) * 2000 * np.sin((0.3 + 0.6 * d) * np.arange(n))
        for d, s, n in zip(digit, speaker, lengths, strict=True)
    ]
    np.savez(
        "spoken_digits.npz", samples=np.concatenate(tones), lengths=lengths, digit=digit, speaker=speaker
    )
    (_, _, data), (_, _, spectra), (_, _, whisper) = blocks("score-speech.md")
    names = {}
    exec(data, names)
    names["question"] |= {"labels": 14, "repeats": 1}
    with pytest.warns(CompogenWarning, match="fewer than 5 labelled items"):
        exec(spectra, names)
    assert value(names["table"], "log_spectra", "accuracy", factor="digit", subset="train") == 1
    assert set(names["table"].model) == {"log_spectra", "chance"}
    # Whisper hears 30 seconds of each, so two clips have to do.
    exec(whisper.partition("table =")[0], names)
    with torch.no_grad():
        assert [rows.shape for rows in names["whisper"](names["clips"][:2])] == [(10, 384), (11, 384)]


def test_sequences_of_any_length_are_pooled_and_sentences_come_as_a_list():
    sentences = [" ".join(map(str, row)) for row in grid().factors.tolist()]
    data = compogen.load_dataset(sentences, factors=factor_columns())

    def words(batch):
        assert isinstance(batch, list)
        return [np.tile(np.array(text.split(), float), (1 + int(text[-1]), 1)) for text in batch]

    np.testing.assert_array_equal(encoded(words, data, pooling="mean")["latent"], grid().factors)
