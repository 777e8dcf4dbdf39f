"""Hub models' features against their own libraries' processors, with the centre crop turned off."""

import json
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from PIL import Image

import compogen
from compogen import InputError
from tests.helpers import arrays_of
from tests.score.helpers import encoded, opened, rows, squares, value

ITEMS = [0, 63, 127]
TINY = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 8}
TINY |= {"image_size": 16, "patch_size": 4}
PROCESSOR = {"size": {"shortest_edge": 20}, "crop_size": {"height": 16, "width": 16}, "resample": 3}
PROCESSOR |= {"image_mean": [0.1, 0.2, 0.3], "image_std": [0.5, 0.6, 0.7]}


def pictures(channels=3):
    return [Image.fromarray(image.squeeze()).convert("RGB") for image in squares(channels).images(ITEMS)]


def prepared(size=16):
    stretched = np.array([picture.resize((size, size), Image.Resampling.BICUBIC) for picture in pictures()])
    normalised = (stretched / 255 - PROCESSOR["image_mean"]) / PROCESSOR["image_std"]
    return torch.tensor(normalised, dtype=torch.float32).permute(0, 3, 1, 2)


@pytest.fixture
def transformers():
    return pytest.importorskip("transformers")


@pytest.fixture
def saved(tmp_path):
    def save(model):
        model.eval().requires_grad_(False).save_pretrained(tmp_path)
        (tmp_path / "preprocessor_config.json").write_text(json.dumps(PROCESSOR))
        return f"hf:{tmp_path}"

    return save


def test_a_classifier_gives_its_class_token_and_never_an_untrained_pooler(transformers, saved):
    model = transformers.ViTForImageClassification(transformers.ViTConfig(**TINY))
    reference = saved(model)
    states = model.vit(prepared(), output_hidden_states=True)
    modes = encoded(reference, squares(3), ITEMS, layers=("latent", "last", "1"), pooling="mean")
    np.testing.assert_allclose(modes["latent"], states.last_hidden_state[:, 0], atol=1e-5)
    np.testing.assert_allclose(modes["last"], states.last_hidden_state.mean(dim=1), atol=1e-5)
    np.testing.assert_allclose(modes["1"], states.hidden_states[1].mean(dim=1), atol=1e-5)

    larger = model.vit(prepared(24), interpolate_pos_encoding=True).last_hidden_state[:, 0]
    np.testing.assert_allclose(
        encoded(reference, squares(3), ITEMS, input_size=24)["latent"], larger, atol=1e-5
    )
    with pytest.raises(InputError, match="layers 0 to 2, and no 3"):
        opened(reference, squares(3), layers=("3",))


def test_a_masked_autoencoder_sees_every_patch_in_its_place(transformers, saved):
    model = transformers.ViTMAEModel(transformers.ViTMAEConfig(**TINY))
    reference = saved(model)
    model.config.mask_ratio = 0.0
    shuffled = model(prepared())
    places = shuffled.ids_restore[..., None].expand(-1, -1, 8)
    patches = shuffled.last_hidden_state[:, 1:].gather(1, places)
    last = encoded(reference, squares(3), ITEMS, pooling="flatten")["last"]
    np.testing.assert_allclose(last[:, 8:], patches.flatten(1), atol=1e-5)


def test_a_model_of_images_and_text_gives_its_image_tower(transformers, saved):
    text = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    model = transformers.CLIPModel(transformers.CLIPConfig(text_config=text, vision_config=TINY))
    got = encoded(saved(model), squares(3), ITEMS)["latent"]
    np.testing.assert_allclose(got, model.vision_model(prepared()).pooler_output, atol=1e-5)


