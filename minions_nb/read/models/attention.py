"""The KV cache of one record, from a model's configuration.

Only known families are sized: new ones often use the usual keys and keep something else.
"""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

Config = Mapping[str, object]

CACHE_BYTES = 2  # for each number in a key or a value
STATE_BYTES = 4  # runtimes keep a recurrent state at 32 bits, whatever the cache has
FULL, WINDOW, STATE = "full_attention", "sliding_attention", "linear_attention"
_KINDS = {FULL: FULL, "attention": FULL, WINDOW: WINDOW, STATE: STATE, "mamba": STATE, "conv": STATE}
_OLDER_KEYS = {"n_layer": "num_hidden_layers", "n_head": "num_attention_heads", "n_embd": "hidden_size"}

_LATENT = ("deepseek_v2", "deepseek_v3", "kimi_k2", "glm4_moe_lite")
_GATED_DELTA = ("qwen3_next", "qwen3_5", "qwen3_5_moe")
_ALL_WINDOWS = ("mistral", "ministral", "ministral3", "mixtral", "phi3", "starcoder2")
# Where the configuration does not list its layers, one in so many keeps every token.
_PERIODS = {"gemma2": 2, "gpt_oss": 2, "gemma3": 6, "cohere2": 4, "olmo3": 4, "exaone4": 4}
_UNGROUPED = ("llama", "gpt2", "gpt_neox", "opt", "phi", "phi3", "olmo", "olmo2", "olmo3", "granite")
_OWN_HEAD_SIZE = ("qwen3", "qwen3_vl", "gemma", "gemma2", "gpt_oss", "glm4", "ministral3", *_GATED_DELTA)
_FAMILIES = {
    *(*_LATENT, *_GATED_DELTA, *_ALL_WINDOWS, *_PERIODS, *_UNGROUPED, *_OWN_HEAD_SIZE),
    *("qwen2", "qwen2_moe", "qwen2_vl", "qwen2_5_vl", "qwen3_moe", "qwen3_vl_moe"),
    *("smollm3", "cohere", "glm4_moe", "granitemoe", "granitemoehybrid", "lfm2"),
}
# A nested configuration leaves out whatever equals its family's default.
_DEFAULTS = {
    "gemma3": {"num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256},
    "mistral": {"sliding_window": 4096},
    "ministral": {"sliding_window": 4096},
}


class Cache(NamedTuple):
    """As a Model's fields of the same names. All are None where the architecture cannot be sized."""

    kv_bytes_per_token: int | None = None
    kv_window_bytes_per_token: int | None = None
    kv_window_tokens: int | None = None
    kv_state_bytes: int | None = None


def _count(config: Config, key: str, otherwise: int | None = None) -> int:
    value = otherwise if config.get(key) is None else config[key]
    if type(value) is not int or value <= 0:
        raise LookupError(key)
    return value


def _layers(config: Config, family: str) -> Counter[str]:
    """How many layers there are of each kind."""
    count = _count(config, "num_hidden_layers")
    if (listed := config.get("layer_types")) is not None:
        if not isinstance(listed, list) or len(listed) != count:
            raise LookupError("layer_types")
        return Counter(_KINDS[str(kind)] for kind in listed)
    if family in _GATED_DELTA:
        full = count // _count(config, "full_attention_interval", 4)
        return Counter({FULL: full, STATE: count - full})
    if family == "lfm2" and isinstance(places := config.get("full_attn_idxs"), list):
        return Counter({FULL: len(places), STATE: count - len(places)})
    if family in ("lfm2", "granitemoehybrid"):
        raise LookupError("layer_types")
    full = _layers_without_window(config, family, count)
    return Counter({FULL: full, WINDOW: count - full})


def _layers_without_window(config: Config, family: str, count: int) -> int:
    if config.get("sliding_window", "not stated") is None:
        return count
    if family in _ALL_WINDOWS:
        return 0 if "sliding_window" in config else count
    if family in _PERIODS:
        pattern = config.get("sliding_window_pattern")
        if isinstance(pattern, str) and pattern and set(pattern) <= set("LG"):  # local or global
            return (pattern * count)[:count].count("G")
        return count // _count(config, "sliding_window_pattern", _PERIODS[family])
    if not config.get("use_sliding_window"):
        return count
    if family in ("qwen2", "qwen3", "qwen2_vl", "qwen2_5_vl"):
        return min(count, _count(config, "max_window_layers"))
    raise LookupError("layer_types")


def _numbers_per_token(config: Config, family: str) -> int:
    """What one layer of attention keeps: a key and a value for each KV head, or one latent vector."""
    if family in _LATENT:
        return _count(config, "kv_lora_rank") + _count(config, "qk_rope_head_dim")
    heads = _count(config, "num_attention_heads")
    kv_heads = _count(config, "num_key_value_heads", heads if family in _UNGROUPED else None)
    if config.get("head_dim") is None and family not in _OWN_HEAD_SIZE:
        return 2 * kv_heads * (_count(config, "hidden_size") // heads)
    return 2 * kv_heads * _count(config, "head_dim")


def _numbers_in_state(config: Config, family: str) -> int:
    """What one recurrent layer keeps: a matrix for each head, and its convolution's last inputs."""
    if family in _GATED_DELTA:
        key = _count(config, "linear_key_head_dim")
        values = _count(config, "linear_num_value_heads") * _count(config, "linear_value_head_dim")
        channels = values + 2 * key * _count(config, "linear_num_key_heads")
        return values * key + channels * (_count(config, "linear_conv_kernel_dim") - 1)
    if family == "granitemoehybrid":
        state = _count(config, "mamba_d_state")
        values = _count(config, "mamba_n_heads") * _count(config, "mamba_d_head")
        channels = values + 2 * state * _count(config, "mamba_n_groups")
        return values * state + channels * (_count(config, "mamba_d_conv") - 1)
    return _count(config, "hidden_size") * (_count(config, "conv_L_cache") - 1)


def kv_cache(config: Config) -> Cache:
    """32 layers with 8 KV heads of 128 keep 32 x 2 x 8 x 128 x 2 bytes, or 128 KiB, for each token."""
    text = config.get("text_config") or config
    if not isinstance(text, Mapping) or config.get("is_encoder_decoder"):
        return Cache()
    family = str(text.get("model_type") or config.get("model_type")).removesuffix("_text")
    if family not in _FAMILIES:
        return Cache()
    stated = {_OLDER_KEYS.get(key, str(key)): value for key, value in text.items()}
    config = _DEFAULTS.get(family, {}) | stated
    try:
        layers, token_bytes = _layers(config, family), _numbers_per_token(config, family) * CACHE_BYTES
        return Cache(
            layers[FULL] * token_bytes,
            layers[WINDOW] * token_bytes or None,
            _count(config, "sliding_window") if layers[WINDOW] else None,
            layers[STATE] * _numbers_in_state(config, family) * STATE_BYTES if layers[STATE] else None,
        )
    except LookupError:  # a figure that it needs is absent, or is not a count
        return Cache()
