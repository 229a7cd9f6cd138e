"""A model's sizes and the width of its output, followed through its sentence-transformers modules."""

import posixpath
import re
from typing import NamedTuple

from ...basics.errors import InputError
from .attention import Cache, kv_cache
from .gguf import gguf_config
from .weights import Repository, has_weights, weight_files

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
    cache: the KV cache of a model that generates text.
    """

    download_bytes: int
    weight_bytes: int
    vector_dimensions: int | None
    cache: Cache


def _token_width(module: Repository) -> int | None:
    config = module.json("config.json")
    # A model that generates text has no embedding width, unless pooling modules give it one.
    if any(
        re.search("LMHead|CausalLM|ConditionalGeneration", name) for name in config.get("architectures") or ()
    ):
        return None
    return next((config[key] for key in _WIDTH_KEYS if key in config), None)


def _pooled_width(module: Repository, token_width: int | None) -> int | None:
    """Each pooling mode adds one vector to the output. Named modes outrank the older switches."""
    config = module.json("config.json")
    switches = [key for key, on in config.items() if key.startswith("pooling_mode_") and on]
    modes = config.get("pooling_mode") or switches or "mean"
    width = config.get("embedding_dimension") or config.get("word_embedding_dimension") or token_width
    return None if width is None else width * (1 if isinstance(modes, str) else len(modes))


def _cache(module: Repository, first_file: str) -> Cache:
    """A GGUF file describes itself, where it is at hand."""
    is_at_hand = first_file.endswith(".gguf") and module.sizes[first_file] <= module.most_graph_bytes
    own = gguf_config(module.fetch(first_file)) if is_at_hand else {}
    return kv_cache(own or module.json("config.json"))


def _modules(repository: Repository) -> list[tuple[str, str]]:
    """Each module's folder and kind, in order. The top folder is "", however it is written."""
    modules = [
        (posixpath.normpath(module["path"]), module.get("type", "").rpartition(".")[2])
        for module in repository.json("modules.json")
    ]
    return [("" if folder == "." else folder, kind) for folder, kind in modules] or [("", "Transformer")]


def _measure(repository: Repository, wanted: str | None) -> Sizes:
    (main, _), *later = _modules(repository)
    folders = {"", main, *(folder for folder, _ in later)}
    module = repository.under(main, without=folders - {""})
    files, width = weight_files(module, wanted), _token_width(module)
    weights, cache = module.bytes_of(files), _cache(module, min(files))
    for folder, kind in later:
        module = repository.under(folder)
        if kind == "Dense" or (folder not in ("", main) and has_weights(module)):
            weights += module.bytes_of(weight_files(module))
        if kind == "Pooling":
            width = _pooled_width(module, width)
        elif kind == "Dense":
            width = module.json("config.json")["out_features"]
    if most := repository.json("config_sentence_transformers.json").get("truncate_dim"):
        width = min(width or most, most)
    support = (
        posixpath.join(folder, name)
        for folder, name in map(posixpath.split, repository.sizes)
        if folder in folders and (_CONFIG.fullmatch(name) or name in _TOKENIZER)
    )
    return Sizes(weights + repository.bytes_of(support), weights, width, Cache() if width else cache)


def measure(repository: Repository, wanted: str | None) -> Sizes:
    try:
        return _measure(repository, wanted)
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"its configuration files are not laid out as expected: {error!r}") from None
