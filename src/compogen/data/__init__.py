"""Data sets whose factors are known, their files, and their splits."""

from compogen.data.arrays import dataset_from_arrays
from compogen.data.catalogue import BUILT_IN_NAMES, outline
from compogen.data.dataset import Factor, FactorDataset
from compogen.data.load import load_dataset
from compogen.data.splits import canonical_split, check_labelled, make_split
from compogen.data.stored import describe_data, open_data, reopen_data
from compogen.data.summary import describe_split
from compogen.split import Split

__all__ = [
    "BUILT_IN_NAMES",
    "Factor",
    "FactorDataset",
    "Split",
    "canonical_split",
    "check_labelled",
    "dataset_from_arrays",
    "describe_data",
    "describe_split",
    "load_dataset",
    "make_split",
    "open_data",
    "outline",
    "reopen_data",
]
