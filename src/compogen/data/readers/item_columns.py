"""Find the column of a table that holds its items: images, sentences or sounds."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from compogen.data.dataset import FactorDataset
from compogen.data.items import TableItems
from compogen.data.readers.columns import dataset_from_frame
from compogen.data.readers.image_files import EmbeddedImages, image_column
from compogen.data.row_keys import names_rows
from compogen.errors import InputError, option, suggest
from compogen.formats.sound import SOUND_SUFFIXES, Sound, as_sound
from compogen.spec.data import Roles

_TEXT_TITLE = re.compile(r"(text|sentence|caption|prompt|utterance)s?", re.IGNORECASE)


def dataset_from_table(
    name: str, frame: pd.DataFrame, where: str, roles: Roles, folder: Path = Path()
) -> FactorDataset:
    """The names of sound files are relative to `folder`."""
    if (title := image_column(frame, where)) is not None:
        data = dataset_from_frame(name, frame.drop(columns=title), where, roles)
        return replace(data, image_source=EmbeddedImages(frame[title], where))
    unclaimed = [title for title in frame.columns if title.casefold() not in roles.named() and len(frame)]
    sounds = [title for title in unclaimed if _is_sound(frame[title].iloc[0], folder)]
    texts = [title for title in unclaimed if _holds_sentences(title, frame[title])]
    found = sounds or list(filter(_TEXT_TITLE.fullmatch, texts)) or texts
    if len(found) != 1:
        return dataset_from_frame(name, frame, where, roles)
    cells = frame[found[0]]
    data = dataset_from_frame(name, frame.drop(columns=found), where, roles)
    keys = dict(data.row_keys) | (
        {found[0]: cells} if isinstance(cells.iloc[0], str) and names_rows(found[0], cells) else {}
    )
    items = _Sounds(cells, folder, where) if sounds else cells.tolist()
    return replace(data, item_source=TableItems(items), row_keys=keys)


def with_only(frame: pd.DataFrame, factors: Sequence[str]) -> pd.DataFrame:
    """The named columns, and those that may hold the items."""
    for name in factors:
        if name not in frame.columns:
            raise InputError(
                f"{option('factors')} names {name!r}, which is no column; {suggest(name, frame.columns)}"
            )
    others = frame.drop(columns=list(factors))
    sounds = [title for title in others if _is_sound(others[title].iloc[0], Path())]
    texts = [title for title in others if _holds_sentences(title, others[title])]
    image = image_column(others, "the data")
    return frame[[*([image] if image else sounds or texts), *factors]]


def _is_sound(cell: Any, folder: Path) -> bool:
    """Whether it is the name of a sound file that is there, or one of Hugging Face's records of sound."""
    if isinstance(cell, dict):
        return (
            "sampling_rate" in cell
            or _starts_as_sound(cell.get("bytes") or b"")
            or _is_sound(cell.get("path"), folder)
        )
    return isinstance(cell, str) and cell.lower().endswith(SOUND_SUFFIXES) and (folder / cell).is_file()


def _starts_as_sound(content: bytes) -> bool:
    return content[8:12] == b"WAVE" or content.startswith((b"fLaC", b"OggS", b"ID3"))


def _holds_sentences(title: str, cells: pd.Series) -> bool:
    """Whether most cells have several words, and the column is named as text or else could be no factor."""
    if cells.dtype.kind != "O" or not all(isinstance(cell, str) for cell in cells):
        return False
    has_words = cells.head(1000).str.contains(r"\S\s+\S").mean() > 0.5
    return has_words and (_TEXT_TITLE.fullmatch(title) is not None or names_rows(title, cells))


class _Sounds:
    """Reads each clip when it is asked for."""

    def __init__(self, cells: pd.Series, folder: Path, where: str) -> None:
        self._cells, self._folder, self._where = cells, folder, where

    def __len__(self) -> int:
        return len(self._cells)

    def __getitem__(self, item: int) -> Sound:
        cell = self._cells.iloc[item]
        place = f"{self._where}, row {self._cells.index[item]}, column {self._cells.name!r},"
        return as_sound(self._folder / cell if isinstance(cell, str) else cell, place)
