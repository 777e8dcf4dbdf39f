"""Pretrained models of text, speech and captions, against their own libraries on real weights."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import compogen
from compogen import InputError
from tests.score.helpers import encoded, opened, rows, squares

transformers = pytest.importorskip("transformers")

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = [
    "A dog.",
    "The cat was chased by the dog, again and again.",
    "It was the cat that chased it.",
    "No.",
]
TEXTS = compogen.load_dataset(SENTENCES, factors={"kind": list("abab")})
EACH = range(len(SENTENCES))


def test_a_sentence_transformer_gives_what_its_library_gives(from_hub):
    library = pytest.importorskip("sentence_transformers")
    expected = library.SentenceTransformer(from_hub(MINILM), device="cpu").encode(SENTENCES)
    np.testing.assert_allclose(encoded(f"hf:{MINILM}", TEXTS, EACH)["latent"], expected, atol=1e-5)


@pytest.mark.parametrize("pooling", ["cls", "max", "lasttoken", "weightedmean", "mean_sqrt_len_tokens"])
def test_every_pooling_a_dense_layer_and_a_prompt_are_repeated(from_hub, tmp_path, pooling):
    library = pytest.importorskip("sentence_transformers")
    body, pool, normalise = library.SentenceTransformer(from_hub(MINILM), device="cpu")
    steps = [body, type(pool)(384, pooling), library.models.Dense(384, 5), normalise]
    model = library.SentenceTransformer(
        modules=steps, prompts={"ask": "query: "}, default_prompt_name="ask", device="cpu"
    )
    model.save(str(tmp_path), create_model_card=False)
    np.testing.assert_allclose(
        encoded(f"hf:{tmp_path}", TEXTS, EACH)["latent"], model.encode(SENTENCES), atol=1e-5
    )


@torch.no_grad()
def test_a_decoder_is_summed_up_at_its_last_token_and_padding_changes_nothing(from_hub):
    name = from_hub("distilbert/distilgpt2")
    tokenise, model = (
        transformers.AutoTokenizer.from_pretrained(name),
        transformers.AutoModel.from_pretrained(name),
    )
    alone = [
        model(**tokenise(text, return_tensors="pt"), output_hidden_states=True).hidden_states
        for text in SENTENCES
    ]
    default, layers = (
        encoded(f"hf:{name}", TEXTS, EACH, **options)
        for options in ({}, {"layers": "all", "pooling": "last"})
    )
    np.testing.assert_allclose(default["latent"], [states[-1][0, -1] for states in alone], atol=2e-3)
    np.testing.assert_allclose(default["last"], [states[-1][0].mean(0) for states in alone], atol=2e-3)
    assert list(layers) == list("0123456")
    np.testing.assert_allclose(layers["3"], [states[3][0, -1] for states in alone], atol=2e-3)


def test_the_commit_is_recorded_and_can_be_named(from_hub):
    recorded = opened(f"hf:{from_hub(MINILM)}", TEXTS).options
    assert re.fullmatch("[0-9a-f]{40}", recorded["revision"])
    assert recorded["transformers"] == transformers.__version__
    assert opened(f"hf:{MINILM}@{recorded['revision']}", TEXTS).options == recorded


def test_a_table_of_sentences_is_scored_at_every_layer_and_again_when_one_changes(command, from_hub):
    data = compogen.load_dataset("sentences-adjectives")
    items = np.arange(0, len(data), 9)
    table = pd.DataFrame(
        {"text": data.items(items), "car": np.array(list("abcdefghi"))[data.factors[items, 0]]}
    )
    table.assign(size=items % 7).to_csv("texts.csv", index=False)
    flags = (
        "--data",
        "texts.csv",
        "--split",
        "random:0.5",
        "--labels",
        60,
        "--readouts",
        "linear",
        "--layers",
        "all",
        "--out",
        "out",
    )
    ended = command("score", f"hf:{from_hub(MINILM)}", *flags)
    assert ended.returncode == 0, ended.stderr
    first = rows(pd.read_csv("out/results.csv", dtype={"mode": str}), model=MINILM)
    assert set(first["mode"].dropna()) == set("0123456")
    assert 'id="chart-depth-' in Path("out/report.html").read_text()
    digest = opened(f"hf:{MINILM}", compogen.load_dataset("texts.csv")).digest
    Path("texts.csv").write_text(Path("texts.csv").read_text().replace("door", "gate"))
    assert opened(f"hf:{MINILM}", compogen.load_dataset("texts.csv")).digest != digest


@torch.no_grad()
def test_whisper_hears_a_table_of_sound_files_and_only_their_own_frames_count(from_hub, tmp_path):
    soundfile, name = pytest.importorskip("soundfile"), from_hub("openai/whisper-tiny")
    clips = [
        np.float32(0.3 * np.sin(pitch * np.arange(length))) for pitch, length in ((0.1, 4800), (0.4, 8000))
    ]
    for k, clip in enumerate(clips):
        soundfile.write(tmp_path / f"{k}.wav", np.column_stack([clip, clip]), 16_000, subtype="FLOAT")
    pd.DataFrame({"file": ["0.wav", "1.wav"], "pitch": ["low", "high"]}).to_csv(
        tmp_path / "clips.csv", index=False
    )
    heard = transformers.AutoFeatureExtractor.from_pretrained(name)(
        clips, sampling_rate=16_000, return_tensors="pt"
    )
    frames = transformers.WhisperModel.from_pretrained(name).encoder(heard.input_features).last_hidden_state
    modes = encoded(f"hf:{name}", compogen.load_dataset(tmp_path / "clips.csv"), [0, 1])
    np.testing.assert_allclose(modes["latent"], [frames[0, :15].mean(0), frames[1, :25].mean(0)], atol=1e-3)

    for clip, cause in {(31, 16_000): "lasts 31.0 s", (1,): "has no sampling rate"}.items():
        item = (np.zeros(clip[0] * 16_000), *clip[1:])
        with pytest.raises(InputError, match=cause):
            opened(f"hf:{name}", compogen.load_dataset(items=[item, item], factors={"kind": ["a", "b"]}))


@torch.no_grad()
def test_both_of_siglips_towers_are_its_own(from_hub):
    name, data = from_hub("google/siglip-base-patch16-224"), compogen.load_dataset("captions-binding")
    images = [Image.fromarray(image) for image in data.images([0], size=224)]
    inputs = transformers.AutoProcessor.from_pretrained(name)(
        text=data.captions([0]), images=images, padding="max_length", return_tensors="pt"
    )
    expected = transformers.AutoModel.from_pretrained(name)(**inputs)
    modes = encoded(f"hf:{name}", data, [0])
    modes["alone"] = encoded(
        f"hf:{name}", compogen.load_dataset(data.captions([0, 1]), factors={"k": ["a", "b"]}), [0]
    )["latent"]
    for mode, embedding in {
        "image": expected.image_embeds,
        "text": expected.text_embeds,
        "alone": expected.text_embeds,
    }.items():
        np.testing.assert_allclose(modes[mode] / np.linalg.norm(modes[mode]), embedding, atol=1e-4)


def test_what_cannot_be_scored_is_refused_by_what_it_is(from_hub, tmp_path):
    long = compogen.load_dataset([*SENTENCES, "word " * 300], factors={"kind": list("ababa")})
    with pytest.raises(InputError, match=r"item 4 \('word word.* has 302 tokens, .* to 256"):
        opened(f"hf:{from_hub(MINILM)}", long)
    with pytest.raises(InputError, match="is a model of text, and these items are images"):
        opened(f"hf:{MINILM}", squares())
    (tmp_path / "model_index.json").write_text("{}")
    with pytest.raises(InputError, match="is a diffusers pipeline"):
        opened(f"hf:{tmp_path}", squares())
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(InputError, match=r"has no safetensors weights.*@refs/pr/1"):
        opened(f"hf:{tmp_path}", TEXTS)


def test_all_layers_of_a_users_module_are_its_stages():
    model = torch.nn.Sequential(
        torch.nn.Flatten(), torch.nn.Sequential(torch.nn.Linear(144, 5), torch.nn.ReLU())
    )
    modes = encoded(model, squares(), [0, 1], layers="all")
    assert {mode: rows.shape[1] for mode, rows in modes.items()} == {"0": 144, "1.0": 5, "1.1": 5}