BLOCKS = {"depths": [1, 1], "num_heads": [1, 1], "embed_dim": 8, "image_size": 16}
STAGES = {"hidden_sizes": [8, 8], "depths": [1, 1]}
HIERA = {"depths": [1, 1], "num_heads": [1, 1], "embed_dim": 8, "image_size": [32, 32], "num_query_pool": 1}
HIERA |= {"masked_unit_size": [4, 4], "masked_unit_attention": [True, False]}
EFFICIENT = {"width_coefficient": 0.1, "depth_coefficient": 0.1, "hidden_dim": 128, "initializer_range": 0.5}
SQUARE, CROP = {"height": 16, "width": 16}, {"size": {"shortest_edge": 20}, "crop_size": 16}
LARGER, LARGER_CROP = {"size": {"height": 64, "width": 64}}, {"size": {"shortest_edge": 72}, "crop_size": 64}
ARCHITECTURES = [
    ("vit", TINY, "ViT", {"size": SQUARE}),
    ("vit", TINY, "ViT", {"size": SQUARE, "crop_size": 12, "do_normalize": False, "rescale_factor": 0.01}),
    ("deit", TINY, "DeiT", {"size": {"height": 20, "width": 20}, "crop_size": 16}),
    ("beit", TINY, "Beit", {"size": SQUARE, "crop_size": 12}),
    ("dinov2", TINY, "Bit", CROP),
    ("dinov2_with_registers", TINY | {"patch_size": 8}, "Bit", CROP),
    ("siglip_vision_model", TINY, "Siglip", {"size": SQUARE}),
    ("yolos", TINY | {"image_size": [16, 16], "num_detection_tokens": 3}, "Yolos", {"size": SQUARE}),
    ("swin", BLOCKS | {"window_size": 2}, "ViT", {"size": SQUARE}),
    ("hiera", HIERA, "Bit", {"size": {"shortest_edge": 36}, "crop_size": 32}),
    ("resnet", STAGES | {"embedding_size": 8}, "ConvNext", {"size": {"shortest_edge": 64}}),
    ("convnext", STAGES | {"num_stages": 2}, "ConvNext", {"size": {"shortest_edge": 16}}),
    ("poolformer", STAGES | {"num_encoder_blocks": 2}, "PoolFormer", CROP),
    ("mobilenet_v2", {"depth_multiplier": 0.1}, "MobileNetV2", LARGER_CROP),
    ("mobilevit", {"hidden_sizes": [8] * 3, "neck_hidden_sizes": [8] * 7}, "MobileViT", LARGER_CROP),
    ("efficientnet", EFFICIENT, "EfficientNet", LARGER),
    ("efficientnet", EFFICIENT, "EfficientNet", LARGER | {"rescale_offset": True}),
]


def true_map(kind, output):
    if kind == "hiera":
        return output.reshaped_hidden_states[-1].permute(0, 3, 1, 2)
    last = output.last_hidden_state
    if last.ndim == 4:
        return last
    side = 2 if kind in ("swin", "dinov2_with_registers") else 4
    patches = last[:, 1:17] if kind == "yolos" else last[:, -side * side :]
    return patches.transpose(1, 2).unflatten(2, (side, side))


@pytest.mark.parametrize(
    ("kind", "config", "family", "stated"), ARCHITECTURES, ids=[a[0] for a in ARCHITECTURES]
)
def test_a_model_gets_what_its_own_processor_gives_and_is_pooled_in_its_own_layout(
    transformers, tmp_path, kind, config, family, stated
):
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **config))
    # Without statistics of their own, deep random convolutions would lose the image.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.reset_parameters()
            module.momentum, module.eps = 1.0, 1e-12
    if any(isinstance(module, torch.nn.BatchNorm2d) for module in model.modules()):
        model.train()(torch.randn(8, 3, 64, 64))
    model.eval().requires_grad_(False).save_pretrained(tmp_path)
    model = transformers.AutoModel.from_pretrained(tmp_path).requires_grad_(False)
    # Only what is stated is saved, as in older checkpoints, so that the processor's own defaults count.
    stated = stated | {"image_processor_type": f"{family}ImageProcessor"}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(stated))
    processor = transformers.AutoImageProcessor.from_pretrained(tmp_path, backend="pil")
    height, width = processor(pictures(), return_tensors="pt").pixel_values.shape[2:]
    stretched = [picture.resize((width, height), processor.resample) for picture in pictures()]
    given = processor(stretched, do_resize=False, do_center_crop=False, return_tensors="pt")
    expected = torch.nn.functional.adaptive_avg_pool2d(
        true_map(kind, model(**given, output_hidden_states=True)), 2
    )

    source = opened(f"hf:{tmp_path}", squares(3), pooling="grid:2")
    got = arrays_of(source.representation, np.array(ITEMS))["last"]
    assert not source.caveats
    largest = expected.abs().max().item()
    assert (expected[0] - expected[1]).abs().max() > 0.01 * largest
    np.testing.assert_allclose(got, expected.flatten(1), atol=1e-3 * largest)


