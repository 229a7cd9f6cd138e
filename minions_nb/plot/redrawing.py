"""A chart as SVG, again and again. The frame is most of the cost and seldom changes, so it is kept."""

import io
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Literal

from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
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


def _appearance(text: Text) -> Hashable:
    """Equal for two of our texts if they are drawn alike."""
    return (
        text.get_text(),
        tuple(text.get_transform().transform(text.get_position())),
        text.get_horizontalalignment(),
        text.get_verticalalignment(),
        text.get_fontsize(),
        text.get_color(),
        text.get_bbox_patch() is None,
    )


class LiveCanvas(Canvas):
    """A canvas for all the charts that have these panels. Use it `styled()`."""

    def __init__(self, panels: Sequence[Panel]) -> None:
        super().__init__(panels, _SVG_DPI)
        file = io.StringIO()
        self.figure.savefig(file, format="svg", dpi=SCREEN_DPI, metadata=_NO_METADATA)
        self._frame = file.getvalue().rpartition("</svg>")[0]
        self._texts: dict[Hashable, str] = {}  # the SVG of each text in the last picture

    def svg(self, parts: Sequence[Part], title: str, footer: str) -> bytes:
        """The whole picture: the kept frame, and on it the marks and any texts that changed, drawn anew."""
        self.show(parts, title, footer)
        file = io.StringIO()
        renderer = _Renderer(*self.figure.bbox.size, file, metadata=_NO_METADATA)
        kept, self._texts = self._texts, {}
        for artist in (*self.marks, self.title, self.footer):
            if not isinstance(artist, Text):
                artist.draw(renderer)
                continue
            appearance, start = _appearance(artist), file.tell()
            if appearance in kept:
                file.write(kept[appearance])
            else:
                artist.draw(renderer)
            file.seek(start)
            self._texts[appearance] = file.read()
        renderer.finalize()
        after_opening_tag = file.getvalue().partition("<svg")[2].partition(">")[2]
        return (self._frame + after_opening_tag).encode()
