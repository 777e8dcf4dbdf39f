"""What a metric tells the evaluation and the report of itself."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from compogen.metrics._result import MetricResult


class Metric(NamedTuple):
    label: str
    function: Callable[..., MetricResult]
    """Takes codes or messages, and factors. Its docstring's first line stands in the report's glossary."""
    scores: Mapping[str, str]
    """The label of each score that it gives, by its name in the results table. The main one comes first."""
    topic: str = "disentanglement"
    """The report's table. Metrics of "messages" take tokens and `end_token`, and all others numbers."""
    row_noun: str = "code"
    """What a row of its matrices stands for."""
    n_items: int = 10_000
    held_out: bool = False
    """Whether it also takes the codes and factors of half as many items again, to test on."""
    slow_when_wide: bool = False
    """Whether it takes `max_codes`."""
    by_factor: bool = True
    """Whether it looks at each factor by itself. If not, it gets the factors' indices, not their numbers."""
    every_mode: bool = False
    """Whether it also suits a model's wide layers. If not, it measures `latent` alone."""
    variants: Sequence[Mapping[str, Any]] = ({},)
    """It is called once with each set of options."""

    @property
    def takes_tokens(self) -> bool:
        return self.topic == "messages"

    @property
    def summary(self) -> str:
        return (self.function.__doc__ or "").partition("\n")[0]
