"""How a run is evaluated."""

from typing import Annotated, Literal, NamedTuple

from pydantic import (
    AfterValidator,
    Field,
)

from compogen.spec.fields import Count, Frozen, Integer


def _sorted_set(values: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(sorted(set(values)))


def _without_repeats(values: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(values))


LabelCounts = Annotated[
    tuple[Annotated[Integer, Field(ge=10, le=20_000)], ...], Field(min_length=1), AfterValidator(_sorted_set)
]
Readout = Literal["linear", "gbt"]
Subset = Literal["labelled", "train", "validation", "test"]
Metric = Literal["mig", "sap", "dci", "irs", "infomec", "topsim", "posdis", "bosdis", "messages"]


class Fit(NamedTuple):
    readout: Readout
    n_labels: int

    @property
    def name(self) -> str:
        return f"{self.readout}-{self.n_labels}"


INSPECTION = "reconstruction"
"""The piece of evaluation that holds an autoencoder's reconstruction loss, and whether it collapsed."""


class Evaluation(Frozen):
    labels: LabelCounts = (100, 500, 1000)
    readouts: Annotated[tuple[Readout, ...], AfterValidator(_without_repeats)] = ("linear", "gbt")
    tree_labels: LabelCounts | None = None
    """The label counts at which `gbt` is fitted, where they differ from `labels`."""
    subsets: Annotated[tuple[Subset, ...], Field(min_length=1), AfterValidator(_without_repeats)] = (
        "labelled",
        "train",
        "validation",
        "test",
    )
    metrics: Annotated[tuple[Metric, ...], AfterValidator(_without_repeats)] = (
        "mig",
        "sap",
        "dci",
        "irs",
        "topsim",
    )
    max_items: Annotated[Integer, Field(ge=2)] | None = None
    metric_samples: Annotated[Integer, Field(ge=10)] | None = None
    max_codes: Count = 256
    """The widest code that DCI, SAP and InfoMEC take on."""
    steps: Annotated[tuple[Count, ...], AfterValidator(_sorted_set)] = ()
    """Earlier steps to evaluate, beside the last."""

    def fits(self) -> list[Fit]:
        """Each readout with each of its label counts."""
        counts = {"linear": self.labels, "gbt": self.tree_labels or self.labels}
        return [Fit(readout, n_labels) for readout in self.readouts for n_labels in counts[readout]]
