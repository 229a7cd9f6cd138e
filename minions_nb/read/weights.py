"""Which of a repository's files one load takes, and how wide the model's output is."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..basics.errors import InputError, listed, located
from .files import decode, parse_json, read_bytes

Fetch = Callable[[str], Path]

# In the order that loaders prefer them.
_FORMATS = (".safetensors", ".bin", ".gguf", ".onnx", ".npz", ".pth", ".pt", ".h5", ".msgpack")
_USUAL = ("model.safetensors", "pytorch_model.bin", "model.onnx", "onnx/model.onnx")
_NOT_A_MODEL = (
    "training_args",
    "optimizer",
    "scheduler",
    "rng_state",
    "adapter_model",
    "mmproj",
    "openvino_",
    "imatrix",
)
_SHARD = re.compile(r"-(\d+)-of-(\d+)(?=\.\w+$)")
_TOKENIZER = (
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "spiece.model",
    "tokenizer.model",
    "sentencepiece.bpe.model",
)
_CONFIG = re.compile(r"(\w*config\w*|modules|tokenizer|special_tokens_map|added_tokens)\.json")
_WIDTH_KEYS = ("hidden_size", "n_embd", "d_model", "dim")


class Sizes(NamedTuple):
    """What a model's files say about it.

    download_bytes: the weights, with the configuration and tokenizer that a load also fetches.
    weight_bytes: one whole set of weights.
    vector_dimensions: the width of an embedding, or None if the model states none.
    """

    download_bytes: int
    weight_bytes: int
    vector_dimensions: int | None


def _json(file: str, fetch: Fetch) -> Any:
    with located(file):
        return parse_json(decode(read_bytes(fetch(file), 100_000_000)))


def _weight_sets(files: Mapping[str, int]) -> dict[str, list[str]]:
    """Each whole set of weights, under the name that it would have unsharded."""
    sets = defaultdict(list)
    for file in sorted(files):
        name = _SHARD.sub("", re.sub(r"(?<=\.onnx)[_.]data(_\d+)?$|\.index\.json$", "", file))
        if name.endswith(_FORMATS) and not posixpath.basename(name).startswith(_NOT_A_MODEL):
            sets[name].append(file)
    return sets


def _choose(names: list[str], wanted: str | None) -> str:
    if wanted is not None:
        found = [name for name in names if wanted.lower() in name.lower()]
        ending = re.compile(rf"(?i)(^|\W){re.escape(wanted)}(\.\w+)?$")  # Q4_K is not Q4_K_M
        found = [name for name in found if ending.search(name)] or found
        if not found:
            raise InputError(f"no weights match {wanted!r}; it has {listed(names, 30)}")
    elif not names:
        raise InputError("no weights found; give model_download_bytes and model_resident_bytes yourself")
    else:
        top = [name for name in names if "/" not in name or name.endswith(".gguf")] or names
        best = next(suffix for suffix in _FORMATS if any(name.endswith(suffix) for name in top))
        found = [name for name in top if name.endswith(best)]
        found = [name for name in found if name in _USUAL][:1] or found
    if len(found) > 1:
        raise InputError(
            f"it offers several sets of weights; pick one with read_model(weights=): {listed(found, 30)}"
        )
    return found[0]


def _weight_files(files: Mapping[str, int], fetch: Fetch, folder: str, wanted: str | None) -> list[str]:
    prefix = f"{folder}/" if folder else ""
    sets = _weight_sets(
        {file.removeprefix(prefix): size for file, size in files.items() if file.startswith(prefix)}
    )
    name = _choose(list(sets), wanted)
    if name not in sets[name] and (index := f"{prefix}{name}.index.json") in files:
        shards = set(_json(index, fetch)["weight_map"].values())
        needed = {posixpath.join(posixpath.dirname(index), shard) for shard in shards}
    elif name not in sets[name] and (shard := _SHARD.search(sets[name][0])):
        numbers = (f"-{n:0{len(shard[1])}}-of-{shard[2]}" for n in range(1, int(shard[2]) + 1))
        needed = {prefix + _SHARD.sub(number, sets[name][0]) for number in numbers}
    else:
        needed = {prefix + file for file in sets[name] if file == name or name.endswith(".onnx")}
    if absent := sorted(file for file in needed if not files.get(file)):
        raise InputError(f"weights are missing, empty or of unknown size: {listed(absent)}")
    for file in needed:
        if files[file] < 200 and fetch(file).read_bytes().startswith(b"version https://git-lfs"):
            raise InputError(f"{file} is a Git LFS pointer, not the weights; run git lfs pull")
    return sorted(needed)


def _width(config: Mapping[str, Any]) -> int | None:
    # A model that generates text has no embedding width, unless pooling modules give it one.
    if any(
        re.search("LMHead|CausalLM|ConditionalGeneration", name) for name in config.get("architectures") or ()
    ):
        return None
    return next((config[key] for key in _WIDTH_KEYS if key in config), None)


def _pooled_width(config: Mapping[str, Any], token_width: int | None) -> int | None:
    """Each pooling mode that is switched on adds one vector to the output."""
    modes = sum(value is True for key, value in config.items() if key.startswith("pooling_mode_"))
    width = config.get("word_embedding_dimension") or config.get("embedding_dimension") or token_width
    return None if width is None else width * max(1, modes)


def measure(files: Mapping[str, int], fetch: Fetch, wanted: str | None) -> Sizes:
    """`files` gives each file's size, and `fetch` a local copy of a small one."""
    try:
        modules = _json("modules.json", fetch) if "modules.json" in files else []
        main = modules[0]["path"] if modules else ""
        weights = _weight_files(files, fetch, main, wanted)
        config_file = posixpath.join(main, "config.json")
        width = _width(_json(config_file, fetch)) if config_file in files else None
        for module in modules[1:]:
            kind, config_file = module["type"].rpartition(".")[2], f"{module['path']}/config.json"
            if kind == "Pooling" and config_file in files:
                width = _pooled_width(_json(config_file, fetch), width)
            elif kind == "Dense":
                weights += _weight_files(files, fetch, module["path"], None)
                width = _json(config_file, fetch)["out_features"]
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"its configuration files are not laid out as expected: {error!r}") from None
    folders = {"", *(module["path"] for module in modules)}
    support_bytes = 0
    for file, size in files.items():
        folder, name = posixpath.split(file)
        if folder in folders and (_CONFIG.fullmatch(name) or name in _TOKENIZER):
            support_bytes += size
    weight_bytes = sum(files[file] for file in weights)
    return Sizes(weight_bytes + support_bytes, weight_bytes, width)
