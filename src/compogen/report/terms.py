"""What the page's terms mean. The page explains each once, where it first appears."""

from collections.abc import Iterable, Sequence

from compogen.methods import METHODS
from compogen.metrics import METRICS
from compogen.readouts import READOUTS, SCORE_LABELS
from compogen.report.results import ModelResults
from compogen.sources.controls import PLAIN_CONTROLS
from compogen.spec.model import UNTRAINED

_SCORES = {
    "accuracy": "The share of items whose class is right, averaged over the factors that are classified.",
    "r2_grid": "The share of an ordered factor's variance in all the data that the readout explains. It can be "
    "negative.",
    "r2": "The share of an ordered factor's variance among the scored items that the readout explains. A narrow test "
    "set has little variance, so its R² can fall far below 0.",
    "angular_error": "The mean error of a factor on a circle. Lower is better, and a random guess gives 90°.",
    "exact_match": "The share of items with every classified factor right at once.",
    "score": "The share of held-out items with both of the split's factors right. Where an item has a twin, with the "
    "two classes swapped, that must be right too.",
    "seen": "The score when the readout's labels come from every pair of classes, the held-out ones too.",
    "gap": "Seen less score: what it costs never to have seen the pair.",
    "group_score": "The share of twins, which are two images and two captions that differ by a swap, that pass both "
    "the text and the image score. A random guess gets 17.",
    "text_score": "The share of twins in which each image prefers its own caption. A random guess gets 25.",
    "image_score": "The share of twins in which each caption prefers its own image. A random guess gets 25.",
    "choice": "The share of images that prefer their own caption to their twin's.",
    "mapped": "The group score after a linear map from images to captions, fitted to the labelled items.",
    "fg_ari": "How well the slots' masks group the objects' pixels, leaving out the background. Chance gets 0.",
    "mbo": "Each object's overlap with the mask that fits it best.",
    "swapped": "Of the pairs of objects that differ in an attribute, the share that get each other's. Lower is better.",
}
_MODES = {
    "pre": "An autoencoder's features before its bottleneck.",
    "latent": "The bottleneck itself: a VAE's codes, or a message's token ids read as numbers.",
    "latent_onehot": "A message with each token as a one-hot vector, which is fairer to it than ids.",
    "post": "What an autoencoder's bottleneck hands to its decoder.",
}
_GENERAL = {
    "seed": "It fixes the split, the labelled items and any initial weights. Models are compared within each seed.",
    "control": "A yardstick that shows what a score is worth. Its rows are grey.",
    "mode": "The layer or array of a model that is read out. A model's only one is called latent.",
}


class Terms(dict[str, str]):
    """A block of a page: terms, and what they mean."""


def score_terms(scores: Iterable[str]) -> Terms:
    return Terms({SCORE_LABELS[score]: _SCORES[score] for score in scores})


def metric_terms(models: Iterable[ModelResults]) -> Terms:
    shown = {metric for model in models for metric in model.metrics}
    return Terms({one.label: one.summary for one in METRICS.values() if shown.intersection(one.scores)})


def row_terms(
    rows: Sequence[tuple[ModelResults, str]], scores: Iterable[str], readouts: Iterable[str]
) -> Terms:
    """What it takes to read the scores of these models, each in a mode."""
    terms = Terms()
    for model, _ in rows:
        if model.is_control and model.name.endswith(UNTRAINED):
            terms[f"…{UNTRAINED}"] = "The same network with its initial weights."
        elif not model.is_users_own and (known := METHODS.get(model.name) or PLAIN_CONTROLS.get(model.name)):
            terms[model.name] = known.summary
    terms |= {mode: _MODES[mode] for model, mode in rows if mode in _MODES and model.run.model.architecture}
    terms |= score_terms(scores) | {
        f"{READOUTS[name].label} readout": READOUTS[name].summary for name in readouts
    }
    unused = {"control"} - {model.kind for model, _ in rows}
    terms |= {term: meaning for term, meaning in _GENERAL.items() if term not in unused}
    return terms
