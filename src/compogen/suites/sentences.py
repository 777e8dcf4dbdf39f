"""The leaderboard in words: how to read it, what it finds, and what may be said of one model."""

from compogen.report.labels import counted, listing, one_line
from compogen.report.stats import Sample
from compogen.report.table import ABSENT
from compogen.suites.command import read_command
from compogen.suites.standings import Ranking, Standing
from compogen.suites.suite import MEAN, Suite

RANKS = (
    "± is half the 95% interval over the seeds. Each track is ranked apart, by t tests that are paired by seed and "
    "corrected for their number. A rank such as 2–4 is the range of places that these tests leave open. FLOPs are "
    "those of encoding one item."
)
MOST_RIVALS = 15
_KINDS = {
    "trained": "model trained without labels",
    "supervised": "supervised model",
    "unlimited": "model trained beyond the budget",
    "frozen": "frozen model",
}


def meaning(suite: Suite) -> str:
    if suite.meaning or not suite.has_targets:
        return suite.meaning or "Scores run from 0 at chance to 1."
    return (
        "A score is the share of held-out items with both targets right. Seen is the same share when the readout has "
        "labels from every pair of classes."
    )


def superseded(suite: Suite) -> str:
    return suite.superseded and f"{suite.name} is superseded: {suite.superseded}"


def legend(suite: Suite) -> str:
    return f"{meaning(suite)} {RANKS} {superseded(suite)}".strip()


def short_number(count: float | None) -> str:
    """
    >>> [short_number(count) for count in (None, 950, 999_600, 22_056_576, 1.23e10)]
    ['–', '950', '1 M', '22.1 M', '12.3 G']
    """
    if count is None:
        return ABSENT
    count = float(f"{count:.3g}")
    sizes = {" T": 1e12, " G": 1e9, " M": 1e6, " k": 1e3}
    return next((f"{count / size:g}{unit}" for unit, size in sizes.items() if count >= size), f"{count:g}")


def half_interval(sample: Sample) -> float:
    low, high = sample.interval() or (0, 0)
    return (high - low) / 2


def sentence(suite: Suite, one: Standing, task: str = MEAN) -> str | None:
    """What a paper can say of this model, on the whole suite or on one task. Some seeds alone give no sentence."""
    if (sample := one.scores.get(task)) is None or sample.n < len(suite.seeds):
        return None
    spread = f" ± {half_interval(sample):.3f} (95% interval)" if sample.n > 1 else ""
    where, what = suite.name, f"the mean of {counted(len(suite.tasks), 'task')}"
    if task != MEAN:
        where, what = f"the task {task} of {suite.name}", "the mean"
    ending = "." if suite.meaning or suite.has_targets else ", where 0 is chance and 1 is perfect."
    if task in one.seen:
        ending += f" With labels from every combination it scores {one.seen[task].mean:.3f}."
    return one_line(
        f"On {where} (compogen {one.result.versions.get('compogen', '')}), {one.result.model} scores "
        f"{sample.mean:.3f}{spread} in the {one.track} track: {what} over {counted(sample.n, 'seed')}{ending}"
    )


def finding(ranking: Ranking) -> list[str]:
    """The highest score; and then who may equal it, the best of the other tracks, and the hardest task."""
    suite, task = ranking.suite, ranking.task
    models = [one for one in ranking.whole if one.track != "control"]
    if not models:
        return [f"No model has a whole result on {suite.name if task == MEAN else task} yet."]
    best = models[0]
    lead = f"{best.name}, a {_KINDS[best.track]}, leads{f' on {task}' * (task != MEAN)}"
    lead += f" with {best.scores[task].mean:.2f}"
    if task in best.seen:
        lead += f" on held-out combinations, against {best.seen[task].mean:.2f} with labels from all of them"
    said = [f"{lead}."]
    own, other = (ranking.rivals(best, in_track=in_track) for in_track in (True, False))
    if level := [one for rivals in (own, other) for one in rivals["cannot be told from"] if one in models]:
        said.append(f"It cannot be told apart from {listing((one.name for one in level), most=3)}.")
    if close := own["probably ahead of"]:
        said.append(
            f"Its lead over {listing((one.name for one in close), most=3)} is probable, but not certain."
        )
    for track in dict.fromkeys(one.track for one in models if one.track != best.track):
        said.append(f"The best {_KINDS[track]} has {ranking.of_track(track)[0].scores[task].mean:.2f}.")
    if task == MEAN and len(suite.tasks) > 1:
        highest = {each.name: max(one.scores[each.name].mean for one in models) for each in suite.tasks}
        hardest = min(highest, key=highest.__getitem__)
        said.append(f"The hardest task is {hardest}, where the best model has {highest[hardest]:.2f}.")
    return said


def verdicts(ranking: Ranking, one: Standing, *, in_track: bool) -> dict[str, str]:
    """Whom it is behind, level with and ahead of, each with their score."""
    return {
        verdict: ", ".join(
            f"{rival.name} ({rival.scores[ranking.task].mean:.2f})" for rival in rivals[:MOST_RIVALS]
        )
        + f" and {len(rivals) - MOST_RIVALS:,} more" * (len(rivals) > MOST_RIVALS)
        for verdict, rivals in ranking.rivals(one, in_track=in_track).items()
        if rivals
    }


def description(one: Standing) -> str:
    """A model from a hub is described by what its result records, unless the result says more."""
    result, command = one.result, read_command(one.result.command)
    hub, _, name = ((command and command.source) or "").partition(":")
    if one.track == "control":
        return result.about + " Here it keeps its first, random weights." * (
            "train.initialisation" in result.settings
        )
    if result.about:
        return result.about
    if hub not in ("hf", "timm"):
        return f"A {_KINDS[one.track]}, which its result does not describe."
    text = (
        f"The pretrained {name.partition('@')[0]} from {'timm' if hub == 'timm' else 'the Hugging Face hub'}"
    )
    if revision := result.settings.get("models.revision"):
        text += f", at commit {str(revision)[:8]}"
    if size := result.settings.get("models.input_size"):
        text += f", on images of {size} pixels"
    return f"{text}. It is frozen, and the data that it learned from may hold any combination."
