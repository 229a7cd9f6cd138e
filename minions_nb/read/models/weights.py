"""Which of a repository's files one load takes as its weights."""

import math
import mmap
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ...basics.errors import InputError, listed, located
from ..files import decode, parse_json, read_bytes

BY_HAND = "give model_download_bytes and model_resident_bytes yourself"

# In the order that loaders prefer them.
_FORMATS = (".safetensors", ".bin", ".gguf", ".onnx", ".npz", ".pth", ".pt", ".h5", ".msgpack")
_LOADED_FIRST = ("model.safetensors", "pytorch_model.bin")
_USUAL = (*_LOADED_FIRST, "model.onnx", "onnx/model.onnx")
_NOT_A_MODEL = re.compile(
    r"(?i)(^|/)(training_args|optimizer|scheduler|rng_state|adapter_model|openvino_|\.git/|\.cache/)"
    r"|(^|/)imatrix[^/]*$|\.imatrix\.gguf$"
    r"|mm[-_]?proj|projector|(vision|image|audio)[-_](encoder|tower|proj).*\.gguf$"
)
_NOT_TENSORS = (".json", ".txt", ".md", ".model", ".py", ".png", ".jpg", ".onnx")
_SHARD = re.compile(r"-(\d+)-of-(\d+)(?=\.\w+$)")
# A tensor's "location" entry as protobuf writes it, up to the end of the file name's length.
_LOCATION = re.compile(rb"\n\x08location\x12([\x80-\xff]?[\x00-\x7f])")
_POINTER_BYTES = 200  # a smaller file only stands in for the weights
_SIDE_SHARE = 0.05  # no quantisation but GGUF's shrinks a model this far
_COPY_SHARE = 0.4  # a copy at half the precision is a little larger than this


class Repository(NamedTuple):
    """A model's files, wherever they are.

    sizes: each file's bytes, or 0 where they are unknown.
    fetch: gives a local copy of a file.
    most_graph_bytes: the largest ONNX graph, or GGUF file, that is worth fetching to look inside.
    """

    sizes: Mapping[str, int]
    fetch: Callable[[str], Path]
    most_graph_bytes: float = math.inf

    def json(self, file: str) -> Any:
        """The file's content, or no settings if there is no such file."""
        if file not in self.sizes:
            return {}
        with located(file):
            return parse_json(decode(read_bytes(self.fetch(file), 100_000_000)))

    def bytes_of(self, files: Iterable[str]) -> int:
        return sum(self.sizes.get(file, 0) for file in files)

    def under(self, folder: str, without: Iterable[str] = ()) -> "Repository":
        """One folder's files, less those in the folders `without`."""
        prefix = posixpath.join(folder, "")
        others = tuple(f"{other}/" for other in without if other.startswith(prefix) and other != folder)
        sizes = {
            file.removeprefix(prefix): size
            for file, size in self.sizes.items()
            if file.startswith(prefix) and not file.startswith(others)
        }
        return self._replace(sizes=sizes, fetch=lambda file: self.fetch(prefix + file))


def _beside(file: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(file), name))


def _named_data(repository: Repository, graph: str) -> set[str] | None:
    """The files that an ONNX graph keeps its tensors in, or None if the graph cannot be read."""
    if not 0 < repository.sizes[graph] <= repository.most_graph_bytes:
        return None
    with repository.fetch(graph).open("rb") as file:
        if file.read(1) != b"\x08":  # every graph starts with its IR version
            return None
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            names = set()
            for entry in _LOCATION.finditer(content):
                length = sum((byte & 127) << 7 * place for place, byte in enumerate(entry[1]))
                names.add(content[entry.end() : entry.end() + length].decode(errors="replace"))
    return {_beside(graph, name) for name in names}


def _onnx_data(repository: Repository, graph: str) -> set[str]:
    if (named := _named_data(repository, graph)) is not None:
        return named
    stem = re.escape(graph.removesuffix(".onnx"))
    usual = re.compile(rf"{stem}(\.onnx[-_.].+|[_.](data|weights?)([_.]?\d+)?)")
    return {file for file in repository.sizes if usual.fullmatch(file) and not file.endswith(_NOT_TENSORS)}


def _weight_sets(repository: Repository, wanted: str | None) -> dict[str, set[str]]:
    """The files of each set of weights, under the name that it would have unsharded."""
    sets = defaultdict(set)
    for file in sorted(repository.sizes):
        name = _SHARD.sub("", file.removesuffix(".index.json"))
        if name.endswith(_FORMATS) and not _NOT_A_MODEL.search(name):
            sets[name].add(file)
    if wanted is None and any(name in sets for name in _LOADED_FIRST):
        return sets  # no graph will be chosen, so none is fetched
    data = set()
    for graph in sets:
        if graph.endswith(".onnx") and graph in repository.sizes:
            sets[graph] |= _onnx_data(repository, graph)
            data |= sets[graph] - {graph}
    return {name: files for name, files in sets.items() if not files <= data}


def _matching(names: list[str], wanted: str) -> list[str]:
    found = [name for name in names if wanted.lower() in name.lower()]
    if not found:
        raise InputError(f"no weights match {wanted!r}; it has {listed(names, 30)}")
    ending = re.compile(rf"(?i)(^|\W){re.escape(wanted)}(\.\w+)?$")  # Q4_K is not Q4_K_M
    exact = [name for name in found if name == wanted]
    return exact or [name for name in found if ending.search(name)] or found


