"""An image–text model as a representation with two modes: of each item's image, and of its caption."""

import numpy as np

from compogen.data import FactorDataset
from compogen.encoder_options import EncoderOptions
from compogen.errors import InputError
from compogen.representation import IMAGE, TEXT, Modes, Representation
from compogen.sources.encoder import PooledLayers, as_encoder, unreusable_source
from compogen.sources.layers import Encoder
from compogen.sources.source import Source


class PairedTowers(Representation):
    def __init__(self, of_images: Encoder, of_captions: Encoder, data: FactorDataset) -> None:
        towers = {
            IMAGE: PooledLayers(of_images, data, EncoderOptions()),
            TEXT: PooledLayers(of_captions, data, EncoderOptions()),
        }
        widths = [[rows.width for rows in tower.trial_features.values()] for tower in towers.values()]
        if len(widths[0]) != 1 or widths[0] != widths[1]:
            raise InputError(
                f"{of_images.name} must give one vector for an image and one as long for a caption, and it gives "
                f"vectors of {widths[0]} and of {widths[1]} features"
            )
        self.caveats = tuple(caveat for tower in towers.values() for caveat in tower.caveats)
        self.trial_features = {
            mode: next(iter(tower.trial_features.values())) for mode, tower in towers.items()
        }
        self._towers = {mode: tower.cached() for mode, tower in towers.items()}
        self._captions, self._is_noisy = of_captions.read, towers[TEXT].is_noisy
        self._first_item_with: dict[str, int] = {}

    def encode(self, items: np.ndarray) -> Modes:
        """Many items share a caption, which is encoded once unless its features vary from call to call."""
        stand_ins = list(map(self._first_item_with.setdefault, self._captions(items), items))
        distinct, rows = np.unique(stand_ins, return_inverse=True)
        (images,) = self._towers[IMAGE].encode(items).values()
        (texts,) = self._towers[TEXT].encode(items if self._is_noisy else distinct).values()
        return {IMAGE: images, TEXT: texts if self._is_noisy else texts[rows]}

    def cost(self) -> dict[str, float]:
        image, text = (tower.cost() for tower in self._towers.values())
        return image | (
            {"flops": image["flops"] + text["flops"]} if "flops" in image and "flops" in text else {}
        )


def paired_source(given: object, data: FactorDataset, options: EncoderOptions, name: str | None) -> Source:
    """A user's own model: a function of a batch of images, and a function of a list of captions."""
    if not (isinstance(given, tuple | list) and len(given) == 2 and all(map(callable, given))):
        raise InputError(
            f"{data.name} asks for images to be matched with captions: give an image–text model as hf:NAME, or as a "
            "pair of functions, (encode_images, encode_captions)"
        )
    options.refuse("tokens", "slots", "layers", "pooling", "layout", source="matching images with captions")
    of_images = as_encoder(given[0], data, options, name or "model")
    towers = PairedTowers(of_images, Encoder(of_images.name, given[1], data.captions), data)
    return unreusable_source(of_images, towers, towers.trial_features, towers.caveats)
