"""An Agg renderer that remembers words. Shaping and rasterising text is most of a redraw's cost."""

import math
import re
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.font_manager import FontProperties
from numpy.typing import NDArray

_PIECES = re.compile(r"[^\W\d]+|.")  # words, and digits one by one: a new number needs nothing new
_PHASES = 4  # positions within a pixel
_LAST_SIMPLE_LETTER = "\u058f"  # scripts past here may join or run right to left


class _Font(NamedTuple):
    family: tuple[str, ...]
    points: float
    dpi: float

    @property
    def properties(self) -> FontProperties:
        return FontProperties(family=list(self.family), size=self.points)

    @property
    def em(self) -> int:
        return math.ceil(self.points * self.dpi / 72)


@lru_cache(maxsize=8192)
def _metrics(piece: str, font: _Font) -> tuple[float, float, float]:
    """A piece's advance, and how far it reaches above and below the baseline."""
    measure, properties = RendererAgg(1, 1, font.dpi).get_text_width_height_descent, font.properties
    _, height, descent = measure(piece, properties, False)
    return (
        measure(f"|{piece}|", properties, False)[0] - measure("||", properties, False)[0],
        height - descent,
        descent,
    )


@lru_cache(maxsize=8192)
def _ink(piece: str, font: _Font, phase: int) -> NDArray[np.uint8]:
    """A piece's coverage, with its baseline starting half an em in and 1.5 em down."""
    scratch = RendererAgg(math.ceil(_metrics(piece, font)[0]) + font.em, 2 * font.em, font.dpi)
    scratch.draw_text(
        scratch.new_gc(), font.em // 2 + phase / _PHASES, font.em * 3 // 2, piece, font.properties, 0
    )
    return np.array(scratch.buffer_rgba())[::-1, :, 3].copy()


@lru_cache(maxsize=256)
def _line(text: str, font: _Font, color: tuple[float, ...]) -> NDArray[np.uint8]:
    pieces = _PIECES.findall(text)
    starts = np.cumsum([0, *(_metrics(piece, font)[0] for piece in pieces)])
    coverage = np.zeros((2 * font.em, int(starts[-1]) + font.em + 3), np.uint8)
    for piece, start in zip(pieces, np.rint(starts * _PHASES).astype(int).tolist(), strict=False):
        if piece != " ":
            ink = _ink(piece, font, start % _PHASES)
            under = coverage[:, start // _PHASES : start // _PHASES + ink.shape[1]]
            np.maximum(under, ink, out=under)
    pixels = np.empty((*coverage.shape, 4), np.uint8)
    pixels.view(np.uint32)[...] = np.rint(np.array(color) * 255).astype(np.uint8).view(np.uint32)
    pixels[..., 3] = coverage
    return pixels


class Lettering(RendererAgg):
    """For charts in the kit's style, whose text is upright, plain and of one weight."""

    def _font(self, properties: FontProperties) -> _Font:
        return _Font(tuple(properties.get_family()), properties.get_size_in_points(), self.dpi)

    def get_text_width_height_descent(
        self, s: str, prop: FontProperties, ismath: Any
    ) -> tuple[float, float, float]:
        if not s or max(s) > _LAST_SIMPLE_LETTER:
            width, height, descent = super().get_text_width_height_descent(s, prop, ismath)
            return width, height, descent
        font = self._font(prop)
        advances, above, below = zip(*(_metrics(piece, font) for piece in _PIECES.findall(s)), strict=True)
        return sum(advances), max(above) + max(below), max(below)

    def draw_text(
        self,
        gc: Any,
        x: float,
        y: float,
        s: str,
        prop: FontProperties,
        angle: float,
        ismath: Any = False,
        mtext: Any = None,
    ) -> None:
        if angle or not s or max(s) > _LAST_SIMPLE_LETTER:
            super().draw_text(gc, x, y, s, prop, angle, ismath, mtext)
            return
        font = self._font(prop)
        bottom = self.height - round(y) - (2 * font.em - font.em * 3 // 2)
        self.draw_image(gc, round(x) - font.em // 2, bottom, _line(s, font, tuple(gc.get_rgb())))
