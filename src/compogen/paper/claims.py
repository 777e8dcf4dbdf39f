"""The paper's nine claims, each as a set of stated comparisons. docs/report.md gives the same in prose."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import product

from compogen.paper.cast import FAMILY_NAMES, HEADLINE_MODELS, VAES, Cast, beta, message_size, name_of
from compogen.paper.figures import DISENTANGLEMENT, correlation
from compogen.paper.verdicts import Comparison, Finding
from compogen.report.labels import METRIC_NAMES, PAPER_MODES, READOUT_NAMES, SCORE_NAMES, value_text
from compogen.report.runs import READOUTS, Arm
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


def _leads(cast: Cast, families: Iterable[str]) -> list[tuple[str, Arm | None]]:
    return [(name_of(cast.lead(family), family), cast.lead(family)) for family in families]


def _latent_is_worst(cast: Cast) -> Finding:
    leads = _leads(cast, HEADLINE_MODELS)
    comparisons = [
        Comparison(
            f"{name}, {SCORE_NAMES[score]}: {mode} − latent",
            cast.score(arm, score, mode) - cast.score(arm, score, "latent"),
            above=0,
        )
        for (name, arm), mode, score in product(leads, ("pre", "post"), cast.task.scores)
    ]
    return Finding(comparisons, cast.notes((arm for _, arm in leads), labels=[cast.labels()], stand_ins=True))


def _beta_hurts(cast: Cast) -> Finding:
    comparisons, used = [], []
    for family, score in product(VAES, cast.task.scores):
        sweep, text, effect = cast.sweep(family), "smallest β − largest β", Sample()
        if len(sweep) > 1:
            low, high = sweep[0], sweep[-1]
            text = f"β = {value_text(beta(low))} − β = {value_text(beta(high))}"
            effect = average(
                [cast.score(low, score, mode) - cast.score(high, score, mode) for mode in PAPER_MODES]
            )
            used += [low, high]
        comparisons.append(
            Comparison(f"{FAMILY_NAMES[family]}, {SCORE_NAMES[score]}: {text}", effect, above=0)
        )
    return Finding(comparisons, cast.notes(used, labels=[cast.labels()]) + cast.left_out(VAES))


def _metrics_do_not_predict(cast: Cast) -> Finding:
    ranked = partial(correlation, cast, fewest=FEWEST_FOR_A_VERDICT)
    cases = [(family, metric, "latent") for family in VAES for metric in DISENTANGLEMENT] + [
        ("el", "topsim", "post")
    ]
    comparisons = [
        Comparison(
            f"{FAMILY_NAMES[family]}: correlation of {METRIC_NAMES[metric]} with {mode}'s {SCORE_NAMES[score]}",
            ranked(family, metric, score, mode),
            below=STRONG_CORRELATION,
            unit="correlation",
        )
        for (family, metric, mode), score in product(cases, cast.task.scores)
    ]
    comparisons += [
        Comparison(
            f"EL: correlation of TopSim with {SCORE_NAMES[score]}, post − pre",
            ranked("el", "topsim", score, "post") - ranked("el", "topsim", score, "pre"),
            above=0,
            unit="correlation",
            decisive=False,
        )
        for score in cast.task.scores
    ]
    used = [arm for family in HEADLINE_MODELS for arm in cast.sweep(family)]
    return Finding(comparisons, cast.notes(used, labels=[cast.labels()]) + cast.left_out(HEADLINE_MODELS))


def _el_post_is_best(cast: Cast) -> Finding:
    el, leads, n_labels = cast.lead("el"), _leads(cast, HEADLINE_MODELS), cast.shared_labels
    counts = cast.task.label_counts("linear")

    def lead_over(
        rivals: Iterable[tuple[str, Arm | None]], readouts: Iterable[str], score: str, n: int
    ) -> tuple[str, Sample]:
        """EL's smallest lead over any of these models' modes and readouts."""
        own = cast.score(el, score, "post", n_labels=n)
        leads_ = {
            f"{name} {mode}, {READOUT_NAMES[readout]}": own
            - cast.score(arm, score, mode, readout, n_labels=n)
            for (name, arm), mode, readout in product(rivals, PAPER_MODES, readouts)
            if (arm, mode, readout) != (el, "post", "linear")
        }
        return min(
            ((rival, lead) for rival, lead in leads_.items() if lead.n),
            key=lambda entry: entry[1].mean,
            default=("", Sample()),
        )

    comparisons = []
    for (name, arm), score in product(leads, cast.task.scores):
        rival, lead = lead_over([(name, arm)], READOUTS, score, n_labels)
        if not any(other and other.modes for _, other in leads[:-1]):
            lead = Sample()  # EL cannot be best among itself alone.
        comparisons.append(
            Comparison(f"{SCORE_NAMES[score]}: EL post, linear − {rival or name}", lead, above=0)
        )
    for score in cast.task.scores:
        text, effect = "with the fewest labels − with the most", Sample()
        if len(counts) > 1:
            few, many = (lead_over(leads[:-1], ["linear"], score, n)[1] for n in (counts[0], counts[-1]))
            text, effect = f"with {counts[0]:,} labels − with {counts[-1]:,}", few - many
        comparisons.append(
            Comparison(f"{SCORE_NAMES[score]}: EL's lead over the best VAE, {text}", effect, above=0)
        )
    return Finding(comparisons, cast.notes((arm for _, arm in leads), labels=[n_labels], stand_ins=True))


def _el_loses_less(cast: Cast) -> Finding:
    pairs = {family: cast.at_both_shares(family) or (None, None) for family in HEADLINE_MODELS}

    def loss(family: str, score: str, mode: str) -> Sample:
        small, large = pairs[family]
        return cast.score(large, score, mode) - cast.score(small, score, mode)

    comparisons = [
        Comparison(
            f"{SCORE_NAMES[score]} lost from {cast.shares[1]} to {cast.shares[0]}: "
            f"{name_of(pairs[family][0], family)} {mode} − EL post",
            loss(family, score, mode) - loss("el", score, "post"),
            above=0,
        )
        for family, mode, score in product(VAES, ("pre", "post"), cast.task.scores)
    ]
    used = [arm for pair in pairs.values() for arm in pair]
    return Finding(comparisons, cast.notes(used, labels=[cast.labels()], stand_ins=True))


def _short_messages_win(cast: Cast) -> Finding:
    arms = {message_size(arm): arm for arm in cast.sweep("el")}
    comparisons = [
        Comparison(
            "{}: {} × {} − {} × {}".format(SCORE_NAMES[score], *short, *long),
            cast.score(arms.get(short), score, "post") - cast.score(arms.get(long), score, "post"),
            above=0,
        )
        for (short, long), score in product(SIMILAR_BANDWIDTHS, cast.task.scores)
    ]
    used = [arms.get(size) for pair in SIMILAR_BANDWIDTHS for size in pair]
    return Finding(comparisons, cast.notes(used, labels=[cast.labels()]) + cast.left_out(["el"]))


def _greedy_hurts(cast: Cast) -> Finding:
    sampled, greedy = map(cast.ablations().get, ("el-fix", "el-fix-det"))
    comparisons = [
        Comparison(
            f"{SCORE_NAMES[score]}: EL-fix − EL-fix-det",
            cast.score(sampled, score, "post") - cast.score(greedy, score, "post"),
            above=A_LOT,
        )
        for score in cast.task.scores
    ]
    return Finding(comparisons, cast.notes([sampled, greedy], labels=[cast.labels()], stand_ins=True))


def _train_and_test_are_close(cast: Cast) -> Finding:
    leads, n = _leads(cast, _TABLE_4_MODELS), cast.shared_labels
    comparisons = [
        Comparison(
            f"{name} {mode}, {READOUT_NAMES[readout]}, {SCORE_NAMES[score]}: train − test",
            cast.score(arm, score, mode, readout, subset="train", n_labels=n)
            - cast.score(arm, score, mode, readout, n_labels=n),
            above=-CLOSE,
            below=CLOSE,
        )
        for (name, arm), mode, readout, score in product(leads, PAPER_MODES, READOUTS, cast.task.scores)
    ]
    return Finding(comparisons, cast.notes((arm for _, arm in leads), labels=[n], stand_ins=True))


def _trees_overfit(cast: Cast) -> Finding:
    leads, scores = _leads(cast, _TABLE_4_MODELS), cast.task.scores
    (vae_name, vae), (_, el) = leads

    def of(arm: Arm | None, score: str, mode: str, readout: str, subset: str = "test") -> Sample:
        return cast.score(arm, score, mode, readout, subset=subset, n_labels=cast.shared_labels)

    comparisons = []
    for (name, arm), score in product(leads, scores):
        fit, start = of(arm, score, "latent", "gbt", "labelled"), f"{name} latent, {SCORE_NAMES[score]}"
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
        latent, name = of(el, score, "latent", "gbt"), SCORE_NAMES[score]
        lift = latent - of(el, score, "latent", "linear")
        comparisons.append(Comparison(f"EL latent, {name}: trees − linear", lift, above=0))
        for mode in ("pre", "post"):
            comparisons.append(
                Comparison(
                    f"EL, trees, {name}: {mode} − latent", of(el, score, mode, "gbt") - latent, above=0
                )
            )
    return Finding(
        comparisons, cast.notes((arm for _, arm in leads), labels=[cast.shared_labels], stand_ins=True)
    )


@dataclass(frozen=True)
class Claim:
    number: int
    statement: str
    method: str
    test: Callable[[Cast], Finding]


CLAIMS = (
    Claim(
        1,
        "The latent generalises worse than pre and post.",
        "For the 0-VAE, the 0-TCVAE and EL: pre and post, each less latent. Linear readout.",
        _latent_is_worst,
    ),
    Claim(
        2,
        "A larger β lowers the VAEs' scores.",
        "For each VAE: the smallest β less the largest, averaged over pre, latent and post. Linear readout.",
        _beta_hurts,
    ),
    Claim(
        3,
        "Disentanglement metrics and TopSim do not predict generalisation well.",
        "Rank correlations within each seed, across β or the sizes of message: each disentanglement metric with the "
        "score of the latent that it measures, and TopSim with that of post, where the paper finds it strongest. "
        f"Each must be below {STRONG_CORRELATION}, over at least {FEWEST_FOR_A_VERDICT} settings. Linear readout.",
        _metrics_do_not_predict,
    ),
    Claim(
        4,
        "EL's post with a linear readout is best, most of all with few labels.",
        "EL's post with a linear readout, less the best other mode and readout of the 0-VAE, of the 0-TCVAE and of EL "
        "itself; and its lead over the best VAE's linear readout with the fewest labels, less that with the most.",
        _el_post_is_best,
    ),
    Claim(
        5,
        "EL loses less than the VAEs when the train share falls.",
        "What each VAE's pre and post lose at the smaller share, less what EL's post loses. Linear readout.",
        _el_loses_less,
    ),
    Claim(
        6,
        "At similar bandwidth, shorter messages over a larger vocabulary do better.",
        "Three pairs of length × vocabulary, the shorter less the longer. EL's post, linear readout.",
        _short_messages_win,
    ),
    Claim(
        7,
        "Greedy sampling in training hurts EL a lot.",
        f"EL-fix less EL-fix-det, which differ in the sampling alone. A lot is over {100 * A_LOT:g} points. The post "
        "mode, linear readout.",
        _greedy_hurts,
    ),
    Claim(
        8,
        "Scores on train items and on test items are close.",
        f"Train less test, for every model, mode and readout of Table 4. Close is within {100 * CLOSE:g} points.",
        _train_and_test_are_close,
    ),
    Claim(
        9,
        "Trees fit the latent and fail to generalise; linear readouts underfit it.",
        f"For the 0-VAE and EL: on the latent, trees score over {100 * WIDE_GAP:g} points more on labelled "
        "items than on test items, and than a linear readout does on labelled items. On pre and post they lower "
        "accuracy. They raise the R² of the 0-VAE's post, so that pre no longer leads it by a point. They lift EL's "
        "latent, which still trails.",
        _trees_overfit,
    ),
)
