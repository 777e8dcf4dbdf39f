"""What models, data and numbers are called, and the order in which they are shown."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from compogen.methods import METHODS
from compogen.metrics import METRICS
from compogen.readouts import READOUTS
from compogen.sources.controls import PLAIN_CONTROLS
from compogen.spec.model import UNTRAINED

READOUT_LABELS = {name: readout.label for name, readout in READOUTS.items()}
METRIC_LABELS = {name: label for metric in METRICS.values() for name, label in metric.scores.items()}
KINDS = {"trained": "trained run", "outside": "outside run", "control": "control run"}
"""What each kind of run is called, in the order of a table's rows."""
_MODES = ("pre", "latent", "latent_onehot", "post")
_MESSAGE_SIZE = ("models.length", "models.vocabulary")
_MODELS = (*METHODS, "", *PLAIN_CONTROLS)


def _natural(value: Any) -> tuple[Any, ...]:
    """Sorts numbers by size, and `layer2` before `layer10`."""
    if isinstance(value, int | float):
        return (0, value)
    parts = re.split(r"([0-9]{1,18})", str(value))
    return (1, [int(part) if index % 2 else part for index, part in enumerate(parts)])


def mode_order(mode: str) -> tuple[Any, ...]:
    return (_MODES.index(mode) if mode in _MODES else len(_MODES), _natural(mode))


def model_order(kind: str, name: str, step: int, settings: Mapping[str, Any]) -> tuple[Any, ...]:
    family = name.removesuffix(UNTRAINED)
    return (
        list(KINDS).index(kind),
        _MODELS.index(family if family in _MODELS else ""),
        _natural(name),
        -settings.get("train.steps", step),
        [(key, _natural(value)) for key, value in settings.items()],
        -step,
    )


def setting_text(key: str, value: Any) -> str:
    """A setting as a label shows it.

    >>> setting_text("models.beta", 4.0), setting_text("train.learning_rate", 1e-4)
    ('β=4', 'learning_rate=0.0001')
    """
    name = "β" if key == "models.beta" else key.partition(".")[2]
    if key.endswith(("digest", "fingerprint")) and value:
        value = str(value)[:8]
    return f"{name}={value_text(value)}"


def value_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def model_labels(models: Sequence[tuple[str, Mapping[str, Any]]]) -> list[str]:
    """From each model's name and settings: the name, with enough settings to tell it from others of that name."""
    namesakes: dict[str, list[Mapping[str, Any]]] = defaultdict(list)
    for name, settings in models:
        namesakes[name].append(settings)
    telling = {name: _telling_keys(group) for name, group in namesakes.items()}
    return [_label(name, settings, telling[name]) for name, settings in models]


def _label(name: str, settings: Mapping[str, Any], keys: Sequence[str]) -> str:
    words, keys = [name], [key for key in dict.fromkeys(["models.beta", *keys]) if key in settings]
    if "models.digest" not in settings and set(_MESSAGE_SIZE) & set(keys):
        words.append("×".join(value_text(settings.get(key)) for key in _MESSAGE_SIZE))
        keys = [key for key in keys if key not in _MESSAGE_SIZE]
    words += [setting_text(key, settings[key]) for key in keys if key != "models.origin"]
    words += ["(supervised)"] * ("models.supervised" in settings and name != "supervised")
    return " ".join(words + ["(trained on another split)"] * ("models.origin" in settings))


def _telling_keys(group: Sequence[Mapping[str, Any]]) -> list[str]:
    """The keys that each tell more of these settings apart than the keys before them do."""
    keys = list(dict.fromkeys(key for settings in group for key in settings if key != "models.supervised"))
    # Short and familiar settings are tried first.
    keys.sort(
        key=lambda key: (not key.startswith("models."), key in ("models.architecture", "models.digest"))
    )
    keys.sort(key=lambda key: key not in ("models.beta", *_MESSAGE_SIZE, "train.steps"))
    telling: list[str] = []
    n_groups = 1
    for key in keys:
        distinct = len({tuple(value_text(settings.get(k)) for k in [*telling, key]) for settings in group})
        if distinct > n_groups:
            telling.append(key)
            n_groups = distinct
    return telling


def told_apart(names: Sequence[str], details: Iterable[str]) -> list[str]:
    """The names, with its detail after each one that occurs twice."""
    counts = Counter(names)
    return [
        f"{name} ({more})" if counts[name] > 1 else name for name, more in zip(names, details, strict=True)
    ]


def listing(words: Iterable[str], *, most: int = 8) -> str:
    """Words joined for a sentence, without repeats.

    >>> listing(["a", "b", "a", "c"]), listing("abcde", most=2)
    ('a, b and c', 'a, b and 3 more')
    """
    distinct = list(dict.fromkeys(words))
    if len(distinct) > most:
        distinct = [*distinct[:most], f"{len(distinct) - most:,} more"]
    return " and ".join([", ".join(distinct[:-1]), distinct[-1]]) if len(distinct) > 1 else "".join(distinct)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def shortened(label: str, *, longest: int = 44) -> str:
    """For a figure. Both ends are kept, since names often differ only at one of them."""
    label, half = one_line(label), longest // 2
    return label if len(label) <= longest else f"{label[: half - 1]}…{label[-half:]}"


def prose(remark: str) -> str:
    """A stored remark, without its full stop and the backticks that set names off in a terminal."""
    return remark.rstrip(".").replace("`", "")


def one_line(text: str) -> str:
    """Control characters, which a terminal obeys and XML forbids, become spaces."""
    return re.sub("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]", " ", text)
