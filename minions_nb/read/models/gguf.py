"""A GGUF file's header, as the configuration that the model was converted from."""

import mmap
import struct
from pathlib import Path

from .attention import Config

# A value's layout, by its type's number in the format. Strings and arrays state their own lengths.
_LAYOUTS = dict(enumerate("BbHhIif?")) | {10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9
_FAMILIES = {
    **{name: name for name in ("llama", "qwen2", "qwen3", "gemma", "gemma2", "gemma3", "phi3", "granite")},
    **{name: name for name in ("smollm3", "cohere2", "gpt2")},
    "qwen2moe": "qwen2_moe",
    "qwen3moe": "qwen3_moe",
    "gpt-oss": "gpt_oss",
    "deepseek2": "deepseek_v2",
}
_KEYS = {
    "block_count": "num_hidden_layers",
    "embedding_length": "hidden_size",
    "attention.head_count": "num_attention_heads",
    "attention.head_count_kv": "num_key_value_heads",
    "attention.key_length": "head_dim",
    "attention.sliding_window": "sliding_window",
    "attention.sliding_window_pattern": "sliding_window_pattern",
    "attention.kv_lora_rank": "kv_lora_rank",
    "rope.dimension_count": "qk_rope_head_dim",
}


def _number(content: mmap.mmap, layout: str) -> int:
    number: int = struct.unpack(f"<{layout}", content.read(struct.calcsize(f"<{layout}")))[0]
    return number


def _value(content: mmap.mmap, kind: int) -> object:
    """An array, such as the vocabulary, is passed over and stands as an empty list."""
    if kind == _STRING:
        length = _number(content, "Q")
        text = content[content.tell() : content.tell() + min(length, 200)]
        content.seek(length, 1)
        return text.decode(errors="replace")
    if kind != _ARRAY:
        return _number(content, _LAYOUTS[kind])
    kind, count = _number(content, "I"), _number(content, "Q")
    if kind == _STRING:
        for _ in range(count):
            content.seek(_number(content, "Q"), 1)
    else:
        content.seek(count * struct.calcsize(f"<{_LAYOUTS[kind]}"), 1)
    return []


def _metadata(path: Path) -> dict[str, object]:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        try:
            magic, version, _, count = struct.unpack("<4sIQQ", content.read(24))
            if magic != b"GGUF" or version not in (2, 3):
                return {}
            return {
                str(_value(content, _STRING)): _value(content, _number(content, "I")) for _ in range(count)
            }
        except (struct.error, KeyError, ValueError, OverflowError):  # cut short, or of an unknown type
            return {}


def gguf_config(path: Path) -> Config:
    """Empty unless the file is a text generator of a known family."""
    metadata = _metadata(path)
    name = str(metadata.get("general.architecture"))
    own = {key.removeprefix(f"{name}."): value for key, value in metadata.items()}
    if name not in _FAMILIES or own.get("pooling_type"):
        return {}
    config = {_KEYS[key]: value for key, value in own.items() if key in _KEYS}
    if config.get("sliding_window") == 0 or name == "phi3":  # llama.cpp does not apply Phi's window
        config["sliding_window"] = None
    return config | {"model_type": _FAMILIES[name]}
