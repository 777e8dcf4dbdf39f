"""The answer to a report's question, in a few sentences that are made from its numbers."""

import statistics
from typing import NamedTuple

from compogen.readouts import SCORE_LABELS
from compogen.report.caveats import mode_notes
from compogen.report.failures import diagnosed
from compogen.report.labels import READOUT_LABELS, listing
from compogen.report.results import ModelResults, SplitResults
from compogen.report.stats import Sample
from compogen.report.table import COLLAPSED, NOTED, flags, interval_text, number
from compogen.representation import IMAGE

_GIVEN_THE_FACTORS = ("oracle", "oracle-squared", "ceiling")
"""These controls check the readout. They are no rivals."""
_ROUNDING = 1e-9


class Contender(NamedTuple):
    """A model in one mode, which was not chosen on test items."""

    model: ModelResults
    mode: str
    scores: dict[str, Sample]

    @property
    def name(self) -> str:
        has_choice = len(self.model.modes) > 1 and "group_score" not in self.scores
        return self.model.in_mode(self.mode) if has_choice else self.model.label

    @property
    def mean(self) -> float:
        return statistics.fmean(sample.mean for sample in self.scores.values())


class Answer(NamedTuple):
    best: Contender
    rival: Contender | None
    readout: str
    sentences: list[str]
    brief: str


def answer(results: SplitResults) -> Answer | None:
    """Which model is best with the headline's first readout, by how much, how surely, and where it fails."""
    readout = next(iter(results.labels), "")
    ranked = sorted(_contenders(results, readout), key=lambda one: -one.mean)
    rivals = [one for one in ranked if one.model.name not in _GIVEN_THE_FACTORS or not one.model.is_control]
    models = (
        [one for one in ranked if not one.model.is_control] if results.without_controls else rivals or ranked
    )
    if not models:
        return None
    best = models[0]
    rival = next((one for one in rivals if one is not best), None)

    whose = (
        f"Of {len(models):,} {'controls' if best.model.is_control else 'models'}, {best.name} scores highest, with"
        if len(models) > 1
        else f"{best.name} has"
    )
    scores = _in_words(best.scores)
    claim = f"{whose} {scores} on {results.subset} items"
    terms = f"{READOUT_LABELS[readout]} readout, {results.labels[readout]:,} labels"
    if best.name != best.model.label and (subset := results.choosing_subset([best.model])):
        terms += f", mode chosen on {subset} items"
    margin, brief_margin = (_margin(best, rival, intervals=full) if rival else "" for full in (True, False))
    if results.subset in ("labelled", "train"):
        failure = brief_failure = "No held-out item was scored, so this says nothing of unseen combinations."
    else:
        failure, brief_failure = _failure(results, best, readout), ""
    sentences = [claim + f" ({terms})" * ("group_score" not in best.scores) + ".", margin, failure]
    brief = " ".join(filter(None, [f"{claim}.", brief_margin, brief_failure]))
    sentences += mode_notes(results, [best.model])
    if marks := [mark for mark in (COLLAPSED, NOTED) if mark in "".join(sentences)]:
        sentences.append(f"See the headline table's notes for {listing(marks)}.")
    return Answer(best, rival, readout, list(filter(None, sentences)), brief)


def _contenders(results: SplitResults, readout: str) -> list[Contender]:
    """All are ranked by the same scores, so one that lacks any of them is left out."""
    scored = [model for model in results.models if model.modes]
    deciding = [model for model in scored if not model.is_control] or scored
    is_matching = any("group_score" in model.metrics for model in deciding)
    names = ["group_score"] if is_matching else results.ranking_scores
    modes = {model: IMAGE if is_matching else results.chosen_mode(model) for model in scored}
    samples = {
        model: {name: results.sample(model, name, mode, readout) for name in names}
        for model, mode in modes.items()
    }
    defined = [name for name in names if any(samples[model][name].n for model in deciding)]
    return [
        Contender(model, modes[model], {name: own[name] for name in defined})
        for model, own in samples.items()
        if defined and all(own[name].n for name in defined)
    ]


