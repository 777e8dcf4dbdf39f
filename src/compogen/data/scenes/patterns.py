"""What can be painted on a solid: a square of bits, packed along its rows, that says where the ink is."""

import io
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

SIDE = 256

_Y, _X = (np.indices((SIDE, SIDE)) + 0.5) / SIDE
_ACROSS, _DOWN = np.abs(_X - 0.5), np.abs(_Y - 0.5)

_TEXTURES = {
    "plain": np.zeros((SIDE, SIDE), bool),
    "stripes": _DOWN < 0.25,
    "rings": np.abs(np.sqrt(_ACROSS * _ACROSS + _DOWN * _DOWN) - 0.3) < 0.1,
    "dashes": (_ACROSS < 0.35) & (_DOWN < 0.12),
    "checks": (_X < 0.5) ^ (_Y < 0.5),
    "dots": _ACROSS * _ACROSS + _DOWN * _DOWN < 0.07,
    "grid": np.maximum(_ACROSS, _DOWN) > 0.39,
    "zigzags": (_Y + 1.2 * _ACROSS) % 1 < 0.4,
}
TEXTURES = {name: np.packbits(inked, axis=1) for name, inked in _TEXTURES.items()}

TYPEFACES: dict[str, tuple[str, str]] = {
    "sans-serif": ("DejaVuSans.ttf", "a"),
    "bold sans-serif": ("DejaVuSans-Bold.ttf", "a"),
    "serif": ("DejaVuSerif.ttf", "a"),
    "bold serif": ("DejaVuSerif-Bold.ttf", "a"),
    "italic": ("STIXGeneralItalic.ttf", "a"),
    "script": ("STIXGeneralBolIta.ttf", "\N{MATHEMATICAL BOLD SCRIPT SMALL A}"),
    "blackletter": ("STIXGeneralBol.ttf", "\N{MATHEMATICAL BOLD FRAKTUR SMALL A}"),
    "outline": ("STIXGeneral.ttf", "\N{MATHEMATICAL DOUBLE-STRUCK SMALL A}"),
}
"""Each one's file among matplotlib's fonts, and the character at which its alphabet starts there."""
LETTER_SPAN = 0.84
"""The share of the square that a letter's longer side takes."""
CHORDS = 8
"""How many straight lines stand for one curve of an outline."""


@cache
def glyph(letter: str, typeface: str) -> np.ndarray:
    """A small letter in the middle of the square. It is filled here, since FreeType's pixels vary by version."""
    contours = _outline(letter, typeface)
    points = np.concatenate(contours)
    low, high = points.min(axis=0), points.max(axis=0)
    winding = np.zeros((SIDE, SIDE), np.int8)
    for contour in contours:
        corners = 0.5 + (contour - (low + high) / 2) * (1, -1) * LETTER_SPAN / (high - low).max()
        for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, 1, axis=0), strict=True):
            rows = (_Y[:, 0] < y0) != (_Y[:, 0] < y1)
            is_left = _X[rows] < x0 + (_Y[rows] - y0) * (x1 - x0) / (y1 - y0)
            winding[rows] += is_left * np.int8(1 if y1 > y0 else -1)
    return np.packbits(winding != 0, axis=1)


@cache
def _font(file: str) -> tuple[Any, dict[int, str]]:
    """Its glyphs by name, and each character's glyph."""
    import matplotlib
    from fontTools.ttLib import TTFont

    font = TTFont(io.BytesIO(Path(matplotlib.get_data_path(), "fonts", "ttf", file).read_bytes()))
    return font.getGlyphSet(), font.getBestCmap()


def _outline(letter: str, typeface: str) -> list[np.ndarray]:
    """A letter's closed contours, each as points × 2 in the font's units."""
    from fontTools.pens.basePen import decomposeQuadraticSegment
    from fontTools.pens.recordingPen import DecomposingRecordingPen

    file, first = TYPEFACES[typeface]
    glyphs, names = _font(file)
    pen = DecomposingRecordingPen(glyphs)
    glyphs[names[ord(first) + ord(letter) - ord("a")]].draw(pen)

    contours: list[list[Any]] = []
    t = np.arange(1, CHORDS + 1)[:, None] / CHORDS
    for command, points in pen.value:
        if command == "moveTo":
            contours.append([*points])
        elif command == "lineTo":
            contours[-1] += points
        elif command == "qCurveTo":
            for control, end in decomposeQuadraticSegment(points):
                start = contours[-1][-1]
                contours[-1] += list((1 - t) * (1 - t) * start + 2 * t * (1 - t) * control + t * t * end)
    return [np.array(contour, float) for contour in contours]
