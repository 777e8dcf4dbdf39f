"""Which runs play which part in the paper's experiments. Settings decide that, and scores never do."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from compogen.methods import METHODS
from compogen.paper.recipe import recipe_notes
from compogen.report.caveats import caveats, trouble_notes
from compogen.report.labels import READOUT_LABELS, listing, value_text
from compogen.report.runs import Arm, Key, Task
from compogen.report.stats import Sample
from compogen.spec.fields import canonical_json

VAES = ("vae", "tcvae")
HEADLINE_MODELS = (*VAES, "el")
FAMILY_NAMES = {name: METHODS[name].label for name in (*HEADLINE_MODELS, "el-fix", "el-fix-det")}
PAPER_DATA = ("dsprites", "mpi3d-real")
PAPER_MODES = ("pre", "latent", "post")
PAPER_READOUTS = ("linear", "gbt")
PAPER_LABELS = 500
PAPER_SHARE = 0.1
PAPER_MESSAGE = (10, 512)
_MESSAGE_KEYS = ("models.length", "models.vocabulary")


def beta(arm: Arm) -> float:
    return arm.run.model.options["beta"]


def message_size(arm: Arm) -> tuple[int, int]:
    return arm.run.model.options["length"], arm.run.model.options["vocabulary"]


def bandwidth(arm: Arm) -> float:
    length, vocabulary = message_size(arm)
    return length * math.log2(vocabulary)


def name_of(arm: Arm | None, family: str) -> str:
    """The paper's name for a model: `0-VAE`, `4-TCVAE`, `EL`."""
    if family not in VAES:
        return FAMILY_NAMES[family]
    return FAMILY_NAMES[family].replace("β", value_text(beta(arm)) if arm else "0")


def _distance_from_paper(arm: Arm) -> float:
    if arm.run.model.name in VAES:
        return beta(arm)
    length, vocabulary = message_size(arm)
    return abs(math.log(length / PAPER_MESSAGE[0])) + abs(math.log(vocabulary / PAPER_MESSAGE[1]))


def _images_seen(arm: Arm) -> int:
    return arm.run.last_step * arm.run.train.batch


def _scored_seeds(arm: Arm) -> int:
    return sum(any(key.readout and key.subset == "test" for key in trial.means()) for trial in arm.trials)


def _settings_but(arm: Arm, ignored: Iterable[str]) -> str:
    return canonical_json(arm.settings | dict.fromkeys(ignored))


def _differing_settings(one: Arm, other: Arm) -> int:
    return sum(other.settings.get(key) != value for key, value in one.settings.items())


def _unlike_training(arms: Iterable[Arm]) -> list[str]:
    """A caveat that names every way in which these arms were trained, if there are several."""
    alike: dict[str, list[Arm]] = defaultdict(list)
    for arm in arms:
        if not arm.is_control:
            alike[canonical_json(arm.run.train.recipe())].append(arm)
    ways = [
        f"{listing((arm.label for arm in group), most=3)}: "
        f"{group[0].run.last_step:,} steps of {group[0].run.train.optimiser}"
        for group in alike.values()
    ]
    return [f"The models were not trained alike ({'; '.join(ways)})."] if len(ways) > 1 else []


def _random_share(task: Task) -> tuple[float, str] | None:
    """A random split's train share, and the rest of its spec."""
    match = re.fullmatch(r"random:([0-9.e-]+)(,.*)?", task.split)
    if match is None or task.arms[0].run.data.split_digest:
        return None
    return float(match[1]), match[2] or ""


