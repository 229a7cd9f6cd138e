"""A chart as SVG, again and again. The frame is most of the cost and seldom changes, so it is kept."""

import io
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextToPath

from .canvas import SCREEN_DPI, Canvas, Panel, Part

_SVG_DPI = 72  # SVG is laid out in points
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])
_DIGITS_TO_ZERO = str.maketrans("123456789", "000000000")
_measure = lru_cache(maxsize=4096)(TextToPath().get_text_width_height_descent)


class _Renderer(RendererSVG):
    """matplotlib remembers the sizes of texts per renderer, but each picture needs a new renderer."""

    def get_text_width_height_descent(
        self, s: str, prop: FontProperties, ismath: bool | Literal["TeX"]
    ) -> tuple[float, float, float]:
        # The font's digits are all one width, so a text whose figures changed need not be measured again.
        return _measure(s.translate(_DIGITS_TO_ZERO), prop.copy(), ismath)


class LiveCanvas(Canvas):
    """A canvas for all the charts that have these panels. Use it `styled()`."""

    def __init__(self, panels: Sequence[Panel]) -> None:
        super().__init__(panels, _SVG_DPI)
        file = io.StringIO()
        self.figure.savefig(file, format="svg", dpi=SCREEN_DPI, metadata=_NO_METADATA)
        self._frame = file.getvalue().rpartition("</svg>")[0]

    def svg(self, parts: Sequence[Part], title: str, footer: str) -> bytes:
        """The whole picture: the kept frame, and on it the marks and the two texts, drawn anew."""
        self.show(parts, title, footer)
        file = io.StringIO()
        renderer = _Renderer(*self.figure.bbox.size, file, metadata=_NO_METADATA)
        for artist in (*self.marks, self.title, self.footer):
            artist.draw(renderer)
        renderer.finalize()
        after_opening_tag = file.getvalue().partition("<svg")[2].partition(">")[2]
        return (self._frame + after_opening_tag).encode()
