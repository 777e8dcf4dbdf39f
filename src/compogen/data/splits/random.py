"""The split of Xu et al. (NeurIPS 2022). Its argument is the share of combinations to train on."""

from compogen.data.splits.kind import SplitSpec


class Random(SplitSpec):
    kind, default = "random", 0.1
    summary = "all but a random share of the combinations"
