"""The values that Schott et al. (ICLR 2022) hold out, which leave about 30% of each grid to train on."""

import numpy as np

from compogen.data.dataset import FactorDataset
from compogen.data.splits.protocol import PaperSplit

_SPRITE_PLACES, _ARM_PLACES = "2|7|11|15|20|24|29", "5|15|24|34"
RULES = {
    "dsprites-full": {
        "interpolation": f"scale=1|4,orientation=2|7|12|17|22|27|32|37,x={_SPRITE_PLACES},y={_SPRITE_PLACES}",
        "extrapolation": "scale>=4,orientation>=32,x>=25,y>=25",
        "composition": "orientation>=4,x>=3,y>=3",
    },
    "3dshapes": {
        "interpolation": "floor_hue=2|7,wall_hue=2|7,object_hue=2|7,scale=2|5,orientation=2|7|12",
        "extrapolation": "floor_hue>=8,wall_hue>=8,object_hue>=8,scale>=6,orientation>=12",
        "composition": "floor_hue>=1,wall_hue>=1,object_hue>=1,orientation>=1",
    },
    "mpi3d-real": {
        "interpolation": f"colour=3,height=1,background=1,x={_ARM_PLACES},y={_ARM_PLACES}",
        "extrapolation": "colour>=5,height>=2,background>=2,x>=36,y>=36",
        "composition": "x>=6,y>=6",
    },
}


class Schott(PaperSplit):
    kind, rules = "schott", RULES
    summary = "one of Schott et al.'s splits, as in schott:interpolation, schott:extrapolation or schott:composition"
    read_argument = staticmethod(str.lower)

    def held_out(self, data: FactorDataset) -> np.ndarray:
        combine = np.logical_and if self.argument == "composition" else np.logical_or
        return combine.reduce(self.marks(data))
