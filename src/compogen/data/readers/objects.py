"""Read a table with a row for each object, CLEVR's scenes, and masks."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from compogen.data.dataset import FactorDataset
from compogen.data.file_names import match_names
from compogen.data.objects import COUNT, Objects, ObjectTable
from compogen.data.readers.columns import dataset_from_frame
from compogen.errors import InputError
from compogen.formats.tables.typed import read_json
from compogen.spec.data import Roles

MAX_OBJECTS = 255
ITEM = "item"


def numbered_items(
    frame: pd.DataFrame, n_items: int | None, files: list[str] | None, where: str
) -> pd.DataFrame:
    """The frame with a checked column `item`, which a column `file` may stand in for."""
    if ITEM not in frame and "file" in frame and files:
        codes, names = frame["file"].factorize(use_na_sentinel=False)
        rows = frame.index[np.unique(codes, return_index=True)[1]]
        items = match_names(pd.Series(names, rows, name="file"), files, where, "the folder")
        return frame.drop(columns="file").assign(**{ITEM: items[codes]})
    if ITEM not in frame:
        raise InputError(
            f"{where} needs a column `item` with the row of each object's image, counted from 0; it has "
            f"{', '.join(frame.columns[:10])}"
        )
    items = pd.to_numeric(frame[ITEM], errors="coerce")
    for row, cell in frame[ITEM][~((items >= 0) & (items < (n_items or 2**24)) & (items % 1 == 0))].items():
        span = f"the items are numbered 0 to {n_items - 1:,}" if n_items else "items are numbered from 0"
        raise InputError(
            f"{where}, row {row}: there is no item {cell!r}, since {span}; correct it or remove the row"
        )
    return frame.assign(**{ITEM: items.astype(np.int64)})


def counts_of(frame: pd.DataFrame, n_items: int | None) -> pd.DataFrame:
    """A table of factors for items that have only objects."""
    return pd.DataFrame({COUNT: np.bincount(frame[ITEM], minlength=n_items or 0)})


def with_objects(
    data: FactorDataset, frame: pd.DataFrame, masks: np.ndarray | None, where: str, roles: Roles
) -> FactorDataset:
    """The frame's column `item` has each object's item. An item's objects keep their order."""
    frame = frame.sort_values(ITEM, kind="stable")
    attributes = dataset_from_frame(
        where, frame.drop(columns=ITEM), where, roles.among(frame.columns.drop(ITEM))
    )
    table = ObjectTable(frame[ITEM].to_numpy(np.int64), tuple(attributes.columns.values()))
    counts = np.bincount(table.items, minlength=len(data))
    if counts.max() > MAX_OBJECTS:
        raise InputError(
            f"{where}: item {counts.argmax()} has {counts.max():,} objects; the limit is {MAX_OBJECTS}"
        )
    for name in attributes.columns.keys() & data.columns.keys():
        raise InputError(f"{name!r} is a column of both the factors and {where}: rename one")
    digest = hashlib.sha256(json.dumps([[one.name, one.levels] for one in attributes.factor_info]).encode())
    digest.update(np.array([table.items, *attributes.factors.T], "<i8").data)
    read_masks = None
    if masks is not None:
        labels = _as_labels(masks, data, counts)
        digest.update(labels.data)
        read_masks = labels.__getitem__
    return replace(data, object_source=Objects(lambda: table, read_masks, digest=digest.hexdigest()))


def _as_labels(masks: np.ndarray, data: FactorDataset, counts: np.ndarray) -> np.ndarray:
    """Masks as N×H×W labels. They may also come as N×K×H×W, with one plane for each object."""
    size = data.image_shape[:2] if data.has_images else masks.shape[-2:]
    if masks.ndim not in (3, 4) or (len(masks), *masks.shape[-2:]) != (len(data), *size):
        raise InputError(
            f"the masks are {'×'.join(map(str, masks.shape))}, and should be {len(data)}×{'×'.join(map(str, size))} "
            "like the images: 0 on the background, and n + 1 where an item's object n is seen"
        )
    if masks.ndim == 4:
        masks = np.stack([np.where(planes.max(axis=0) > 0, planes.argmax(axis=0) + 1, 0) for planes in masks])
    for item, mask in enumerate(masks):
        if not np.isin(mask, np.arange(counts[item] + 1)).all():
            raise InputError(
                f"the mask of item {item} runs from {mask.min()} to {mask.max()}, but the item has {counts[item]} "
                "objects: use 0 for the background, and n + 1 for its object n"
            )
    return np.ascontiguousarray(masks, np.uint8)


def read_scenes(paths: list[Path]) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    """The scenes in CLEVR's JSON files, as a row for each scene and a row for each object. None for other JSON."""
    scenes: list[Any] = []
    for content in map(read_json, paths):
        scenes += content.get("scenes", []) if isinstance(content, dict) else []
    if not scenes or not all(
        isinstance(scene, dict) and isinstance(scene.get("objects"), list) for scene in scenes
    ):
        return None
    objects = pd.DataFrame(
        [{**_attributes(one), ITEM: item} for item, s in enumerate(scenes) for one in s["objects"]]
    )
    if objects.empty:
        raise InputError(f"the scenes in {paths[0]} have no objects")
    table = counts_of(objects, len(scenes))
    for key, title in {"image_filename": "file", "split": "split"}.items():
        if all(key in scene for scene in scenes):
            table[title] = [scene[key] for scene in scenes]
    return table, objects


def _attributes(described: Any) -> dict[str, Any]:
    """An object's attributes, and its place in the picture. Its rotation is left out: a sphere's cannot be seen."""
    if not isinstance(described, dict):
        raise InputError(f"each object of a scene should be a record of its attributes, not {described!r}")
    coordinates = described.get("pixel_coords") or described.get("3d_coords") or []
    try:
        place = dict(zip("xy", np.array(coordinates, float).tolist(), strict=False))
    except (TypeError, ValueError):
        raise InputError(
            f"an object's coordinates should be a list of numbers, not {coordinates!r}"
        ) from None
    plain = {key.lower(): value for key, value in described.items() if not isinstance(value, list | dict)}
    return {key: value for key, value in plain.items() if key != "rotation"} | place