def moving_dot():
    x, y = np.indices((8, 8)).reshape(2, -1)
    images = np.zeros((64, 64, 64, 3), np.uint8)
    for image, left, top in zip(images, 16 + 4 * x, 16 + 4 * y, strict=True):
        image[top : top + 4, left : left + 4] = 255
    return compogen.load_dataset(images, factors={"x": x, "y": y})


def test_with_no_option_a_map_keeps_the_position_that_its_mean_drops(transformers, saved):
    torch.manual_seed(0)
    config = transformers.ResNetConfig(hidden_sizes=[8], depths=[1], embedding_size=8)
    question = {"split": "random:0.6", "labels": 38, "readouts": "probe", "controls": "none", "name": "net"}
    table = compogen.score(saved(transformers.ResNetModel(config)), moving_dot(), input_size=64, **question)
    assert value(table, "net", mode="last") > 0.8
    assert value(table, "net", mode="latent") < 0.3


def test_a_named_layer_is_pooled_on_a_grid_and_is_an_entry_of_its_own(transformers, saved):
    model = transformers.ViTModel(transformers.ViTConfig(**TINY))
    reference = saved(model)
    patches = model(prepared(), output_hidden_states=True).hidden_states[1][:, 1:]
    got = encoded(reference, squares(3), ITEMS, layers="1")["1"]
    np.testing.assert_allclose(got, patches.mT.flatten(1), atol=1e-5)
    # Version 0.1.0 stored the first with pooling "mean", and the second with the input size alone.
    shared = {"input_size": 16, "pooling": "grid:4", "transformers": transformers.__version__}
    assert opened(reference, squares(3), layers="1").options == shared | {"layers": "1"}
    assert opened(reference, squares(3)).options == shared | {"layers": "last,latent"}


def test_the_summary_of_cvt_is_its_class_token(transformers, saved):
    stages = {"embed_dim": [8] * 3, "num_heads": [1] * 3, "depth": [1, 2, 3], "patch_sizes": [3] * 3}
    config = transformers.CvtConfig(
        **stages, patch_stride=[2] * 3, patch_padding=[1] * 3, initializer_range=0.3
    )
    model = transformers.CvtForImageClassification(config)
    got = encoded(saved(model), squares(3), ITEMS, layers="latent")["latent"]
    np.testing.assert_allclose(got, model.cvt(prepared()).cls_token_value[:, 0], atol=1e-4)


@pytest.mark.parametrize("family", ["Data2VecVision", "Beit"])
@pytest.mark.parametrize("use_mean_pooling", [True, False])
def test_the_summary_of_data2vec_is_what_its_classifier_reads(
    transformers, saved, tmp_path, family, use_mean_pooling
):
    config = getattr(transformers, f"{family}Config")(**TINY, use_mean_pooling=use_mean_pooling)
    model = getattr(transformers, f"{family}ForImageClassification")(config)
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.3, generator=torch.Generator().manual_seed(0))
    reference = saved(model)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(PROCESSOR | {"size": SQUARE}))
    got = encoded(reference, squares(3), ITEMS)["latent"]
    model.classifier = torch.nn.Identity()
    np.testing.assert_allclose(got, model(prepared()).logits, atol=1e-4)


