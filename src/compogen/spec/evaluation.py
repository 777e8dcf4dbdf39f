"""How a run is evaluated."""

from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field

from compogen.spec.fields import Count, Frozen, Integer


def _sorted_set(values: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(sorted(set(values)))


def _without_repeats(values: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(values))


LabelCounts = Annotated[
    tuple[Annotated[Integer, Field(ge=10, le=20_000)], ...], Field(min_length=1), AfterValidator(_sorted_set)
]
Names = Annotated[tuple[str, ...], AfterValidator(_without_repeats)]
"""They are checked against their package's table, by `tasks.check_names`."""
Subset = Literal["labelled", "train", "validation", "test"]
Subsets = Annotated[tuple[Subset, ...], Field(min_length=1), AfterValidator(_without_repeats)]


class Fit(NamedTuple):
    readout: str
    n_labels: int

    @property
    def name(self) -> str:
        return f"{self.readout}-{self.n_labels}"


INSPECTION = "reconstruction"
"""The file of scores that holds an autoencoder's reconstruction loss, and whether it collapsed."""


class Evaluation(Frozen):
    labels: LabelCounts = (100, 500, 1000)
    readouts: Names = ("probe",)
    tree_labels: LabelCounts | None = None
    """The label counts at which `gbt` is fitted, where they differ from `labels`."""
    subsets: Subsets = ("labelled", "train", "validation", "test")
    metrics: Names = ("mig", "sap", "dci", "irs", "topsim")
    max_items: Annotated[Integer, Field(ge=2)] | None = None
    metric_samples: Annotated[Integer, Field(ge=10)] | None = None
    max_codes: Count = 256
    """The widest code that DCI, SAP and InfoMEC take on."""
    steps: Annotated[tuple[Count, ...], AfterValidator(_sorted_set)] = ()
    """Earlier steps to evaluate, beside the last."""

    def fits(self) -> list[Fit]:
        """Each readout with each of its label counts."""
        own = {"gbt": self.tree_labels}
        return [Fit(name, n_labels) for name in self.readouts for n_labels in own.get(name) or self.labels]

    def united(self, other: Self, steps: tuple[int, ...]) -> Self:
        """All that either asks for, at these earlier steps, and on this one's samples of the items."""
        fits = [*self.fits(), *other.fits()]
        trees = {fit.n_labels for fit in fits if fit.readout == "gbt"}
        labels = {fit.n_labels for fit in fits if fit.readout != "gbt"} or trees or self.labels
        both = {key: getattr(self, key) + getattr(other, key) for key in ("readouts", "subsets", "metrics")}
        counts = {"labels": labels, "tree_labels": trees if trees and trees != labels else None}
        widest = max(self.max_codes, other.max_codes)
        return self.model_validate(dict(self) | both | counts | {"max_codes": widest, "steps": steps})