def _per_cent(sample: Sample) -> str:
    return f"{number(100 * sample.mean)}%{flags(sample)}"


def _in_words(scores: dict[str, Sample]) -> str:
    return listing(
        f"a score of {_per_cent(sample)}" if name == "score" else f"{_per_cent(sample)} {SCORE_LABELS[name]}"
        for name, sample in scores.items()
        if sample.n
    )


def _margin(best: Contender, rival: Contender, *, intervals: bool) -> str:
    is_next = rival.model.is_control == best.model.is_control
    whom = f"{'the next best' if is_next else 'the strongest control'}, {rival.name}"
    leads = {name: sample - rival.scores[name] for name, sample in best.scores.items()}
    if not (seeds := min(lead.n for lead in leads.values())):
        return f"It cannot be paired with {whom}, which was scored at other seeds or on other items."
    if all(abs(lead.mean) < _ROUNDING for lead in leads.values()):
        return f"It is level with {whom}."
    verbs: dict[str, list[str]] = {}
    for name, lead in leads.items():
        trails = lead.mean < -_ROUNDING
        margin = rival.scores[name] - best.scores[name] if trails else lead
        words = _points(margin, name if len(leads) > 1 else None, interval=intervals and seeds > 1)
        verbs.setdefault("trails" if trails else "leads", []).append(words)
    how = ", and ".join(
        f"{verb} {target} by {listing(parts)}"
        for (verb, parts), target in zip(verbs.items(), (f"{whom},", "it"), strict=False)
    )
    clear = [SCORE_LABELS[name] for name, lead in leads.items() if _excludes_zero(lead)]
    which = f"only the difference in {clear[0]} is" if 0 < len(clear) < len(leads) else "that is"
    surety = f"{which} {'beyond' if clear else 'within'} the spread of {seeds} seeds"
    return f"It {how}; {surety if seeds > 1 else 'one seed cannot show whether that is luck'}."


def _points(margin: Sample, score: str | None, *, interval: bool) -> str:
    of_score = f" of {SCORE_LABELS[score]}" if score else ""
    spread = f" (95% interval {interval_text(margin)})" if interval else ""
    return f"{number(100 * margin.mean)}{flags(margin)} points{of_score}{spread}"


def _excludes_zero(lead: Sample) -> bool:
    low, high = lead.interval() or (0, 0)
    return low > _ROUNDING or high < -_ROUNDING


def _failure(results: SplitResults, best: Contender, readout: str) -> str:
    def of(score: str, **where: str) -> Sample:
        return results.sample(best.model, score, best.mode, readout, **where)

    if "group_score" in best.scores:
        return f"It has {_in_words({score: of(score) for score in ('text_score', 'image_score')})}."
    parts = []
    if "score" in best.scores and (gap := of("gap")).n:
        seen_score, points = _per_cent(of("seen")), number(100 * gap.mean)
        parts.append(f"with labels from every pair of classes it gets {seen_score}, a gap of {points} points")
    one, fit = diagnosed(results, best.model, best.mode), (readout, results.labels[readout])
    seen = (
        {name: one.seen_and_unseen(name)[0] for name in best.scores} if one and one.first.fit == fit else {}
    )
    if words := _in_words(seen):
        parts.append(f"on combinations that train has, it gets {words}")
    factors = [
        (factor, score, sample)
        for score in results.factor_scores
        for factor in results.factors[score]
        if (sample := of(score, factor=factor)).n
    ]
    if len(factors) > 1:
        factor, score, sample = min(factors, key=lambda entry: entry[2].mean)
        weakest = f"its weakest factor is {factor}, with {_in_words({score: sample})}"
        parts.append(weakest if sample.mean < 0.99 else "no factor is below 99%")
    text = "; ".join(parts)
    return text and f"{text[0].upper()}{text[1:]}."