def test_a_model_with_no_summary_says_so_and_has_no_class_token_to_pool(transformers, saved):
    model = transformers.IJepaModel(transformers.IJepaConfig(**TINY))
    source = opened(saved(model), squares(3))
    assert "class token, so its `latent` is the mean" in source.caveats[0].text
    got = arrays_of(source.representation, np.array(ITEMS))["latent"]
    np.testing.assert_allclose(got, model(prepared()).last_hidden_state.mean(1), atol=1e-5)
    with pytest.raises(InputError, match="no class token"):
        opened(saved(model), squares(3), pooling="cls")


def test_any_change_to_a_model_folder_gives_another_digest(transformers, saved, tmp_path):
    def edited(file, **changes):
        path = tmp_path / file
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))
        return opened(reference, squares(3)).digest

    model = transformers.ViTModel(transformers.ViTConfig(**TINY))
    reference = saved(model)
    first = opened(reference, squares(3)).digest
    assert edited("config.json") == first
    model.layernorm.bias += 1
    digests = [first, opened(saved(model), squares(3)).digest, edited("config.json", hidden_act="relu")]
    digests += [
        edited("preprocessor_config.json", **change) for change in ({"image_std": 1}, {"resample": 0})
    ]
    assert len(set(digests)) == 5


def test_a_further_step_of_the_processor_gives_another_digest(transformers, saved, tmp_path):
    reference, digests = saved(transformers.ViTModel(transformers.ViTConfig(**TINY))), []
    for family, include_top in [("ViT", False), ("EfficientNet", False), ("EfficientNet", True)]:
        stated = {"size": SQUARE, "resample": 3, "include_top": include_top}
        stated["image_processor_type"] = f"{family}ImageProcessor"
        (tmp_path / "preprocessor_config.json").write_text(json.dumps(stated))
        digests.append(opened(reference, squares(3)).digest)
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.skipif(find_spec("torchvision") is not None, reason="torchvision is installed")
def test_a_processor_that_needs_torchvision_gives_way_to_its_settings_and_says_so(
    transformers, saved, tmp_path
):
    model = transformers.DINOv3ViTModel(transformers.DINOv3ViTConfig(**TINY | {"num_register_tokens": 4}))
    reference = saved(model)
    stated = PROCESSOR | {"image_processor_type": "DINOv3ViTImageProcessorFast"}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(stated))
    assert "needs torchvision" in opened(reference, squares(3)).caveats[0].text
    got = encoded(reference, squares(3), ITEMS)["latent"]
    np.testing.assert_allclose(got, model(prepared()).pooler_output, atol=1e-5)


def test_the_hub_is_not_asked_to_convert_a_pickle(transformers, tmp_path, monkeypatch):
    """The hub is a folder here: every file that transformers asks for comes from it."""
    transformers.ViTConfig(**TINY).save_pretrained(tmp_path)
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(PROCESSOR))
    fetch, conversions = transformers.utils.hub.cached_files, []
    monkeypatch.setattr(
        transformers.utils.hub,
        "cached_files",
        lambda path_or_repo_id, *rest, **options: fetch(str(tmp_path), *rest, **options),
    )
    monkeypatch.setattr(transformers.utils.hub, "hf_api", None)
    monkeypatch.delenv("DISABLE_SAFETENSORS_CONVERSION", raising=False)
    monkeypatch.setattr(
        "transformers.modeling_utils.auto_conversion", lambda name, **_: conversions.append(name)
    )
    with pytest.raises(InputError, match="safetensors weights") as refusal:
        opened("hf:someone/pickled", squares(3))
    assert not conversions
    assert "hf:someone/pickled@refs/pr/1" in str(refusal.value)


