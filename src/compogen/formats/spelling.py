"""How tables spell column names, numbers (with a decimal point or comma) and vectors."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from compogen.errors import InputError

PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
DECIMAL_COMMA = re.compile(r"[-+]?(\d*|[1-9]\d{0,2}([. ]\d{3})+),\d+([eE][-+]?\d+)?", re.ASCII)
GROUPED_BY_COMMAS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", re.ASCII)
GROUPED_BY_POINTS = re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+", re.ASCII)
TYPOGRAPHY = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " "})
VECTOR_WRAPPING = re.compile(r",\s*(dtype|device|grad_fn|requires_grad)=.*|(np\.\w+|array|tensor)\(|[][{}()]")
"""What Python, NumPy, PyTorch and databases print around the numbers of a vector."""
VECTOR_NUMBERS = re.compile(r"([-+.,;|\s\deE]++|nan|inf)*+")
UNNAMED = re.compile(r"|unnamed: \d+(\.\d+)?|__index_level_\d+__")
IDENTIFIER = re.compile(r"(.*[ _])?(id|idx|index|indices)|item|row|level_0|#|unnamed: \d+")
INDEX = "(index)"
"""The start of the name that a column gets if it is the table's index, such as pandas and R write."""
FILE_ROWS = "(row of the file)"
"""The name of an index that only says where in its file each row is."""


def tidy_names(names: Iterable[object]) -> list[str]:
    """Put names in lower case, with single spaces. Names that differ only in case keep it.

    >>> tidy_names([" Floor  Hue", "x", "X", "Unnamed: 0"])
    ['floor hue', 'x', 'X', '']
    """
    spaced = [" ".join(str(name).split()) for name in names]
    spellings = Counter(name.lower() for name in set(spaced))
    lowered = [name.lower() if spellings[name.lower()] == 1 else name for name in spaced]
    return ["" if UNNAMED.fullmatch(name) else name for name in lowered]


def distinct_names(names: Iterable[object], where: str) -> list[str]:
    """Tidy the names, name the unnamed columns, and refuse a name that occurs twice."""
    titles = [title or f"unnamed: {position}" for position, title in enumerate(tidy_names(names))]
    for title, count in Counter(titles).items():
        if count > 1:
            raise InputError(f"{where}: {count} columns are named {title!r}; give each its own name")
    return titles


def looks_numeric(cell: str) -> bool:
    cell = cell.translate(TYPOGRAPHY)
    return any(pattern.fullmatch(cell) for pattern in (PLAIN, DECIMAL_COMMA, GROUPED_BY_COMMAS))


def decimal_mark(path: Path, cells: Iterable[str], delimiter: str) -> str:
    """Find the file's decimal mark, from the cells that can be read in only one way."""
    doubtful, has_points = None, False
    for cell in cells:
        if "," not in cell:
            has_points = has_points or ("." in cell and PLAIN.fullmatch(cell) is not None)
        elif DECIMAL_COMMA.fullmatch(cell.translate(TYPOGRAPHY)):
            if not GROUPED_BY_COMMAS.fullmatch(cell.translate(TYPOGRAPHY)):
                return ","
            doubtful = cell
    if doubtful is None or has_points:
        return "."
    if delimiter == ";":
        return ","
    raise InputError(f"{path}: the comma in {doubtful!r} may mark decimals or thousands; use decimal points")


def to_number(cell: str, mark: str) -> float | None:
    """The number in a cell, or None where it holds none or holds one with the other decimal mark.

    >>> to_number("1.234,5", ","), to_number("1,234.5", "."), to_number("nan", ".")
    (1234.5, 1234.5, None)
    """
    cell = cell.translate(TYPOGRAPHY)
    if mark == ",":
        if GROUPED_BY_POINTS.fullmatch(cell):
            return None
        if DECIMAL_COMMA.fullmatch(cell):
            return float(re.sub("[. ]", "", cell).replace(",", "."))
    elif GROUPED_BY_COMMAS.fullmatch(cell):
        return float(cell.replace(",", ""))
    return float(cell) if PLAIN.fullmatch(cell) else None


def looks_like_vector(cell: str) -> bool:
    """Whether a cell holds a list of numbers, as pandas writes a column of lists or arrays to CSV."""
    bare = VECTOR_WRAPPING.sub(" ", cell)
    return bool(re.search(r"[\s,;|]", bare) and VECTOR_NUMBERS.fullmatch(bare)) and not looks_numeric(cell)


def parse_vector(cell: str) -> np.ndarray | None:
    """The numbers of a vector that was written as text, or None if the cell holds something else.

    Raises ValueError if the vector is malformed, or was cut short with "...", as NumPy prints a long one.

    >>> [parse_vector(cell) for cell in ("tensor([1., 2.])", "3 1 4", "1,5", "(1) cat.png")]
    [array([1., 2.]), array([3., 1., 4.]), None, None]
    """
    if not looks_like_vector(cell):
        return None
    bare = VECTOR_WRAPPING.sub(" ", cell).strip(" ,")
    return np.array(bare.split(next((mark for mark in ";|," if mark in bare), None)), np.float64)
