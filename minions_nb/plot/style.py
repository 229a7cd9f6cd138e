"""One look for every chart, applied only while a chart is being made."""

import re
import textwrap
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager
from matplotlib.colors import ListedColormap

# Okabe and Ito's palette, which stays distinct under colour blindness.
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
INK, GREY, PALE, FAINT = "#1F2429", "#5F6870", "#C4CBD1", "#ECEFF1"
SERIES = (BLUE, ORANGE, GREEN, PURPLE, SKY, RED, INK, GREY)
NEVER = PURPLE  # a heat map's cells that never finish
# For heat maps. The lightest blues would not show on white.
SHADES = ListedColormap(mpl.colormaps["Blues"](np.linspace(0.12, 1, 256))).with_extremes(bad=PALE, over=NEVER)

# Control characters but the line break, and the other code points that XML forbids.
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_BEFORE_A_UNIT = re.compile(r"(?<=\d) (?=(s|min|h|days|[kMGT]?i?B|[kMG]bit/s)\b)")

_CHINESE_FONTS = (
    "PingFang SC",
    "Hiragino Sans GB",
    "Arial Unicode MS",
    "Heiti TC",
    "Microsoft YaHei",
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "WenQuanYi Micro Hei",
    "WenQuanYi Zen Hei",
)


@cache
def _settings() -> dict[str, Any]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    ours = {
        # Only installed fonts are listed: matplotlib logs a line for every miss.
        "font.family": ["sans-serif", *[name for name in _CHINESE_FONTS if name in installed][:1]],
        "font.sans-serif": ["DejaVu Sans", "Helvetica Neue", "Arial"],
        "font.size": 9.5,
        "text.color": INK,
        "text.parse_math": False,  # a host may be called $x_1$
        "axes.edgecolor": PALE,
        "axes.labelcolor": GREY,
        "axes.axisbelow": True,
        "grid.color": FAINT,
        "lines.linewidth": 1.6,
        "svg.fonttype": "none",  # text stays text: the viewer finds a font for any script
        "svg.hashsalt": "minions-nb",
        "pdf.fonttype": 42,
    }
    groups = "axes font text lines patch xtick ytick grid legend savefig figure svg"
    defaults = mpl.rcParamsDefault.items()
    return {name: value for name, value in defaults if name.partition(".")[0] in groups.split()} | ours


@contextmanager
def styled() -> Iterator[None]:
    now: Any = mpl.rcParams
    differing = {name: value for name, value in _settings().items() if now[name] != value}
    with mpl.rc_context(differing), warnings.catch_warnings():  # type: ignore[arg-type,unused-ignore]
        # Whether a machine has a font must not change a notebook's text output.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def printable(text: str) -> str:
    """Every text passes through here on its way to a figure: one control character would spoil an SVG."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)


def columns(text: str) -> int:
    """The width of a text in Latin letters."""
    return len(text) if text.isascii() else sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def wrap(text: str, most_columns: int, most_lines: int) -> str:
    """Printable lines, cut short if there are too many. A number stays with its unit."""
    width = max(20, most_columns * len(text) // max(1, columns(text)))
    joined = _BEFORE_A_UNIT.sub("\xa0", text)
    lines = textwrap.fill(joined, width, max_lines=most_lines, placeholder=" …", break_on_hyphens=False)
    return printable(lines.replace("\xa0", " "))


def shorten(label: object, most: int = 30) -> str:
    """One line, cut in the middle: names tend to differ at their ends."""
    text = " ".join(str(label).split())
    if columns(text) <= most:
        return text
    keep = max(1, (most - 1) * len(text) // columns(text) // 2)
    return f"{text[:keep]}…{text[-keep:]}"
