"""Data sets whose factors are known, their files, and their splits."""

# ruff: noqa: F401
from compogen.data.catalogue import BUILT_IN_NAMES, outline
from compogen.data.dataset import Factor, FactorDataset
from compogen.data.distance import distance
from compogen.data.load import dataset_from_arrays, load_dataset
from compogen.data.roles import with_roles
from compogen.data.splits.drawing import canonical_split, check_labelled, make_split, rotation_of, spec_of
from compogen.data.stored import describe_data, open_data, reopen_data
from compogen.data.summary import describe_split
from compogen.split import Split
