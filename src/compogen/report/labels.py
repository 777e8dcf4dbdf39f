"""What models, data and numbers are called, and the order in which they stand."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from compogen.methods import METHODS
from compogen.metrics import METRICS
from compogen.readouts import READOUTS
from compogen.sources.controls import PLAIN_CONTROLS
from compogen.spec.data import Data
from compogen.spec.run import Run

READOUT_LABELS = {name: readout.label for name, readout in READOUTS.items()}
METRIC_LABELS = {name: label for metric in METRICS.values() for name, label in metric.scores.items()}
KINDS = {"trained": "trained run", "outside": "outside run", "control": "control"}
"""What each kind of run is called, in the order of a table's rows."""
_MODES = ("pre", "latent", "latent_onehot", "post")
_MODELS = (*METHODS, "", *PLAIN_CONTROLS)


def _natural(value: Any) -> tuple[Any, ...]:
    """Sorts numbers by size, and `layer2` before `layer10`."""
    if isinstance(value, int | float):
        return (0, value)
    parts = re.split(r"([0-9]{1,18})", str(value))
    return (1, [int(part) if index % 2 else part for index, part in enumerate(parts)])


def mode_order(mode: str) -> tuple[Any, ...]:
    return (_MODES.index(mode) if mode in _MODES else len(_MODES), _natural(mode))


def arm_order(run: Run) -> tuple[Any, ...]:
    family = run.model.family
    return (
        list(KINDS).index(run.kind),
        _MODELS.index(family if family in _MODELS else ""),
        _natural(run.model.name),
        -run.last_step,
        [(key, _natural(value)) for key, value in run.settings().items()],
    )


def setting_text(key: str, value: Any) -> str:
    """A setting as it stands in a label.

    >>> setting_text("models.beta", 4.0), setting_text("train.learning_rate", 1e-4)
    ('β=4', 'learning_rate=0.0001')
    """
    name = "β" if key == "models.beta" else key.partition(".")[2]
    if key.endswith(("digest", "fingerprint")) and value:
        value = value[:8]
    return f"{name}={value_text(value)}"


def value_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def arm_labels(runs: Sequence[Run]) -> list[str]:
    """Each model's name, with enough settings to tell it from the others of that name."""
    namesakes: dict[str, list[dict[str, Any]]] = defaultdict(list)
    settings = [run.settings() for run in runs]
    for run, own in zip(runs, settings, strict=True):
        namesakes[run.model.name].append(own)
    telling = {name: _telling_keys(group) for name, group in namesakes.items()}

    labels = []
    for run, own in zip(runs, settings, strict=True):
        keys, words = telling[run.model.name], [run.model.name]
        if "models.beta" in own:
            keys = list(dict.fromkeys(["models.beta", *keys]))
        if run.model.digest is None and (size := {"models.length", "models.vocabulary"}) & set(keys):
            words.append(f"{own['models.length']}×{own['models.vocabulary']}")
            keys = [key for key in keys if key not in size]
        words += [setting_text(key, own[key]) for key in keys if key in own and key != "models.origin"]
        remarks = {
            "(supervised)": run.model.supervised and run.model.name != "supervised",
            "(trained on another split)": run.origin,
        }
        labels.append(" ".join(words + [remark for remark, holds in remarks.items() if holds]))
    return _told_apart(labels, (run.group[:6] for run in runs))


def _telling_keys(group: Sequence[dict[str, Any]]) -> list[str]:
    """The keys that each tell more of these settings apart than the keys before them do."""
    keys = list(dict.fromkeys(key for settings in group for key in settings if key != "models.supervised"))
    # Short and familiar settings get the first chance.
    keys.sort(key=lambda key: (not key.startswith("models."), key == "models.architecture"))
    keys.sort(key=lambda key: key not in ("models.beta", "models.length", "models.vocabulary", "train.steps"))
    telling: list[str] = []
    told_apart = 1
    for key in keys:
        distinct = len({tuple(str(settings.get(k)) for k in [*telling, key]) for settings in group})
        if distinct > told_apart:
            telling.append(key)
            told_apart = distinct
    return telling


def task_titles(data: Sequence[Data]) -> list[str]:
    def detail(one: Data) -> str:
        parts = [f"data {one.fingerprint[:8]}"]
        parts += [f"split file {one.split_digest[:8]}"] if one.split_digest else []
        for role, names in one.roles:
            names = [names] if isinstance(names, str) else dict(names or ()) if role == "circular" else names
            parts += [f"{role}: {', '.join(names)}"] if names else []
        return "; ".join(parts)

    return _told_apart([f"{one.name}, split {one.split}" for one in data], map(detail, data))


def _told_apart(names: Sequence[str], details: Iterable[str]) -> list[str]:
    counts = Counter(names)
    return [
        f"{name} ({detail})" if counts[name] > 1 else name
        for name, detail in zip(names, details, strict=True)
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


def one_line(text: str) -> str:
    """Control characters, which a terminal obeys and XML forbids, become spaces."""
    return re.sub("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]", " ", text)
