"""The paper's nine claims, each as a set of stated comparisons. Each comparison is made for accuracy and for R²."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, product

from compogen.paper.experiments import (
    FAMILY_NAMES,
    HEADLINE_MODELS,
    PAPER_DATA,
    PAPER_MODES,
    PAPER_READOUTS,
    VAES,
    PaperResults,
    beta,
    message_size,
    name_of,
)
from compogen.paper.figures import DISENTANGLEMENT, correlation
from compogen.paper.verdicts import Comparison, Finding
from compogen.readouts import SCORE_LABELS
from compogen.report.labels import METRIC_LABELS, READOUT_LABELS, value_text
from compogen.report.results import ModelResults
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


_Comparisons = Callable[[PaperResults, str], Iterator[Comparison]]
_Notes = Callable[[PaperResults], list[str]]


@dataclass(frozen=True)
class Claim:
    number: int
    statement: str
    procedure: str
    notes: _Notes
    data: tuple[str, ...]
    """The data sets on which the paper makes it."""
    figures: tuple[int, ...]
    """The figures that show it. Table 4 shows a claim that has none."""
    comparisons: _Comparisons

    def test(self, results: PaperResults) -> Finding:
        made = self._made(results)
        fewest = min(results.label_counts("linear"), default=results.n_labels)
        if any(one.at_ceiling for one in made) and fewest < results.n_labels:
            made += [
                replace(again, text=f"{again.text}, with {fewest:,} labels", decisive=False)
                for one, again in zip(made, self._made(PaperResults(results, fewest)), strict=True)
                if one.at_ceiling and again.effect != one.effect
            ]
        among = max(1, sum(one.decisive and one.effect.n > 1 for one in made))
        in_variant = not (results.has_paper_settings and PAPER_DATA.get(results.dataset) in self.data)
        return Finding(
            [replace(one, among=among, in_variant=in_variant) for one in made], self.notes(results)
        )

    def _made(self, results: PaperResults) -> list[Comparison]:
        return [
            replace(one, text=f"{SCORE_LABELS[score]}: {one.text}")
            for score in results.scores
            for one in self.comparisons(results, score)
        ]


CLAIMS: list[Claim] = []


def _claim(
    statement: str,
    procedure: str,
    notes: _Notes,
    *,
    data: tuple[str, ...] = ("dSprites", "MPI3D"),
    figures: tuple[int, ...] = (),
) -> Callable[[_Comparisons], None]:
    """Claims are numbered in the order in which they are defined."""
    return lambda compare: CLAIMS.append(
        Claim(len(CLAIMS) + 1, statement, procedure, notes, data, figures, compare)
    )


def _headline_notes(families: Iterable[str], *, both_readouts: bool = False) -> _Notes:
    return lambda results: results.notes(
        map(results.headline, families),
        [results.shared_labels if both_readouts else results.n_labels],
        stand_ins=True,
    )


def _leads(results: PaperResults, families: Iterable[str]) -> list[tuple[str, ModelResults | None]]:
    return [(name_of(results.headline(family), family), results.headline(family)) for family in families]


@_claim(
    "The latent generalises worse than pre and post.",
    "For the 0-VAE, the 0-TCVAE and EL: pre and post, each less latent. Linear readout.",
    _headline_notes(HEADLINE_MODELS),
    figures=(1,),
)
def _latent_is_worst(results: PaperResults, score: str) -> Iterator[Comparison]:
    for (name, model), mode in product(_leads(results, HEADLINE_MODELS), ("pre", "post")):
        effect = results.score(model, score, mode) - results.score(model, score, "latent")
        yield Comparison(f"{name} {mode} − latent", effect, above=0)


@_claim(
    "A larger β lowers the VAEs' scores.",
    "For each VAE: the smallest β less the largest, averaged over pre, latent and post. Linear readout.",
    lambda results: results.sweep_notes(VAES, [results.n_labels]),
    figures=(1,),
)
def _beta_hurts(results: PaperResults, score: str) -> Iterator[Comparison]:
    for family in VAES:
        sweep, text, effect = results.sweep(family), "smallest β − largest β", Sample()
        if len(sweep) > 1:
            low, high = sweep[0], sweep[-1]
            text = f"β = {value_text(beta(low))} − β = {value_text(beta(high))}"
            effect = average(
                [results.score(low, score, m) - results.score(high, score, m) for m in PAPER_MODES]
            )
        yield Comparison(f"{FAMILY_NAMES[family]}, {text}", effect, above=0)


@_claim(
    "Disentanglement metrics and TopSim do not predict generalisation well.",
    "Rank correlations within each seed, across β or the sizes of message: each disentanglement metric with the "
    "score of the latent that it measures, and TopSim with that of post, where the paper finds it strongest. "
    f"Each must be below {STRONG_CORRELATION}, over at least {FEWEST_FOR_A_VERDICT} settings. Linear readout.",
    lambda results: results.sweep_notes(HEADLINE_MODELS, [results.n_labels]),
    figures=(2, 3, 4),
)
def _metrics_do_not_predict(results: PaperResults, score: str) -> Iterator[Comparison]:
    ranked = partial(correlation, results, fewest=FEWEST_FOR_A_VERDICT)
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
    _headline_notes(HEADLINE_MODELS, both_readouts=True),
    figures=(5,),
)
def _el_post_is_best(results: PaperResults, score: str) -> Iterator[Comparison]:
    el, vaes, counts = results.headline("el"), _leads(results, VAES), results.label_counts("linear")

    def lead_over(
        rivals: Iterable[tuple[str, ModelResults | None]], readouts: Iterable[str], n: int
    ) -> tuple[str, Sample]:
        """EL's smallest lead over any of these models' modes and readouts."""
        of = partial(results.score, score=score, n_labels=n)
        leads = [
            (f"{name} {mode}, {READOUT_LABELS[readout]}", lead)
            for (name, model), mode, readout in product(rivals, PAPER_MODES, readouts)
            if (model, mode, readout) != (el, "post", "linear")
            and (lead := of(el, mode="post") - of(model, mode=mode, readout=readout)).n
        ]
        return min(leads, key=lambda entry: entry[1].mean, default=("", Sample()))

    has_rivals = any(model and model.modes for _, model in vaes)  # EL cannot be best among itself alone.
    for name, model in _leads(results, HEADLINE_MODELS):
        rival, lead = lead_over([(name, model)], PAPER_READOUTS, results.shared_labels)
        yield Comparison(f"EL post, linear − {rival or name}", lead if has_rivals else Sample(), above=0)
    text, effect = "with the fewest labels − with the most", Sample()
    if len(counts) > 1:
        few, many = (lead_over(vaes, ["linear"], n)[1] for n in (counts[0], counts[-1]))
        text, effect = f"with {counts[0]:,} labels − with {counts[-1]:,}", few - many
    yield Comparison(f"EL's lead over the best VAE, {text}", effect, above=0)


@_claim(
    "EL loses less than the VAEs when the train share falls.",
    "What each VAE's pre and post lose at the smaller share, less what EL's post loses. Linear readout.",
    lambda results: results.notes(
        chain(*results.at_both_shares.values()), [results.n_labels], stand_ins=True
    ),
    data=("MPI3D",),
    figures=(6,),
)
def _el_loses_less(results: PaperResults, score: str) -> Iterator[Comparison]:
    def loss(family: str, mode: str) -> tuple[str, Sample]:
        small, large = results.at_both_shares.get(family, (None, None))
        return name_of(small, family), results.score(large, score, mode) - results.score(small, score, mode)

    for family, mode in product(VAES, ("pre", "post")):
        name, lost = loss(family, mode)
        text = f"lost from {results.shares[1]} to {results.shares[0]}, {name} {mode} − EL post"
        yield Comparison(text, lost - loss("el", "post")[1], above=0)


@_claim(
    "At similar bandwidth, shorter messages over a larger vocabulary do better.",
    "Three pairs of length × vocabulary, the shorter less the longer. EL's post, linear readout.",
    lambda results: results.sweep_notes(["el"], [results.n_labels]),
    data=("MPI3D",),
    figures=(7,),
)
def _short_messages_win(results: PaperResults, score: str) -> Iterator[Comparison]:
    models = {message_size(model): model for model in results.sweep("el")}
    for short, long in SIMILAR_BANDWIDTHS:
        effect = results.score(models.get(short), score, "post") - results.score(
            models.get(long), score, "post"
        )
        yield Comparison("{} × {} − {} × {}".format(*short, *long), effect, above=0)


@_claim(
    "Greedy sampling in training hurts EL a lot.",
    f"EL-fix less EL-fix-det, which differ in the sampling alone. A lot is over {100 * A_LOT:g} points. The post "
    "mode, linear readout.",
    lambda results: results.notes(map(results.ablations().get, _FIXED), [results.n_labels], stand_ins=True),
    data=("MPI3D",),
    figures=(8,),
)
def _greedy_hurts(results: PaperResults, score: str) -> Iterator[Comparison]:
    sampled, greedy = (results.score(results.ablations().get(family), score, "post") for family in _FIXED)
    yield Comparison("EL-fix − EL-fix-det", sampled - greedy, above=A_LOT)


@_claim(
    "Scores on train items and on test items are close.",
    f"Train less test, for every model, mode and readout of Table 4. Close is within {100 * CLOSE:g} points.",
    _headline_notes(_TABLE_4_MODELS, both_readouts=True),
    data=("dSprites",),
)
def _train_and_test_are_close(results: PaperResults, score: str) -> Iterator[Comparison]:
    for (name, model), mode, readout in product(
        _leads(results, _TABLE_4_MODELS), PAPER_MODES, PAPER_READOUTS
    ):
        on = partial(results.score, model, score, mode, readout, n_labels=results.shared_labels)
        text = f"{name} {mode}, {READOUT_LABELS[readout]}, train − test"
        yield Comparison(text, on(subset="train") - on(subset="test"), above=-CLOSE, below=CLOSE)


@_claim(
    "Trees fit the latent and fail to generalise; linear readouts underfit it.",
    f"For the 0-VAE and EL: on the latent, trees score over {100 * WIDE_GAP:g} points more on labelled "
    "items than on test items, and than a linear readout does on labelled items. On pre and post they lower "
    "accuracy. They raise the R² of the 0-VAE's post, so that pre no longer leads it by a point. They lift EL's "
    "latent, which still trails.",
    _headline_notes(_TABLE_4_MODELS, both_readouts=True),
    data=("dSprites",),
)
def _trees_overfit(results: PaperResults, score: str) -> Iterator[Comparison]:
    (vae_name, vae), (_, el) = leads = _leads(results, _TABLE_4_MODELS)

    def of(model: ModelResults | None, mode: str, readout: str = "gbt", subset: str = "test") -> Sample:
        return results.score(model, score, mode, readout, subset=subset, n_labels=results.shared_labels)

    for name, model in leads:
        fit, linear_fit = (of(model, "latent", readout, "labelled") for readout in ("gbt", "linear"))
        yield Comparison(f"{name} latent, trees, labelled − test", fit - of(model, "latent"), above=WIDE_GAP)
        yield Comparison(f"{name} latent, labelled items, trees − linear", fit - linear_fit, above=WIDE_GAP)
    if score == "accuracy":
        for (name, model), mode in product(leads, ("pre", "post")):
            yield Comparison(
                f"{name} {mode}, linear − trees", of(model, mode, "linear") - of(model, mode), above=0
            )
    else:
        post = of(vae, "post")
        yield Comparison(f"{vae_name} post, trees − linear", post - of(vae, "post", "linear"), above=0)
        yield Comparison(f"{vae_name}, trees, pre − post", of(vae, "pre") - post, below=NO_ADVANTAGE)
    yield Comparison("EL latent, trees − linear", of(el, "latent") - of(el, "latent", "linear"), above=0)
    for mode in ("pre", "post"):
        yield Comparison(f"EL, trees, {mode} − latent", of(el, mode) - of(el, "latent"), above=0)
