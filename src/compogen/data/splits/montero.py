"""The conditions of Montero et al. (ICLR 2021, NeurIPS 2022), under the names in their code."""

import numpy as np

from compogen.data.dataset import FactorDataset
from compogen.data.splits.protocol import PaperSplit

RULES = {
    "dsprites-full": {
        "leave1out": "shape=ellipse,scale>=2,orientation=14..25,x>=21,y>=21",
        "sqr2tx": "shape=square,x>=16",
        "ell2tx": "shape=ellipse,x>=16",
        "sqr2scl": "shape=square,scale>=3",
        "blank_side": "x>=16",
    },
    "3dshapes": {
        "leave1out": "floor_hue>=8,wall_hue>=8,object_hue>=8,scale>=5,shape=1,orientation>=12",
        "shape2ohue_element": "shape=3,object_hue=2",
        "shape2ohue": "shape=3,object_hue>=5",
        "shape2fhue": "shape=3,floor_hue>=5",
        "shape2orient": "shape=3,orientation>=7",
        "fhue2whue": "floor_hue>=8,wall_hue<=5",
        "missing_fh": "floor_hue>=5",
    },
    "mpi3d-real": {
        "leave1out": "colour=5,shape=2,size=1,height=1,background=1,x>=36,y>=36",
        "cyl2hx": "shape=cylinder,x<20",
        "cyl2vx": "shape=cylinder,y<20",
        "redoc2hx": "colour=red,x<20",
        "bkg2cyl": "shape>=4,background=2",
        "horz_gt20": "x>20",
        "objc_gt3": "colour>=4",
    },
}
NAMES_OF_2021 = {
    "shape2tx": "sqr2tx",
    "fhue_gt50": "missing_fh",
    "cyl2horz": "cyl2hx",
    "objc2horz": "redoc2hx",
}


class Montero(PaperSplit):
    kind, rules = "montero", RULES
    summary = "one of Montero et al.'s conditions, as in montero:sqr2tx"

    @staticmethod
    def read_argument(text: str) -> str:
        return NAMES_OF_2021.get(text.lower(), text.lower())

    def held_out(self, data: FactorDataset) -> np.ndarray:
        return np.logical_and.reduce(self.marks(data))

    def used(self, data: FactorDataset) -> np.ndarray:
        return data.plain.column("x").indices != 20 if self.argument == "horz_gt20" else super().used(data)
