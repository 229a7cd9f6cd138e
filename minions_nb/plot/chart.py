"""The Chart: a finding, the data behind it, and how to draw them."""

import hashlib
import inspect
import io
from collections.abc import Callable, Sequence
from functools import cached_property, wraps
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..basics import portable
from ..basics.arrays import Floats
from ..basics.errors import InputError, expect, located
from ..display import as_csv
from ..read.files import PathLike, write_whole
from .canvas import SCREEN_DPI, Canvas, Part, frame
from .style import GREY, styled, wrap

# No date and no version, so that the same chart is the same bytes.
_METADATA: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "svg": {"Date": None, "Creator": None},
    "pdf": {"CreationDate": None},
}


def expect_table(table: object, column: str, source: str) -> None:
    if not isinstance(table, pd.DataFrame) or column not in table:
        raise InputError(f"expected the table that {source}() returns, with its column {column}")


def _seven_digits(values: Floats) -> bytes:
    """Machines differ in a float's last bits, and nothing real hides there."""
    with np.errstate(over="ignore", invalid="ignore"):
        # Round numbers often lie just between two of seven digits, where a last bit would pick the side.
        settled = portable.rounded(values, 40)
        digits = np.where(np.isnan(settled), values, settled).astype("<f4") + np.float32(0)
    return np.where(np.isnan(digits), np.float32(-np.pi), digits).tobytes()


class Chart:
    """Shows itself in a notebook. Its text form, which nbval compares, is the finding and a
    fingerprint of `.data`: a changed value changes it, and a changed size or style does not.

    Attributes:
        finding: What the chart says.
        title: The words above it: the finding, unless `title=` gave others.
        data: The table behind it.
        footer: Its assumptions.
        parts: Its panels from the top down, each with the function that draws its data.
        figure: The matplotlib figure, made when it is first needed.
    """

    def __init__(
        self, finding: str, data: pd.DataFrame, footer: str, parts: Sequence[Part], ax: Axes | None = None
    ) -> None:
        self.finding, self.data, self.footer, self.parts = finding, data, footer, parts
        self.title, self._ax = finding, ax
        if ax is not None:
            self._draw_on(ax)

    def _draw_on(self, ax: Axes) -> None:
        if len(self.parts) > 1:
            raise InputError("ax: this chart has several panels, so it needs a figure of its own")
        self.figure = cast(Figure, ax.get_figure(root=True))
        with styled():
            frame(ax, self.parts[0].panel)
            self.parts[0].draw(ax)
            self._set_title(ax)
            note = wrap(self.footer, int(self._letters(ax) * 1.5), 8)
            ax.annotate(
                note, (0, 0), (0, -38), "axes fraction", "offset points", va="top", size=7, color=GREY
            )

    def _letters(self, ax: Axes) -> int:
        return int(ax.get_position().width * self.figure.get_figwidth() * 12)

    def _set_title(self, ax: Axes) -> None:
        ax.set_title(wrap(self.title, self._letters(ax), 4), loc="left", size=11, pad=18)

    def _retitle(self, title: str) -> None:
        self.title = title
        if self._ax is None:
            self.__dict__.pop("figure", None)
        else:
            with styled():
                self._set_title(self._ax)

    @cached_property
    def figure(self) -> Figure:
        with styled():
            canvas = Canvas([part.panel for part in self.parts])
            canvas.show(self.parts, self.title, self.footer)
        return canvas.figure

    def render(self, kind: str, dpi: float = 2 * SCREEN_DPI) -> bytes:
        """The chart as png, svg or pdf, or its data as csv."""
        if kind == "csv":
            return as_csv(self.data).encode("utf-8-sig")  # the mark makes Excel read it as UTF-8
        figure = self.figure
        with styled():
            figure.savefig(file := io.BytesIO(), format=kind, dpi=dpi, metadata=_METADATA[kind])
        return file.getvalue()

    def save(self, path: PathLike) -> Path:
        """Save at slide size as .png (1920 x 1080), .svg or .pdf, or save the data as .csv."""
        kind = Path(path).suffix.lower()[1:]
        if kind not in (*_METADATA, "csv"):
            raise InputError(f"{path}: a chart saves as .png, .svg, .pdf or .csv")
        return write_whole(path, self.render(kind))

    @property
    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        index = [] if self.data.index.name is None else [(self.data.index.name, self.data.index.to_series())]
        for name, column in (*index, *self.data.items()):
            digest.update(str(name).encode())
            if column.dtype.kind == "f":
                digest.update(_seven_digits(column.to_numpy(float, na_value=np.nan)))
            elif column.dtype.kind in "iub":
                digest.update(column.to_numpy("<i8", na_value=-1).tobytes())
            else:
                codes, distinct = pd.factorize(column)
                digest.update(codes.astype("<i8").tobytes() + "\0".join(map(str, distinct)).encode())
        return digest.hexdigest()[:12]

    def __repr__(self) -> str:
        return f"{self.finding} [data {self.fingerprint}]"

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        """Twice the pixels of the width that it is shown at, so that it is sharp on a Retina screen."""
        return self.render("png"), {"width": round(self.figure.get_figwidth() * SCREEN_DPI)}


def with_title(draw: Callable[..., Chart]) -> Callable[..., Chart]:
    """The same chart function, which also takes `title=`."""

    @wraps(draw)
    def titled(*arguments: object, title: str | None = None, **options: object) -> Chart:
        with located("title"):
            expect(title, str | None, "text")
        chart = draw(*arguments, **options)
        if title is not None:
            chart._retitle(title)
        return chart

    signature = inspect.signature(draw)
    title = inspect.Parameter("title", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=str | None)
    in_order = sorted([*signature.parameters.values(), title], key=lambda parameter: parameter.kind)
    titled.__signature__ = signature.replace(parameters=in_order)  # type: ignore[attr-defined]
    return titled
