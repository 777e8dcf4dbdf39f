"""Which data and split a run has."""

from compogen.spec.fields import Frozen


class Data(Frozen):
    name: str
    """What the `dataset` column shows."""
    fingerprint: str
    split: str
    """What the `split` column shows: a canonical spec, or a split file's name."""
    split_digest: str | None = None
    """The digest of a split file's content."""
    source: str | None = None
    """What `load_dataset` takes to open the data again: a built-in name or a path."""
    factors: str | None = None
    """The path of the table of factors, where the data has a separate one."""
    categorical: tuple[str, ...] | None = None
    """The factors that the user asked to have classified."""
