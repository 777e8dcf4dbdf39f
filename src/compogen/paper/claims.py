"""The paper's nine claims, each as a set of stated comparisons. docs/report.md gives the same in prose."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import product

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


@dataclass(frozen=True)
class Claim:
    number: int
    statement: str
    method: str
    test: Callable[[PaperTask], Finding]


CLAIMS: list[Claim] = []


def _claim(statement: str, method: str) -> Callable[[Callable[[PaperTask], Finding]], None]:
    """Claims are numbered in the order in which they stand here."""
    return lambda test: CLAIMS.append(Claim(len(CLAIMS) + 1, statement, method, test))


def _leads(task: PaperTask, families: Iterable[str]) -> list[tuple[str, Arm | None]]:
    return [(name_of(task.headline(family), family), task.headline(family)) for family in families]


@_claim(
    "The latent generalises worse than pre and post.",
    "For the 0-VAE, the 0-TCVAE and EL: pre and post, each less latent. Linear readout.",
)
def _latent_is_worst(task: PaperTask) -> Finding:
    leads = _leads(task, HEADLINE_MODELS)
    comparisons = [
        Comparison(
            f"{name}, {SCORE_LABELS[score]}: {mode} − latent",
            task.score(arm, score, mode) - task.score(arm, score, "latent"),
            above=0,
        )
        for (name, arm), mode, score in product(leads, ("pre", "post"), task.scores)
    ]
    return Finding(comparisons, task.notes(dict(leads).values(), labels=[task.n_labels()], stand_ins=True))


@_claim(
    "A larger β lowers the VAEs' scores.",
    "For each VAE: the smallest β less the largest, averaged over pre, latent and post. Linear readout.",
)
def _beta_hurts(task: PaperTask) -> Finding:
    comparisons, used = [], []
    for family, score in product(VAES, task.scores):
        sweep, text, effect = task.sweep(family), "smallest β − largest β", Sample()
        if len(sweep) > 1:
            low, high = sweep[0], sweep[-1]
            text = f"β = {value_text(beta(low))} − β = {value_text(beta(high))}"
            effect = average(
                [task.score(low, score, mode) - task.score(high, score, mode) for mode in PAPER_MODES]
            )
            used += [low, high]
        comparisons.append(
            Comparison(f"{FAMILY_NAMES[family]}, {SCORE_LABELS[score]}: {text}", effect, above=0)
        )
    return Finding(comparisons, task.notes(used, labels=[task.n_labels()]) + task.left_out(VAES))


@_claim(
    "Disentanglement metrics and TopSim do not predict generalisation well.",
    "Rank correlations within each seed, across β or the sizes of message: each disentanglement metric with the "
    "score of the latent that it measures, and TopSim with that of post, where the paper finds it strongest. "
    f"Each must be below {STRONG_CORRELATION}, over at least {FEWEST_FOR_A_VERDICT} settings. Linear readout.",
)
def _metrics_do_not_predict(task: PaperTask) -> Finding:
    ranked = partial(correlation, task, fewest=FEWEST_FOR_A_VERDICT)
    cases = [(family, metric, "latent") for family in VAES for metric in DISENTANGLEMENT] + [
        ("el", "topsim", "post")
    ]
    comparisons = [
        Comparison(
            f"{FAMILY_NAMES[family]}: correlation of {METRIC_LABELS[metric]} with {mode}'s {SCORE_LABELS[score]}",
            ranked(family, metric, score, mode),
            below=STRONG_CORRELATION,
            unit="correlation",
        )
        for (family, metric, mode), score in product(cases, task.scores)
    ]
    comparisons += [
        Comparison(
            f"EL: correlation of TopSim with {SCORE_LABELS[score]}, post − pre",
            ranked("el", "topsim", score, "post") - ranked("el", "topsim", score, "pre"),
            above=0,
            unit="correlation",
            decisive=False,
        )
        for score in task.scores
    ]
    used = [arm for family in HEADLINE_MODELS for arm in task.sweep(family)]
    return Finding(comparisons, task.notes(used, labels=[task.n_labels()]) + task.left_out(HEADLINE_MODELS))


@_claim(
    "EL's post with a linear readout is best, most of all with few labels.",
    "EL's post with a linear readout, less the best other mode and readout of the 0-VAE, of the 0-TCVAE and of EL "
    "itself; and its lead over the best VAE's linear readout with the fewest labels, less that with the most.",
)
def _el_post_is_best(task: PaperTask) -> Finding:
    el, leads, n_labels = task.headline("el"), _leads(task, HEADLINE_MODELS), task.shared_labels
    counts = task.label_counts("linear")

    def lead_over(
        rivals: Iterable[tuple[str, Arm | None]], readouts: Iterable[str], score: str, n: int
    ) -> tuple[str, Sample]:
        """EL's smallest lead over any of these models' modes and readouts."""
        own = task.score(el, score, "post", n_labels=n)
        leads_ = {
            f"{name} {mode}, {READOUT_LABELS[readout]}": own
            - task.score(arm, score, mode, readout, n_labels=n)
            for (name, arm), mode, readout in product(rivals, PAPER_MODES, readouts)
            if (arm, mode, readout) != (el, "post", "linear")
        }
        return min(
            ((rival, lead) for rival, lead in leads_.items() if lead.n),
            key=lambda entry: entry[1].mean,
            default=("", Sample()),
        )

    comparisons = []
    for (name, arm), score in product(leads, task.scores):
        rival, lead = lead_over([(name, arm)], PAPER_READOUTS, score, n_labels)
        if not any(other and other.modes for _, other in leads[:-1]):
            lead = Sample()  # EL cannot be best among itself alone.
        comparisons.append(
            Comparison(f"{SCORE_LABELS[score]}: EL post, linear − {rival or name}", lead, above=0)
        )
    for score in task.scores:
        text, effect = "with the fewest labels − with the most", Sample()
        if len(counts) > 1:
            few, many = (lead_over(leads[:-1], ["linear"], score, n)[1] for n in (counts[0], counts[-1]))
            text, effect = f"with {counts[0]:,} labels − with {counts[-1]:,}", few - many
        comparisons.append(
            Comparison(f"{SCORE_LABELS[score]}: EL's lead over the best VAE, {text}", effect, above=0)
        )
    return Finding(comparisons, task.notes(dict(leads).values(), labels=[n_labels], stand_ins=True))


@_claim(
    "EL loses less than the VAEs when the train share falls.",
    "What each VAE's pre and post lose at the smaller share, less what EL's post loses. Linear readout.",
)
def _el_loses_less(task: PaperTask) -> Finding:
    pairs = {family: task.at_both_shares(family) or (None, None) for family in HEADLINE_MODELS}

    def loss(family: str, score: str, mode: str) -> Sample:
        small, large = pairs[family]
        return task.score(large, score, mode) - task.score(small, score, mode)

    comparisons = [
        Comparison(
            f"{SCORE_LABELS[score]} lost from {task.shares[1]} to {task.shares[0]}: "
            f"{name_of(pairs[family][0], family)} {mode} − EL post",
            loss(family, score, mode) - loss("el", score, "post"),
            above=0,
        )
        for family, mode, score in product(VAES, ("pre", "post"), task.scores)
    ]
    used = [arm for pair in pairs.values() for arm in pair]
    return Finding(comparisons, task.notes(used, labels=[task.n_labels()], stand_ins=True))


@_claim(
    "At similar bandwidth, shorter messages over a larger vocabulary do better.",
    "Three pairs of length × vocabulary, the shorter less the longer. EL's post, linear readout.",
)
def _short_messages_win(task: PaperTask) -> Finding:
    arms = {message_size(arm): arm for arm in task.sweep("el")}
    comparisons = [
        Comparison(
            "{}: {} × {} − {} × {}".format(SCORE_LABELS[score], *short, *long),
            task.score(arms.get(short), score, "post") - task.score(arms.get(long), score, "post"),
            above=0,
        )
        for (short, long), score in product(SIMILAR_BANDWIDTHS, task.scores)
    ]
    used = [arms.get(size) for pair in SIMILAR_BANDWIDTHS for size in pair]
    return Finding(comparisons, task.notes(used, labels=[task.n_labels()]) + task.left_out(["el"]))


@_claim(
    "Greedy sampling in training hurts EL a lot.",
    f"EL-fix less EL-fix-det, which differ in the sampling alone. A lot is over {100 * A_LOT:g} points. The post "
    "mode, linear readout.",
)
def _greedy_hurts(task: PaperTask) -> Finding:
    sampled, greedy = map(task.ablations().get, ("el-fix", "el-fix-det"))
    comparisons = [
        Comparison(
            f"{SCORE_LABELS[score]}: EL-fix − EL-fix-det",
            task.score(sampled, score, "post") - task.score(greedy, score, "post"),
            above=A_LOT,
        )
        for score in task.scores
    ]
    return Finding(comparisons, task.notes([sampled, greedy], labels=[task.n_labels()], stand_ins=True))


@_claim(
    "Scores on train items and on test items are close.",
    f"Train less test, for every model, mode and readout of Table 4. Close is within {100 * CLOSE:g} points.",
)
def _train_and_test_are_close(task: PaperTask) -> Finding:
    leads, n = _leads(task, _TABLE_4_MODELS), task.shared_labels
    comparisons = [
        Comparison(
            f"{name} {mode}, {READOUT_LABELS[readout]}, {SCORE_LABELS[score]}: train − test",
            task.score(arm, score, mode, readout, subset="train", n_labels=n)
            - task.score(arm, score, mode, readout, n_labels=n),
            above=-CLOSE,
            below=CLOSE,
        )
        for (name, arm), mode, readout, score in product(leads, PAPER_MODES, PAPER_READOUTS, task.scores)
    ]
    return Finding(comparisons, task.notes(dict(leads).values(), labels=[n], stand_ins=True))


@_claim(
    "Trees fit the latent and fail to generalise; linear readouts underfit it.",
    f"For the 0-VAE and EL: on the latent, trees score over {100 * WIDE_GAP:g} points more on labelled "
    "items than on test items, and than a linear readout does on labelled items. On pre and post they lower "
    "accuracy. They raise the R² of the 0-VAE's post, so that pre no longer leads it by a point. They lift EL's "
    "latent, which still trails.",
)
def _trees_overfit(task: PaperTask) -> Finding:
    leads, scores = _leads(task, _TABLE_4_MODELS), task.scores
    (vae_name, vae), (_, el) = leads

    def of(arm: Arm | None, score: str, mode: str, readout: str, subset: str = "test") -> Sample:
        return task.score(arm, score, mode, readout, subset=subset, n_labels=task.shared_labels)

    comparisons = []
    for (name, arm), score in product(leads, scores):
        fit, start = of(arm, score, "latent", "gbt", "labelled"), f"{name} latent, {SCORE_LABELS[score]}"
        overfit, underfit = (
            fit - of(arm, score, "latent", "gbt"),
            fit - of(arm, score, "latent", "linear", "labelled"),
        )
        comparisons.append(Comparison(f"{start}, trees: labelled − test", overfit, above=WIDE_GAP))
        comparisons.append(Comparison(f"{start}, labelled items: trees − linear", underfit, above=WIDE_GAP))
    if "accuracy" in scores:
        for (name, arm), mode in product(leads, ("pre", "post")):
            harm = of(arm, "accuracy", mode, "linear") - of(arm, "accuracy", mode, "gbt")
            comparisons.append(Comparison(f"{name} {mode}, accuracy: linear − trees", harm, above=0))
    if "r2" in scores:
        with_trees = of(vae, "r2", "post", "gbt")
        help_, favour = with_trees - of(vae, "r2", "post", "linear"), of(vae, "r2", "pre", "gbt") - with_trees
        comparisons.append(Comparison(f"{vae_name} post, R²: trees − linear", help_, above=0))
        comparisons.append(Comparison(f"{vae_name}, trees, R²: pre − post", favour, below=NO_ADVANTAGE))
    for score in scores:
        latent, name = of(el, score, "latent", "gbt"), SCORE_LABELS[score]
        lift = latent - of(el, score, "latent", "linear")
        comparisons.append(Comparison(f"EL latent, {name}: trees − linear", lift, above=0))
        for mode in ("pre", "post"):
            comparisons.append(
                Comparison(
                    f"EL, trees, {name}: {mode} − latent", of(el, score, mode, "gbt") - latent, above=0
                )
            )
    return Finding(comparisons, task.notes(dict(leads).values(), labels=[task.shared_labels], stand_ins=True))
