"""What the evaluation and the report need to know about a metric."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from compogen.metrics._result import MetricResult
from compogen.representation import Messages, Output, Vectors


class Metric(NamedTuple):
    label: str
    function: Callable[..., MetricResult]
    """Takes codes or messages, and factors. Its docstring's first line stands in the report's glossary."""
    scores: Mapping[str, str]
    """The label of each score that it gives, by its name in the results table. The main one comes first."""
    takes: type[Output] = Vectors
    """The type of output that it measures. A metric of `Messages` also takes `end_token`."""
    topic: str = "disentanglement"
    """The report's table that shows it."""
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
        return self.takes is Messages

    @property
    def summary(self) -> str:
        return (self.function.__doc__ or "").partition("\n")[0]