@dataclass(eq=False)
class PaperTask(Task):
    """One data set and split, as the paper would use it."""

    smaller: "PaperTask | None" = None
    """The same data with a smaller train share, for Figure 6."""
    wanted_labels: int | None = None
    """In place of the headline's label count."""
    _sweeps: dict[str, list[Arm]] = field(default_factory=dict)

    @cached_property
    def labels(self) -> dict[str, int]:
        return {readout: count for readout, count in super().labels.items() if readout in PAPER_READOUTS}

    def family(self, name: str) -> list[Arm]:
        """That model's arms, where they were scored at their last step and on the split that they trained on."""
        named = (arm for arm in self.arms if arm.run.model.name == name and not arm.run.origin)
        return [arm for arm in named if arm.step == arm.run.last_step]

    def headline(self, family: str) -> Arm | None:
        """The family's headline model: β = 0 or 10 × 512, else the nearest; of those, the longest trained."""
        arms = self.family(family)
        exact = [arm for arm in arms if _distance_from_paper(arm) == 0]
        scored = [arm for arm in exact or arms if _scored_seeds(arm)] or exact or arms
        return min(
            scored, key=lambda a: (_distance_from_paper(a), -_images_seen(a), -_scored_seeds(a)), default=None
        )

    def sweep(self, family: str) -> list[Arm]:
        """The largest set of scored arms that differ in nothing but β, or the message's size; in rising order."""
        if family in self._sweeps:
            return self._sweeps[family]
        varied = ["models.beta"] if family in VAES else _MESSAGE_KEYS
        sweeps: dict[str, list[Arm]] = defaultdict(list)
        for arm in filter(_scored_seeds, self.family(family)):
            sweeps[_settings_but(arm, varied)].append(arm)
        largest = max(sweeps.values(), key=lambda arms: (len(arms), _images_seen(arms[0])), default=[])
        return self._sweeps.setdefault(family, sorted(largest, key=beta if family in VAES else bandwidth))

    def ablations(self) -> dict[str, Arm]:
        """EL and its two variants, as alike in their other settings as the runs allow."""
        anchor = self.headline("el-fix-det") or self.headline("el-fix")
        if anchor is None:
            return {}
        chosen = {}
        for family in ("el", "el-fix", "el-fix-det"):
            arms = [arm for arm in self.family(family) if message_size(arm) == message_size(anchor)]
            if scored := list(filter(_scored_seeds, arms)):
                chosen[family] = min(scored, key=lambda arm: _differing_settings(anchor, arm))
        return chosen

    @cached_property
    def at_both_shares(self) -> dict[str, tuple[Arm, Arm]]:
        """Each headline model at the smaller share, and at the larger its twin, which differs in nothing else."""
        return {
            family: (small, twin)
            for family in HEADLINE_MODELS
            if self.smaller and (small := self.smaller.headline(family))
            for twin in self.family(family)
            if not _differing_settings(small, twin)
        }

    @property
    def shares(self) -> tuple[str, str]:
        """The smaller and the larger train share, in words."""
        small, large = (task and _random_share(task) for task in (self.smaller, self))
        return (f"{100 * small[0]:g}%", f"{100 * large[0]:g}%") if small and large else ("5%", "10%")

    @property
    def has_paper_split(self) -> bool:
        return _random_share(self) == (PAPER_SHARE, "")

    def n_labels(self, readout: str = "linear") -> int:
        return self.wanted_labels or self.labels.get(readout, PAPER_LABELS)

    def with_fewest_labels(self) -> "PaperTask | None":
        fewest = min(self.label_counts("linear"), default=self.n_labels())
        return replace(self, wanted_labels=fewest) if fewest < self.n_labels() else None

    @property
    def shared_labels(self) -> int:
        """The label count at which the two readouts are compared with each other."""
        both = set(self.label_counts("linear")) & set(self.label_counts("gbt"))
        fallback = next(iter(self.labels.values()), PAPER_LABELS)
        return min(
            sorted(both),
            key=lambda count: abs(count - (self.wanted_labels or PAPER_LABELS)),
            default=fallback,
        )

    def score(
        self,
        arm: Arm | None,
        score: str,
        mode: str,
        readout: str = "linear",
        *,
        subset: str = "test",
        n_labels: int | None = None,
    ) -> Sample:
        key = Key(score, mode, readout, n_labels or self.n_labels(readout), subset)
        return arm.sample(key) if arm else Sample()

    def notes(
        self, arms: Iterable[Arm | None], *, labels: Iterable[int] = (), stand_ins: bool = False
    ) -> list[str]:
        """The caveats of an item that uses these arms and, where it does not vary them, these label counts.

        `stand_ins` says that the arms are meant to be the paper's headline models.
        """
        used = list(dict.fromkeys(arm for arm in arms if arm is not None))
        notes = caveats(self, used) + self.data_notes()
        if others := [f"{count:,}" for count in labels if count != PAPER_LABELS]:
            notes.append(f"The paper uses {PAPER_LABELS} labels; the nearest here is {listing(others)}.")
        if stand_ins and (substitutes := list(filter(None, map(stand_in, used)))):
            notes.append(f"In place of the paper's models: {listing(substitutes)}.")
        return notes + _unlike_training(used)

    def sweep_notes(self, families: Collection[str], labels: Iterable[int] = ()) -> list[str]:
        """A sweep passes over the settings that have no scores, and must say so."""
        unscored = [arm for family in families for arm in self.family(family) if not arm.modes]
        notes = self.notes((arm for family in families for arm in self.sweep(family)), labels=labels)
        return notes + [f"Left out, for lack of scores. {note}" for note in trouble_notes(unscored)]

    def data_notes(self) -> list[str]:
        return [] if self.dataset in PAPER_DATA else [f"The paper did not use {self.dataset}."]

    def readouts_text(self) -> str:
        return listing(f"{READOUT_LABELS[readout]} with {n:,} labels" for readout, n in self.labels.items())


def stand_in(arm: Arm) -> str | None:
    """How the model differs from the paper's headline model of its family, if it does."""
    if _distance_from_paper(arm) == 0:
        return None
    family = arm.run.model.name
    if family in VAES:
        return f"{FAMILY_NAMES[family]} with β = {value_text(beta(arm))} for 0"
    return "{} with messages of {} × {} for {} × {}".format(
        FAMILY_NAMES[family], *message_size(arm), *PAPER_MESSAGE
    )


def paper_tasks(tasks: Sequence[Task]) -> list[PaperTask]:
    """For each data set, its random split whose share is nearest the paper's; then every other kind of split."""
    random: dict[Any, dict[float, PaperTask]] = defaultdict(dict)
    others = []
    for task in (
        PaperTask(t.arms, t.title, t.slug, t.factors, recipe_notes) for t in tasks if t.subset == "test"
    ):
        if share := _random_share(task):
            random[task.arms[0].run.data.fingerprint, frozenset(task.factors.items()), share[1]][share[0]] = (
                task
            )
        else:
            others.append(task)
    found = []
    for by_share in random.values():
        main = min(by_share, key=lambda share: abs(share - PAPER_SHARE))
        if smaller := [share for share in by_share if share < main]:
            by_share[main].smaller = by_share[min(smaller, key=lambda share: abs(share - PAPER_SHARE / 2))]
        found.append(by_share[main])
    return found + others
