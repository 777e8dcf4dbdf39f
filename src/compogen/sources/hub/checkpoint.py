"""A model's files on the Hugging Face hub or in a folder. No pickle is loaded, and none of its code is run."""

import contextlib
import json
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from torch import nn

from compogen.errors import InputError, import_extra

_UNUSED_WEIGHTS = ("pooler.", "mask_token", "num_batches_tracked", "masked_spec_embed")
_INPUTS = {
    "pixel_values": "images",
    "input_ids": "text",
    "input_values": "speech",
    "input_features": "speech",
}
_TOWERS = {"images": "vision_model", "text": "text_model", "speech": "audio_model"}


class Checkpoint:
    def __init__(self, reference: str) -> None:
        """`reference` is NAME, NAME@REVISION or a folder."""
        self.name, _, revision = (reference, "", "") if Path(reference).is_dir() else reference.partition("@")
        if self.name.startswith("timm/"):
            raise InputError(
                f"{self.name} is one of timm's models: score it as timm:{self.name.removeprefix('timm/')}"
            )
        self._revision, self.transformers = revision or None, import_extra("transformers", "hf")
        if (config := self.file("config.json")) is None:
            is_pipeline = self.file("model_index.json")
            kind = (
                "a diffusers pipeline, which draws images and has no one encoder"
                if is_pipeline
                else "no transformers model, since it has no config.json"
            )
            raise InputError(
                f"{self} is {kind}: write a function that gives its features, and score that as file.py:NAME"
            )
        self.provenance = {"transformers": self.transformers.__version__}
        """What a result records: the library's version, and the commit unless the model is a folder."""
        if not Path(self.name).is_dir():
            self.provenance["revision"] = config.parent.name
        self.config = self.load("AutoConfig")

    def __str__(self) -> str:
        return f"hf:{self.name}"

    def file(self, name: str) -> Path | None:
        """Download one of its files. None if it has no such file."""
        found = self.transformers.utils.cached_file(
            self.name, name, revision=self._revision, _raise_exceptions_for_missing_entries=False
        )
        return Path(found) if found else None

    def json(self, name: str) -> Any:
        return json.loads(file.read_bytes()) if (file := self.file(name)) else None

    def load(self, kind: str, method: str = "from_pretrained", **options: Any) -> Any:
        """Call a loader of transformers, such as AutoTokenizer's."""
        with quiet():  # It would list the unused and missing weights, which `tower` checks.
            loader = getattr(getattr(self.transformers, kind), method)
            return loader(self.name, revision=self._revision, trust_remote_code=False, **options)

    @property
    def settings(self) -> str:
        """Its configuration, as far as that decides the features."""
        kept = {
            key: value
            for key, value in self.config.to_dict().items()
            if not key.startswith(("_", "transformers"))
        }
        return json.dumps(kept, sort_keys=True, default=str)

    @cached_property
    def _loaded(self) -> tuple[Any, set[str]]:
        # Finding no safetensors weights, `from_pretrained` would ask the hub to convert the model.
        if not (self.file("model.safetensors") or self.file("model.safetensors.index.json")):
            raise InputError(
                f"{self} has no safetensors weights at this revision, and compogen loads no pickle. Its page on "
                f"the hub may have a pull request that adds them: name that revision, as in {self}@refs/pr/1"
            )
        # Unlike other models, data2vec builds its pooler only on request.
        options: dict[str, Any] = (
            {"add_pooling_layer": True} if self.config.model_type == "data2vec-vision" else {}
        )
        model, report = self.load("AutoModel", use_safetensors=True, output_loading_info=True, **options)
        return model.float(), set(report["missing_keys"])

    @property
    def whole(self) -> Any:
        return self._loaded[0]

    @property
    def takes(self) -> list[str]:
        """Which of images, text and speech it encodes."""
        towers = [kind for kind, name in _TOWERS.items() if hasattr(self.whole, name)]
        return towers or [_INPUTS.get(self.whole.main_input_name, self.whole.main_input_name)]

    def tower(self, kind: str) -> tuple[nn.Module, bool]:
        """The part that encodes this kind of item, and whether its pooler was trained."""
        if kind not in self.takes:
            raise InputError(f"{self} is a model of {' and '.join(self.takes)}, and these items are {kind}")
        whole, missing = self._loaded
        tower = getattr(whole, _TOWERS[kind], whole)
        if kind != "images" and self.config.is_encoder_decoder:
            tower = tower.get_encoder()
        prefix = next(name for name, module in whole.named_modules() if module is tower)
        lacking = sorted(key for key in missing if key.startswith(prefix))
        if needed := [key for key in lacking if not any(part in key for part in _UNUSED_WEIGHTS)]:
            raise InputError(f"{self} lacks {len(needed)} of its weights, such as {needed[0]}")
        # Where a checkpoint has no pooler, transformers makes one up. Only a plain layer norm is then not random.
        return tower, not any("pooler." in key and "pooler.layernorm." not in key for key in lacking)


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Silence the warnings and progress bars of transformers, if it is in use."""
    if (logging := sys.modules.get("transformers.utils.logging")) is None:
        yield
        return
    verbosity, had_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bar:
            logging.enable_progress_bar()
