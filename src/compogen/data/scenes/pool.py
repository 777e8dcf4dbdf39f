"""A task's pool of scenes, as a data set."""

import hashlib
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import permutations, product

import numpy as np
import pandas as pd

from compogen.data.dataset import FactorDataset
from compogen.data.declaration import Outline
from compogen.data.factor import Column, Factor
from compogen.data.objects import Objects, ObjectTable
from compogen.data.pixels import Images
from compogen.data.roles import with_roles
from compogen.data.scenes.scene import Scene, render
from compogen.data.scenes.tasks import SCENE_TASKS, Draws
from compogen.spec.data import Roles

SIDE = 64
ITEMS_PER_CELL = 512
POOLS = {"scenes": 0, "practice": 100, "captions": 0}
"""The start of a data set's name, and its seed. The tasks were designed on `practice`, which no leaderboard uses."""


class Pool(Images):
    """A task's scenes, drawn on demand. The items go through the cells in turn."""

    shape = (SIDE, SIDE, 3)
    is_drawn_at_any_size = True

    def __init__(self, name: str, seed: int) -> None:
        self.name, self.task, self.seed = name, SCENE_TASKS[name], seed
        rows, columns = (range(len(values)) for values in self.task.targets.values())
        self.cells = list(permutations(rows, 2) if self.task.twins else product(rows, columns))
        self.n_items = ITEMS_PER_CELL * len(self.cells)

    def scene(self, item: int) -> Scene:
        rank, cell = divmod(int(item), len(self.cells))
        row, column = self.cells[cell]
        shared_with_twin = sorted([row, column]) if self.task.twins else [row, column]
        first, second = self.task.targets.values()
        return self.task.compose(
            Draws(self.name, self.seed, *shared_with_twin, rank), first[row], second[column]
        )

    def read(self, items: np.ndarray) -> np.ndarray:
        return np.array([kept_image(self, int(item)) for item in items], np.uint8).reshape(-1, *self.shape)

    def read_resized(self, items: np.ndarray, size: int) -> np.ndarray:
        """Draw the same scenes at another size."""
        images = np.empty((len(items), size, size, 3), np.uint8)
        for row, item in enumerate(items):
            images[row] = render(self.scene(item), size)[0]
        return images

    def masks(self, items: np.ndarray) -> np.ndarray:
        return np.array([render(self.scene(item), SIDE)[1] for item in items], np.uint8).reshape(
            -1, SIDE, SIDE
        )

    def captions(self, items: np.ndarray) -> list[str]:
        return [self.scene(item).caption for item in items]

    @cached_property
    def objects(self) -> Objects:
        return Objects(self._object_table, self.masks, self.task.roles, self.task.answers)

    def _object_table(self) -> ObjectTable:
        items, columns, described = [], [], []
        for item in range(self.n_items):
            scene = self.scene(item)
            items += [item] * len(scene.solids)
            for attributes, solid in zip(scene.attributes, scene.solids, strict=True):
                described.append(
                    {**attributes, "x": round(solid.centre[0], 2), "y": round(solid.centre[1], 2)}
                )
        for name, cells in pd.DataFrame(described).items():
            indices, values = cells.factorize(sort=True)
            numbers = tuple(values) if name in ("x", "y") else None
            columns.append(
                Column(Factor(str(name), tuple(map(str, values)), numbers is None, numbers), indices)
            )
        return ObjectTable(np.array(items), tuple(columns))

    @cached_property
    def hashes(self) -> np.ndarray:
        return np.arange(self.n_items, dtype="<u8")

    @cached_property
    def digest(self) -> str:
        """It takes in an image of every cell, so that a change to the renderer or to a font changes the fingerprint."""
        images = self.read(np.arange(len(self.cells)))
        return hashlib.sha256(f"{self.n_items} {self.shape}".encode() + images.tobytes()).hexdigest()


_pool = cache(Pool)


@lru_cache(maxsize=40_000)
def kept_image(pool: Pool, item: int) -> np.ndarray:
    """One task's scenes are kept, in 500 MB at most, since each run and each seed reads much the same ones."""
    return render(pool.scene(item), SIDE)[0]


@dataclass(frozen=True, kw_only=True)
class SceneOutline(Outline):
    """Its factors are the task's two targets. Twins share a value of the nuisance column `scene`."""

    task: str
    seed: int
    asks_matching: bool

    @property
    def n_items(self) -> int:
        return _pool(self.task, self.seed).n_items

    @property
    def is_published(self) -> bool:
        return False

    def open(self, name: str) -> FactorDataset:
        pool = _pool(self.task, self.seed)
        factors, indices = self.factors, np.tile(pool.cells, (ITEMS_PER_CELL, 1))
        if pool.task.twins:
            factors += (Factor.ordered("scene", ITEMS_PER_CELL),)
            indices = np.column_stack([indices, np.arange(pool.n_items) // len(pool.cells)])
        data = FactorDataset(
            name,
            indices,
            factors,
            pool,
            object_source=pool.objects,
            caption_source=pool.captions,
            asks_matching=self.asks_matching,
        )
        return with_roles(data, Roles.of(nuisance=data.factor_names[2:]))


OUTLINES = {
    f"{pool}-{name}": SceneOutline(
        factors=tuple(Factor(target, values, categorical=True) for target, values in task.targets.items()),
        image_shape=Pool.shape,
        licence="MIT",
        credit="Drawn by compogen" + ", in the DejaVu and STIX fonts" * ("typeface" in task.targets),
        task=name,
        seed=seed,
        asks_matching=pool == "captions",
    )
    for pool, seed in POOLS.items()
    for name, task in SCENE_TASKS.items()
    if task.twins or pool != "captions"
}
