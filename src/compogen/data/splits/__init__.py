"""Splits: one file for each kind, listed in `parsing.KINDS`."""

from compogen.data.splits.drawing import canonical_split, check_labelled, make_split
from compogen.data.splits.parsing import KINDS

__all__ = ["KINDS", "canonical_split", "check_labelled", "make_split"]
