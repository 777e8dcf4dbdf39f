"""Splits: one file for each kind, listed in `parsing.KINDS`."""
