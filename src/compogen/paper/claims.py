"""The paper's nine claims, each as a set of stated comparisons. Each comparison is made for accuracy and for R²."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, product

from compogen.paper.figures import DISENTANGLEMENT, correlation
from compogen.paper.task import (
    FAMILY_NAMES,
    HEADLINE_MODELS,
    PAPER_MODES,
    PAPER_READOUTS,
    VAES,
    PaperTask,
    beta,
    message_size,
    name_of,
)
from compogen.paper.verdicts import Comparison, Finding
from compogen.readouts import SCORE_LABELS
from compogen.report.labels import METRIC_LABELS, READOUT_LABELS, value_text
from compogen.report.runs import Arm
from compogen.report.stats import Sample, average

# The paper puts a number on `CLOSE` alone. The others are our reading of its words.
CLOSE = 0.03
STRONG_CORRELATION = 0.5
A_LOT = 0.05
WIDE_GAP = 0.10
NO_ADVANTAGE = 0.01
FEWEST_FOR_A_VERDICT = 5
"""Over fewer settings a rank correlation has so few values that seeds often agree by chance."""
SIMILAR_BANDWIDTHS = (((8, 512), (10, 128)), ((10, 256), (12, 128)), ((10, 512), (12, 256)))
_TABLE_4_MODELS = ("vae", "el")
_FIXED = ("el-fix", "el-fix-det")


_Comparisons = Callable[[PaperTask, str], Iterator[Comparison]]
_Notes = Callable[[PaperTask], list[str]]


@dataclass(frozen=True)
class Claim:
    number: int
    statement: str
    method: str
    notes: _Notes
    comparisons: _Comparisons

    def test(self, task: PaperTask) -> Finding:
        made = self._made(task)
        if any(one.at_ceiling for one in made) and (fewer := task.with_fewest_labels()):
            made += [
                replace(again, text=f"{again.text}, with {fewer.wanted_labels:,} labels", decisive=False)
                for one, again in zip(made, self._made(fewer), strict=True)
                if one.at_ceiling and again.effect != one.effect
            ]
        return Finding(made, self.notes(task))

    def _made(self, task: PaperTask) -> list[Comparison]:
        return [
            replace(one, text=f"{SCORE_LABELS[score]}: {one.text}")
            for score in task.scores
            for one in self.comparisons(task, score)
        ]


CLAIMS: list[Claim] = []


def _claim(statement: str, method: str, notes: _Notes) -> Callable[[_Comparisons], None]:
    """Claims are numbered in the order in which they stand here."""
    return lambda comparisons: CLAIMS.append(Claim(len(CLAIMS) + 1, statement, method, notes, comparisons))


def _leads(task: PaperTask, families: Iterable[str]) -> list[tuple[str, Arm | None]]:
    return [(name_of(task.headline(family), family), task.headline(family)) for family in families]


@_claim(
    "The latent generalises worse than pre and post.",
    "For the 0-VAE, the 0-TCVAE and EL: pre and post, each less latent. Linear readout.",
    lambda task: task.notes(map(task.headline, HEADLINE_MODELS), labels=[task.n_labels()], stand_ins=True),
)
def _latent_is_worst(task: PaperTask, score: str) -> Iterator[Comparison]:
    for (name, arm), mode in product(_leads(task, HEADLINE_MODELS), ("pre", "post")):
        effect = task.score(arm, score, mode) - task.score(arm, score, "latent")
        yield Comparison(f"{name} {mode} − latent", effect, above=0)


@_claim(
    "A larger β lowers the VAEs' scores.",
    "For each VAE: the smallest β less the largest, averaged over pre, latent and post. Linear readout.",
    lambda task: task.sweep_notes(VAES, [task.n_labels()]),
)
def _beta_hurts(task: PaperTask, score: str) -> Iterator[Comparison]:
    for family in VAES:
        sweep, text, effect = task.sweep(family), "smallest β − largest β", Sample()
        if len(sweep) > 1:
            low, high = sweep[0], sweep[-1]
            text = f"β = {value_text(beta(low))} − β = {value_text(beta(high))}"
            effect = average([task.score(low, score, m) - task.score(high, score, m) for m in PAPER_MODES])
        yield Comparison(f"{FAMILY_NAMES[family]}, {text}", effect, above=0)


@_claim(
    "Disentanglement metrics and TopSim do not predict generalisation well.",
    "Rank correlations within each seed, across β or the sizes of message: each disentanglement metric with the "
    "score of the latent that it measures, and TopSim with that of post, where the paper finds it strongest. "
    f"Each must be below {STRONG_CORRELATION}, over at least {FEWEST_FOR_A_VERDICT} settings. Linear readout.",
    lambda task: task.sweep_notes(HEADLINE_MODELS, [task.n_labels()]),
)
def _metrics_do_not_predict(task: PaperTask, score: str) -> Iterator[Comparison]:
    ranked = partial(correlation, task, fewest=FEWEST_FOR_A_VERDICT)
    for family, metric, mode in [*product(VAES, DISENTANGLEMENT, ["latent"]), ("el", "topsim", "post")]:
        text = f"{FAMILY_NAMES[family]} {mode}, correlation with {METRIC_LABELS[metric]}"
        effect = ranked(family, metric, score, mode)
        yield Comparison(text, effect, below=STRONG_CORRELATION, unit="correlation")
    effect = ranked("el", "topsim", score, "post") - ranked("el", "topsim", score, "pre")
    yield Comparison(
        "EL's correlation with TopSim, post − pre", effect, 0, unit="correlation", decisive=False
    )


@_claim(
    "EL's post with a linear readout is best, most of all with few labels.",
    "EL's post with a linear readout, less the best other mode and readout of the 0-VAE, of the 0-TCVAE and of EL "
    "itself; and its lead over the best VAE's linear readout with the fewest labels, less that with the most.",
    lambda task: task.notes(map(task.headline, HEADLINE_MODELS), labels=[task.shared_labels], stand_ins=True),
)
def _el_post_is_best(task: PaperTask, score: str) -> Iterator[Comparison]:
    el, vaes, counts = task.headline("el"), _leads(task, VAES), task.label_counts("linear")

    def lead_over(
        rivals: Iterable[tuple[str, Arm | None]], readouts: Iterable[str], n: int
    ) -> tuple[str, Sample]:
        """EL's smallest lead over any of these models' modes and readouts."""
        of = partial(task.score, score=score, n_labels=n)
        leads = [
            (f"{name} {mode}, {READOUT_LABELS[readout]}", lead)
            for (name, arm), mode, readout in product(rivals, PAPER_MODES, readouts)
            if (arm, mode, readout) != (el, "post", "linear")
            and (lead := of(el, mode="post") - of(arm, mode=mode, readout=readout)).n
        ]
        return min(leads, key=lambda entry: entry[1].mean, default=("", Sample()))

    has_rivals = any(arm and arm.modes for _, arm in vaes)  # EL cannot be best among itself alone.
    for name, arm in _leads(task, HEADLINE_MODELS):
        rival, lead = lead_over([(name, arm)], PAPER_READOUTS, task.shared_labels)
        yield Comparison(f"EL post, linear − {rival or name}", lead if has_rivals else Sample(), above=0)
    text, effect = "with the fewest labels − with the most", Sample()
    if len(counts) > 1:
        few, many = (lead_over(vaes, ["linear"], n)[1] for n in (counts[0], counts[-1]))
        text, effect = f"with {counts[0]:,} labels − with {counts[-1]:,}", few - many
    yield Comparison(f"EL's lead over the best VAE, {text}", effect, above=0)


@_claim(
    "EL loses less than the VAEs when the train share falls.",
    "What each VAE's pre and post lose at the smaller share, less what EL's post loses. Linear readout.",
    lambda task: task.notes(chain(*task.at_both_shares.values()), labels=[task.n_labels()], stand_ins=True),
)
def _el_loses_less(task: PaperTask, score: str) -> Iterator[Comparison]:
    def loss(family: str, mode: str) -> tuple[str, Sample]:
        small, large = task.at_both_shares.get(family, (None, None))
        return name_of(small, family), task.score(large, score, mode) - task.score(small, score, mode)

    for family, mode in product(VAES, ("pre", "post")):
        name, lost = loss(family, mode)
        text = f"lost from {task.shares[1]} to {task.shares[0]}, {name} {mode} − EL post"
        yield Comparison(text, lost - loss("el", "post")[1], above=0)


@_claim(
    "At similar bandwidth, shorter messages over a larger vocabulary do better.",
    "Three pairs of length × vocabulary, the shorter less the longer. EL's post, linear readout.",
    lambda task: task.sweep_notes(["el"], [task.n_labels()]),
)
def _short_messages_win(task: PaperTask, score: str) -> Iterator[Comparison]:
    arms = {message_size(arm): arm for arm in task.sweep("el")}
    for short, long in SIMILAR_BANDWIDTHS:
        effect = task.score(arms.get(short), score, "post") - task.score(arms.get(long), score, "post")
        yield Comparison("{} × {} − {} × {}".format(*short, *long), effect, above=0)


@_claim(
    "Greedy sampling in training hurts EL a lot.",
    f"EL-fix less EL-fix-det, which differ in the sampling alone. A lot is over {100 * A_LOT:g} points. The post "
    "mode, linear readout.",
    lambda task: task.notes(map(task.ablations().get, _FIXED), labels=[task.n_labels()], stand_ins=True),
)
def _greedy_hurts(task: PaperTask, score: str) -> Iterator[Comparison]:
    sampled, greedy = (task.score(task.ablations().get(family), score, "post") for family in _FIXED)
    yield Comparison("EL-fix − EL-fix-det", sampled - greedy, above=A_LOT)


@_claim(
    "Scores on train items and on test items are close.",
    f"Train less test, for every model, mode and readout of Table 4. Close is within {100 * CLOSE:g} points.",
    lambda task: task.notes(map(task.headline, _TABLE_4_MODELS), labels=[task.shared_labels], stand_ins=True),
)
def _train_and_test_are_close(task: PaperTask, score: str) -> Iterator[Comparison]:
    for (name, arm), mode, readout in product(_leads(task, _TABLE_4_MODELS), PAPER_MODES, PAPER_READOUTS):
        on = partial(task.score, arm, score, mode, readout, n_labels=task.shared_labels)
        text = f"{name} {mode}, {READOUT_LABELS[readout]}, train − test"
        yield Comparison(text, on(subset="train") - on(subset="test"), above=-CLOSE, below=CLOSE)


@_claim(
    "Trees fit the latent and fail to generalise; linear readouts underfit it.",
    f"For the 0-VAE and EL: on the latent, trees score over {100 * WIDE_GAP:g} points more on labelled "
    "items than on test items, and than a linear readout does on labelled items. On pre and post they lower "
    "accuracy. They raise the R² of the 0-VAE's post, so that pre no longer leads it by a point. They lift EL's "
    "latent, which still trails.",
    lambda task: task.notes(map(task.headline, _TABLE_4_MODELS), labels=[task.shared_labels], stand_ins=True),
)
def _trees_overfit(task: PaperTask, score: str) -> Iterator[Comparison]:
    (vae_name, vae), (_, el) = leads = _leads(task, _TABLE_4_MODELS)

    def of(arm: Arm | None, mode: str, readout: str = "gbt", subset: str = "test") -> Sample:
        return task.score(arm, score, mode, readout, subset=subset, n_labels=task.shared_labels)

    for name, arm in leads:
        fit, linear_fit = (of(arm, "latent", readout, "labelled") for readout in ("gbt", "linear"))
        yield Comparison(f"{name} latent, trees, labelled − test", fit - of(arm, "latent"), above=WIDE_GAP)
        yield Comparison(f"{name} latent, labelled items, trees − linear", fit - linear_fit, above=WIDE_GAP)
    if score == "accuracy":
        for (name, arm), mode in product(leads, ("pre", "post")):
            yield Comparison(
                f"{name} {mode}, linear − trees", of(arm, mode, "linear") - of(arm, mode), above=0
            )
    else:
        post = of(vae, "post")
        yield Comparison(f"{vae_name} post, trees − linear", post - of(vae, "post", "linear"), above=0)
        yield Comparison(f"{vae_name}, trees, pre − post", of(vae, "pre") - post, below=NO_ADVANTAGE)
    yield Comparison("EL latent, trees − linear", of(el, "latent") - of(el, "latent", "linear"), above=0)
    for mode in ("pre", "post"):
        yield Comparison(f"EL, trees, {mode} − latent", of(el, mode) - of(el, "latent"), above=0)
