"""A model's sizes: from the catalogue, a local folder or the Hugging Face Hub."""

import csv
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import cast

from ..basics import units
from ..basics.errors import InputError, expect, located, unknown
from ..basics.fields import Field, Record
from .files import STARTER, PathLike
from .models.modules import Sizes, measure
from .models.weights import Repository


class Model(Record):
    """A model's sizes. Weight bytes are a floor on resident memory: the runtime comes on top."""

    name = Field[str]("Model", None, convert=str)
    download_bytes = Field[int]("Download", units.SIZE, positive=True)
    weight_bytes = Field[int]("Weights", units.SIZE, positive=True)
    vector_dimensions = Field[int | None]("Dimensions", units.COUNT, default=None, positive=True)
    # The KV cache at 16 bits, for one record. Without the first, the architecture cannot be sized.
    kv_bytes_per_token = Field[int | None](
        "KV cache per token, in layers that keep all", units.MEMORY, default=None
    )
    kv_window_bytes_per_token = Field[int | None](
        "The same, in sliding-window layers", units.MEMORY, default=None
    )
    kv_window_tokens = Field[int | None]("Their window", units.TOKENS, default=None, positive=True)
    kv_state_bytes = Field[int | None]("Fixed state of linear-attention layers", units.MEMORY, default=None)

    def conflicts(self) -> list[str]:
        if (self.kv_window_bytes_per_token is None) != (self.kv_window_tokens is None):
            return ["give kv_window_bytes_per_token and kv_window_tokens together"]
        has_other_layers = self.kv_window_bytes_per_token or self.kv_state_bytes
        if self.kv_bytes_per_token is None and has_other_layers:
            return ["kv_bytes_per_token: is missing; give 0 if no layer keeps every token"]
        if self.kv_bytes_per_token == 0 and not has_other_layers:
            return ["kv_bytes_per_token: can be 0 only beside kv_window_bytes_per_token or kv_state_bytes"]
        return []

    def __str__(self) -> str:
        return self.name

    def is_same(self, other: "Model") -> bool:
        """A stored model may lack figures that a later release reads, and is still the same."""
        sizes = [
            (getattr(self, name), getattr(other, name)) for name in self.given[1:] if name in other.given
        ]
        return same_model(self.name, other.name) and all(one == another for one, another in sizes)


def same_model(one: str, other: str) -> bool:
    """Names match in any letter case, and with the publisher left out of either."""
    one, other = one.casefold(), other.casefold()
    return one == other or one.endswith(f"/{other}") or other.endswith(f"/{one}")


@cache
def catalogue() -> tuple[Model, ...]:
    """The models whose sizes ship with the kit, so that they need no network."""
    with (STARTER / "data" / "models.csv").open(encoding="utf-8", newline="") as file:
        return tuple(
            Model(**{name: cell or None for name, cell in row.items()}) for row in csv.DictReader(file)
        )


def _named(name: str, sizes: Sizes) -> Model:
    return Model(name, sizes.download_bytes, sizes.weight_bytes, sizes.vector_dimensions, *sizes.cache)


def read_model(name_or_folder: PathLike, *, weights: str | None = None, revision: str | None = None) -> Model:
    """Sizes of a model in a folder, the catalogue or the Hub. Only small files are downloaded.

    Where a repository offers several sets of weights, `weights` picks one by a part of its file
    name, such as "Q4_K_M". Give `revision` to ask the Hub even for a catalogue model.
    """
    expect(name_or_folder, str | os.PathLike, "a catalogue name, a Hub name or a folder")
    name = os.fspath(name_or_folder).strip()
    folder = Path(name).expanduser()
    with located(name):
        if name and folder.is_dir():
            files = {
                p.relative_to(folder).as_posix(): p.stat().st_size for p in folder.rglob("*") if p.is_file()
            }
            return _named(folder.resolve().name, measure(Repository(files, folder.joinpath), weights))
        if isinstance(name_or_folder, os.PathLike) or name.startswith((".", "/", "~")):
            raise InputError("there is no such folder")
        for model in catalogue():
            if same_model(name, model.name) and weights is None and revision is None:
                return model.replace(name=name)
        if "/" not in name and revision is None:
            short_names = [model.name.rpartition("/")[2] for model in catalogue()]
            raise InputError(f"{unknown(name, short_names, 'model')} (a Hub name is 'publisher/model')")
        from .models.hub import measure_on_hub

        return _named(name, measure_on_hub(name, weights, revision))


def as_model(value: object) -> Model:
    if isinstance(value, Model):
        return value
    if isinstance(value, Mapping):
        return Model(**value)
    return read_model(cast(PathLike, value))  # it refuses any other type
