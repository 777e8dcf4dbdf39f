"""Which track a result is ranked in. It follows from the result's settings, and not from its word."""

from compogen.methods import METHODS
from compogen.sources.controls import PLAIN_CONTROLS
from compogen.spec.model import UNTRAINED
from compogen.study.entries import Track
from compogen.suites.command import read_command
from compogen.suites.result import Result, Settings

TRACKS: dict[Track, str] = {
    "trained": "they learned from each task's train items, with no labels",
    "supervised": "they learned from each task's train items, with all their factors",
    "unlimited": "they learned for longer than the budget allows",
    "frozen": "they were made elsewhere, and may have seen anything",
    "control": "they learned nothing, and some are given the true factors",
}
_LENGTH = ("train.steps", "train.batch")


def images_seen(settings: Settings) -> int | None:
    """In training, for one task and seed."""
    steps, batch = map(settings.get, _LENGTH)
    if steps is None and batch is None:
        return None
    if not (isinstance(steps, int) and isinstance(batch, int) and 0 <= steps < 2**40 and 0 < batch < 2**40):
        raise ValueError(f"its settings need whole numbers for {' and '.join(_LENGTH)}")
    return steps * batch


def track_of(settings: Settings, budget: int | None) -> Track:
    if (n_images := images_seen(settings)) is None:
        return (
            "frozen" if "models.digest" in settings and "train.initialisation" not in settings else "control"
        )
    if budget is not None and n_images > budget:
        return "unlimited"
    return "supervised" if settings.get("models.supervised") else "trained"


def checked_track(result: Result, budget: int | None) -> Track:
    """Raises ValueError unless the result's track, count of images, settings and command agree."""
    settings, kind = result.settings, track_of(result.settings, None)
    if result.images_seen not in (None, n_images := images_seen(settings)):
        raise ValueError(
            f"it states {result.images_seen:,} images seen, and its settings give {n_images or 0:,}"
        )
    # The budget may have changed since, so being over it is decided here alone.
    if result.track != kind and (result.track != "unlimited" or n_images is None):
        raise ValueError(f"it states the {result.track} track, and its settings are of the {kind} track")
    if command := read_command(result.command):
        if (named := _track_of_source(command.source or "")) not in (None, kind):
            raise ValueError(f"its command is of the {named} track, and its settings are of the {kind} track")
        for key in command.overrides.keys() & _LENGTH if n_images is not None else ():
            tried = command.overrides[key]
            if settings[key] not in (tried if isinstance(tried, list | tuple) else [tried]):
                raise ValueError(
                    f"its command sets {key} to {tried!r}, and its settings have {settings[key]}"
                )
    return track_of(settings, budget)


def _track_of_source(source: str) -> Track | None:
    if source in METHODS:
        return "supervised" if METHODS[source].supervised else "trained"
    if source.startswith(("hf:", "timm:")):
        return "frozen"
    return "control" if source in PLAIN_CONTROLS or source.removesuffix(UNTRAINED) in METHODS else None