def test_weights_that_are_missing_or_pickled_are_refused(transformers, saved, tmp_path):
    model = transformers.ViTModel(transformers.ViTConfig(**TINY))
    reference = saved(model)
    transformers.ViTConfig(**TINY | {"num_hidden_layers": 3}).save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"lacks \d+ of its weights"):
        opened(reference, squares(3))
    saved(model)
    (tmp_path / "model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="safetensors"):
        opened(reference, squares(3))


def test_dinov2_equals_its_own_processor_without_the_crop(transformers, from_hub):
    name = from_hub("facebook/dinov2-small")
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    if getattr(processor, "backend", "pil") != "pil":
        processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
    whole = {"size": {"height": 224, "width": 224}, "do_center_crop": False}
    model = transformers.AutoModel.from_pretrained(name).requires_grad_(False)
    expected = model(**processor(pictures(1)[:2], return_tensors="pt", **whole)).pooler_output
    np.testing.assert_allclose(encoded(f"hf:{name}", squares(), ITEMS[:2])["latent"], expected, atol=1e-3)


@pytest.mark.timm
def test_resnet18_equals_timms_own_transform_without_the_crop(from_hub):
    import timm

    from_hub("timm/resnet18.a1_in1k")
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval().requires_grad_(False)
    settings = timm.data.resolve_model_data_config(model) | {"crop_pct": 1.0, "crop_mode": "squash"}
    images = torch.stack([timm.data.create_transform(**settings)(picture) for picture in pictures()])
    _, (second_stage,) = model.forward_intermediates(images, indices=[2])
    for name in ("timm:resnet18.a1_in1k", "timm:timm/resnet18.a1_in1k"):
        modes = encoded(name, squares(3), ITEMS, layers=("latent", "layer2"), pooling="mean")
        np.testing.assert_allclose(modes["latent"], model(images), atol=1e-4)
        np.testing.assert_allclose(modes["layer2"], second_stage.mean(dim=(2, 3)), atol=1e-4)


@pytest.mark.timm
def test_a_timm_model_is_scored_from_a_folder_at_another_size(tmp_path):
    import timm

    model = timm.create_model("test_vit")
    timm.models.save_for_hf(model, tmp_path, safe_serialization=True)
    options = {"split": "random:0.5", "labels": 30, "readouts": "linear", "max_items": 10}
    table = compogen.score(
        f"timm:{tmp_path}", squares(), input_size=32, pooling="grid:2", name="vit", **options
    )
    own = rows(table, model="vit")
    assert (set(own["mode"]), set(own.status)) == ({"last"}, {"ok"})


@pytest.mark.timm
def test_a_timm_folder_is_known_by_its_config_and_needs_safetensors(tmp_path):
    import timm

    timm.models.save_for_hf(timm.create_model("test_vit"), tmp_path, safe_serialization="both")
    first = opened(f"timm:{tmp_path}", squares())
    config = json.loads((tmp_path / "config.json").read_text())
    # This changes the summary, but no weight and no module.
    config["model_args"] = {"global_pool": "avg", "fc_norm": False}
    (tmp_path / "config.json").write_text(json.dumps(config))
    assert opened(f"timm:{tmp_path}", squares()).digest != first.digest
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(InputError, match="safetensors"):
        opened(f"timm:{tmp_path}", squares())


@pytest.mark.timm
def test_a_model_that_ends_in_no_single_map_gives_its_summary_and_says_so(tmp_path):
    import timm

    timm.models.save_for_hf(timm.create_model("crossvit_tiny_240"), tmp_path, safe_serialization=True)
    source = opened(f"timm:{tmp_path}", squares())
    assert list(source.representation.encode(np.array([0]))) == ["latent"]
    assert "Only the summary" in source.caveats[0].text


@pytest.mark.timm
def test_an_unknown_timm_model_is_refused():
    with pytest.raises(InputError, match="timm has no model 'resnet17'"):
        opened("timm:resnet17", squares())
