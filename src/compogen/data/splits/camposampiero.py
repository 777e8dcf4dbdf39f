"""The orthotopic split with the thresholds that Camposampiero et al. (NeurIPS 2025) set for each c."""

import numpy as np

from compogen.data.dataset import FactorDataset
from compogen.data.splits.kind import whole_number
from compogen.data.splits.protocol import PaperSplit


def _rules(names: str, *thresholds: tuple[int, ...]) -> dict[int, str]:
    """The thresholds are for c = 0, 1, ... in turn."""
    return {
        c: ",".join(f"{name}>={index}" for name, index in zip(names.split(), row, strict=True))
        for c, row in enumerate(thresholds)
    }


RULES = {
    "dsprites-full": _rules("shape scale x y", (2, 4, 30, 30), (2, 3, 14, 14), (1, 3, 16, 16), (1, 1, 4, 4)),
    "3dshapes": _rules(
        "floor_hue wall_hue object_hue scale shape",
        (9, 9, 9, 7, 3),
        (7, 7, 7, 6, 3),
        (6, 5, 6, 5, 2),
        (4, 4, 4, 3, 1),
        (2, 2, 1, 1, 1),
    ),
    "mpi3d-real": _rules(
        "colour shape height background x y",
        (5, 5, 2, 2, 38, 38),
        (5, 4, 2, 2, 34, 34),
        (4, 3, 2, 2, 27, 27),
        (3, 4, 1, 2, 22, 22),
        (2, 2, 1, 1, 10, 10),
        (1, 1, 1, 1, 1, 1),
    ),
}


class Camposampiero(PaperSplit):
    kind, default, rules = "camposampiero", 1, RULES
    summary = "more than this many factors reach the thresholds that were published for that number"
    read_argument = staticmethod(whole_number)

    def held_out(self, data: FactorDataset) -> np.ndarray:
        return self.marks(data).sum(axis=0) > self.argument
