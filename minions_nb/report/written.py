"""What `review` returns: the path of the page, which shows its verdict."""

import hashlib
import re
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from ..display import as_html_text

# Before Python 3.12, only the platform's own class of path can be subclassed.
if TYPE_CHECKING:
    _Path = Path
else:
    _Path = type(Path())


class Review(_Path):
    """A path. Its text form, which nbval compares, is the verdict and a fingerprint; `str` is the path.

    Attributes:
        verdict: The decision, and the answer behind it.
        fingerprint: Of the page's words and its charts' data.
    """

    verdict = ""  # a path made from this one, such as its parent, has none
    fingerprint = ""

    def __repr__(self) -> str:
        return f"{self.verdict} [{self.name} {self.fingerprint}]" if self.verdict else repr(Path(self))

    def _repr_html_(self) -> str | None:
        """The verdict and a link. JupyterLab cannot follow an absolute one, and it would differ in CI."""
        if not self.verdict or self.is_absolute():
            return None
        link = f'<a href="{quote(self.as_posix())}">Open {as_html_text(self.as_posix())}</a>'
        return f"<p class='tex2jax_ignore mathjax_ignore'>{as_html_text(self.verdict)}. {link}</p>"


def fingerprint(html: str) -> str:
    """Without styles, pictures and files, which hold floats' last bits. Each chart states its own."""
    said = re.sub(r'(?s)<(style|pre)>.*?</\1>|"data:[^"]*"', "", html)
    return hashlib.sha256(" ".join(said.split()).encode()).hexdigest()[:12]