def _preferred(repository: Repository, sets: Mapping[str, set[str]]) -> list[str]:
    """The sets that a loader might take when it is told nothing."""
    if not sets:
        raise InputError(f"no weights found; {BY_HAND}")
    if first := [name for name in _LOADED_FIRST if name in sets]:
        return first[:1]
    largest = max(sets, key=lambda name: repository.bytes_of(sets[name]))

    def is_side_file(name: str) -> bool:
        if sets[name] != {name} or (name.endswith(".gguf") and largest.endswith(".gguf")):
            return False
        return _POINTER_BYTES <= repository.sizes[name] < _SIDE_SHARE * repository.bytes_of(sets[largest])

    names = [name for name in sets if name in _USUAL or not is_side_file(name)]
    top = [name for name in names if "/" not in name or name.endswith(".gguf")] or names
    best = next(suffix for suffix in _FORMATS if any(name.endswith(suffix) for name in top))
    found = [name for name in top if name.endswith(best)]
    return [name for name in found if name in _USUAL][:1] or found


def _shards(repository: Repository, name: str, present: set[str]) -> set[str]:
    """The shards that the index lists or, if it is stale or absent, those that their numbers call for."""
    listings = []
    if (index := f"{name}.index.json") in present:
        listings.append({_beside(index, shard) for shard in repository.json(index)["weight_map"].values()})
        if listings[0] and listings[0] <= repository.sizes.keys():
            return listings[0]
    by_count: dict[str, set[str]] = defaultdict(set)
    for file in sorted(present):
        if shard := _SHARD.search(file):
            numbers = (f"-{n:0{len(shard[1])}}-of-{shard[2]}" for n in range(1, int(shard[2]) + 1))
            by_count[shard[2]] |= {file, *(_SHARD.sub(number, file) for number in numbers)}
    whole = [shards for shards in by_count.values() if shards <= present]
    if len(whole) > 1:
        firsts = listed(min(shards) for shards in whole)
        raise InputError(f"no index says which set of shards is current ({firsts}); keep one, or {BY_HAND}")
    return [*whole, *by_count.values(), *listings][0] or {name}


def _whole_set(repository: Repository, name: str, present: set[str]) -> set[str]:
    if name not in present:
        needed = _shards(repository, name, present)
    else:
        needed = present if name.endswith(".onnx") else {name}
    if absent := sorted(file for file in needed if not repository.sizes.get(file)):
        raise InputError(f"weights are missing, empty or of unknown size: {listed(absent)}")
    for file in needed:
        small = repository.sizes[file] < _POINTER_BYTES
        if small and repository.fetch(file).read_bytes().startswith(b"version https://git-lfs"):
            raise InputError(f"{file} is a Git LFS pointer, not the weights; run git lfs pull")
    return needed


def _rivals(repository: Repository, sets: Mapping[str, set[str]], name: str, size: int) -> list[str]:
    """Other sets so much larger than the chosen one, or of unknown size, that they may be the real model."""
    others = {other: repository.bytes_of(files) for other, files in sets.items() if other != name}
    if name in _USUAL:
        near = ("", posixpath.dirname(name))
        return [o for o in others if posixpath.dirname(o) in near and size < _SIDE_SHARE * others[o]]
    return [o for o in others if size < _COPY_SHARE * others[o] or others[o] < _POINTER_BYTES]


def _strays(repository: Repository, sets: Mapping[str, set[str]], name: str, size: int) -> list[str]:
    """Files in no known format that outweigh the chosen set, and so may hold its tensors."""
    placed = set().union(*sets.values())
    unplaced = [
        file
        for file in sorted(repository.sizes.keys() - placed)
        if file.startswith(posixpath.dirname(name))
        and not (file.endswith(_NOT_TENSORS) or _NOT_A_MODEL.search(file))
    ]
    return unplaced if size < _COPY_SHARE * repository.bytes_of(unplaced) else []


def _one_of(names: list[str]) -> str:
    if len(names) > 1:
        raise InputError(
            f"it offers several sets of weights; pick one with read_model(weights=): {listed(names, 30)}"
        )
    return names[0]


def has_weights(repository: Repository) -> bool:
    return bool(_weight_sets(repository, None))


def weight_files(repository: Repository, wanted: str | None = None) -> set[str]:
    """One whole set of weights. `wanted` is a part of its name."""
    sets = _weight_sets(repository, wanted)
    name = _one_of(_preferred(repository, sets) if wanted is None else _matching(list(sets), wanted))
    files = _whole_set(repository, name, sets[name])
    size = repository.bytes_of(files)
    if wanted is None:
        _one_of([name, *_rivals(repository, sets, name, size)])
    if name.endswith(".onnx"):
        doubtful = _named_data(repository, name) is None
    else:
        doubtful = wanted is None and name not in _USUAL
    if doubtful and (strays := _strays(repository, sets, name, size)):
        raise InputError(
            f"cannot tell whether the weights are {name} alone, or in {listed(strays)}; {BY_HAND}"
        )
    return files
