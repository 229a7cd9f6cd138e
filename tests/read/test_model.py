import csv
import json
import os
import struct
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import minions_nb as mn
from minions_nb.read.model import catalogue
from minions_nb.read.models.modules import measure
from minions_nb.read.models.weights import Repository, weight_files
from tests.common import FOUR, GIB, ROOT, python, refused

LOADED = list(csv.DictReader((ROOT / "tests/cases/models.csv").read_text().splitlines()))
MB, GB = 10**6, 10**9
SHARDS = {f"model-0000{n}-of-00002.safetensors": 2 * GB for n in (1, 2)}
INDEX = {"model.safetensors.index.json": {"weight_map": dict(zip("ab", SHARDS, strict=True))}}
CONFIG = {"config.json": {"hidden_size": 768}}


@pytest.fixture
def folder(write, tmp_path):
    """A model folder. A number makes a sparse file of that size."""

    def make(files):
        for name, content in files.items():
            path = write(f"model/{name}", "")
            if isinstance(content, int):
                os.truncate(path, content)
            else:
                path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return tmp_path / "model"

    return make


def agrees(model, row):
    assert model.vector_dimensions == (int(row["embedding_dimensions"] or 0) or None)
    assert model.weight_bytes == pytest.approx(int(row["weights_file_bytes"]), rel=0.001)
    assert model.download_bytes == pytest.approx(int(row["load_download_bytes"]), rel=0.02)


@pytest.mark.parametrize(
    "row", [row for row in LOADED if row["embedding_dimensions"]], ids=lambda r: r["model"]
)
def test_the_catalogue_agrees_with_loading(row):
    agrees(mn.read_model(row["model"]), row)


@pytest.mark.hub
@pytest.mark.parametrize("row", LOADED, ids=lambda row: row["model"])
def test_the_hub_agrees_with_loading(row):
    agrees(mn.read_model(row["model"], revision="main"), row)


@pytest.mark.hub
@pytest.mark.parametrize("model", catalogue(), ids=str)
def test_the_catalogue_is_what_the_hub_gives(model):
    assert mn.read_model(model.name, revision="main") == model


def test_one_set_of_weights_is_counted(folder):
    others = {"consolidated.safetensors": 4 * GB, "pytorch_model.bin": 4 * GB, "onnx/model.onnx": 4 * GB}
    model = mn.read_model(folder(SHARDS | INDEX | CONFIG | others | {"tokenizer.json": 1000}))
    assert (model.weight_bytes, model.vector_dimensions) == (4 * GB, 768)
    assert 1000 < model.download_bytes - 4 * GB < 2000


@pytest.mark.parametrize("index", [INDEX, {}])
def test_a_missing_shard_is_an_error(folder, index):
    with refused("missing.*00002-of-00002"):
        mn.read_model(folder(index | CONFIG | {"model-00001-of-00002.safetensors": GB}))


def test_a_dense_module_adds_weights_and_sets_the_width(folder):
    modules = [{"path": "", "type": "models.Transformer"}, {"path": "2_Dense", "type": "models.Dense"}]
    dense = {"2_Dense/config.json": {"out_features": 512}, "2_Dense/model.safetensors": 5000}
    model = mn.read_model(folder(CONFIG | dense | {"modules.json": modules, "model.safetensors": GB}))
    assert (model.weight_bytes, model.vector_dimensions) == (GB + 5000, 512)


def test_it_asks_which_quantisation(folder):
    path = folder({"m-Q4_K_M.gguf": GB, "m-Q8_0.gguf": 2 * GB})
    with refused("several sets.*Q4_K_M.*Q8_0"):
        mn.read_model(path)
    assert mn.read_model(path, weights="q8_0").weight_bytes == 2 * GB


def test_an_unknown_size_never_becomes_zero(folder, write):
    with refused("model: .*no weights found; give model_download_bytes"):
        FOUR.replace(model=folder(CONFIG))
    pointer = write("model/model.safetensors", "version https://git-lfs.github.com/spec/v1")
    with refused("Git LFS pointer"):
        mn.read_model(pointer.parent)
    with refused("vector_dimensions: is missing; text states no embedding width"):
        FOUR.replace(model=mn.Model("text", GB, GB))


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        name = self.path.rpartition("/")[2]
        status, code = {"gated": (403, "GatedRepo"), "missing": (404, "RepoNotFound")}.get(name, (name, ""))
        self.send_response(int(status))
        self.send_header("X-Error-Code", code)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.mark.parametrize(
    ("name", "offline", "message"),
    [
        ("a/gated", "0", "is gated"),
        ("a/missing", "0", "not found on the Hub"),
        ("a/503", "0", "failed to answer (HTTP 503); try again"),
        ("a/429", "0", "limiting requests"),
        ("a/b", "1", "cannot reach the Hub"),
    ],
)
def test_hub_failures_are_put_in_words(monkeypatch, tmp_path, name, offline, message):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_OFFLINE", offline)
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        last_line = python("-c", f"import minions_nb as mn; mn.read_model({name!r})").stderr.splitlines()[-1]
        server.shutdown()
    assert "InputError" in last_line and message in last_line


@pytest.mark.parametrize("top", ["", ".", "./"])
@pytest.mark.parametrize(
    ("pooling", "truncate_dim", "width"),
    [
        (
            {
                "pooling_mode_cls_token": True,
                "pooling_mode_mean_tokens": True,
                "pooling_mode_lasttoken": False,
            },
            None,
            1536,
        ),
        ({"pooling_mode": ["cls", "mean", "max"]}, None, 2304),
        ({"pooling_mode": "cls", "pooling_mode_max_tokens": True, "pooling_mode_lasttoken": True}, None, 768),
        ({"pooling_mode": ["cls", "mean"]}, 1000, 1000),
        ({"pooling_mode": "mean"}, 1000, 768),
    ],
)
def test_pooling_and_truncation_set_the_width(folder, top, pooling, truncate_dim, width):
    files = {
        "model.safetensors": GB,
        "modules.json": [{"path": top, "type": "m.Transformer"}, {"path": "./pool/", "type": "m.Pooling"}],
        "pool/config.json": pooling,
        "config_sentence_transformers.json": {"truncate_dim": truncate_dim},
    }
    model = mn.read_model(folder(CONFIG | files))
    assert (model.weight_bytes, model.vector_dimensions) == (GB, width)


def graph(*locations):
    """A megabyte that starts as an ONNX file does, and names its external data as one does."""
    entries = (b"\n\x08location\x12" + bytes([len(name)]) + name.encode() for name in locations)
    return (b"\x08\x09" + b"".join(entries)).ljust(MB, b"\0")


STALE = {"model.safetensors.index.json": {"weight_map": {"a": "model-00001-of-00009.safetensors"}}}
HEAD = {"head.safetensors": MB}


@pytest.mark.parametrize(
    ("files", "size"),
    [
        ({"model.onnx": graph("w.bin", "t/0", "w.bin"), "w.bin": GB, "t/0": GB, "x.data": GB}, 2 * GB + MB),
        ({"onnx/model.onnx": graph("./blob"), "onnx/blob": GB, "onnx/model_q4.onnx": MB} | HEAD, GB + MB),
        ({"model.onnx": graph(), "samples.zip": GB}, MB),
        ({"model.onnx": MB, "model.data": 2 * GB}, 2 * GB + MB),
        ({"model.onnx": MB, "model.onnx_data": GB, "model.onnx_data_1": GB}, 2 * GB + MB),
        ({"pytorch_model.bin": 2 * GB, "head.safetensors": GB}, 2 * GB),
        ({"m-Q4_0.gguf": 2 * GB} | HEAD, 2 * GB),
        ({"original/consolidated.pth": 2 * GB} | HEAD, 2 * GB),
        *(
            ({"m-Vision-Q4_0.gguf": 2 * GB, projector: GB}, 2 * GB)
            for projector in ("m.mmproj-f16.gguf", "MMPROJ-F16.gguf", "m-projector.gguf", "mm_projector.bin")
        ),
        (SHARDS | STALE, 4 * GB),
        (SHARDS | STALE | {"model-00001-of-00009.safetensors": GB, "model.safetensors": 3 * GB}, 3 * GB),
        (SHARDS | {"model-00001-of-00003.safetensors": GB}, 4 * GB),
        (SHARDS | INDEX | {"model-00001-of-00001.safetensors": GB}, 4 * GB),
    ],
)
def test_the_real_weights_are_found(folder, files, size):
    assert mn.read_model(folder(files)).weight_bytes == size


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"model.onnx": graph("gone.data")}, "missing.*gone.data"),
        ({"model.onnx": MB, "blob": GB}, "cannot tell.*blob"),
        ({"model.tflite": GB} | HEAD, "cannot tell.*model.tflite"),
        ({"m.gguf": 0} | HEAD, "several sets.*m.gguf"),
        ({"m.pth": GB, "head.safetensors": 200 * MB}, "several sets.*head.*m.pth"),
        ({"model.safetensors": MB, "pytorch_model.bin": GB}, "several sets"),
        ({"m.mmproj-f16.gguf": GB}, "no weights found"),
        (SHARDS | STALE | {"model-00001-of-00001.safetensors": GB}, "which set of shards"),
    ],
)
def test_doubtful_weights_are_refused(folder, files, message):
    with refused(message):
        mn.read_model(folder(files))


def test_a_large_remote_graph_is_not_fetched():
    sizes = {"model.onnx": GB, "model.onnx_data": GB}
    assert weight_files(Repository(sizes, pytest.fail, most_graph_bytes=MB)) == sizes.keys()


def test_a_later_module_is_never_taken_for_the_model(folder):
    modules = [{"path": ".", "type": "m.Transformer"}, {"path": "norm", "type": "m.LayerNorm"}]
    files = {"modules.json": modules, "onnx/model.onnx": graph(), "norm/model.safetensors": MB // 2}
    assert mn.read_model(folder(files)).weight_bytes == 1.5 * MB


def decoder(family, layers, heads, kv_heads, **more):
    shape = {"num_hidden_layers": layers, "num_attention_heads": heads, "num_key_value_heads": kv_heads}
    return {"architectures": ["AnyForCausalLM"], "model_type": family, **shape, **more}


def completions(model, **changes):
    job = {"records": 10, "input_tokens_per_record": 100, "output_tokens_per_record": 28} | changes
    return mn.Scenario(available_memory_bytes=["64 GiB"], model=model, shared_bytes_per_second=1e9, **job)


def cache_mib(model, tokens, **changes):
    room = mn.headroom(completions(model, context_tokens=tokens, **changes))
    return room["kv_cache_memory_bytes"].item() / 2**20


def with_config(folder, config):
    return mn.read_model(folder({"config.json": config, "model.safetensors": GIB}))


LLAMA_3 = decoder("llama", 32, 32, 8, hidden_size=4096)
DEEPSEEK_R1 = decoder("deepseek_v3", 61, 128, 128, hidden_size=7168, kv_lora_rank=512, qk_rope_head_dim=64)
GEMMA_3 = {
    "architectures": ["Gemma3ForConditionalGeneration"],
    "text_config": decoder("gemma3_text", 62, 32, 16, hidden_size=5376, head_dim=128, sliding_window=1024),
}
LINEAR = {"num_key_heads": 16, "num_value_heads": 32, "key_head_dim": 128, "value_head_dim": 128}
QWEN_3_NEXT = decoder("qwen3_next", 48, 16, 2, head_dim=256, linear_conv_kernel_dim=4) | {
    f"linear_{key}": value for key, value in LINEAR.items()
}
MAMBA = {"mamba_n_heads": 4, "mamba_d_head": 8, "mamba_d_state": 16, "mamba_n_groups": 1, "mamba_d_conv": 4}


def test_the_cache_matches_the_logs_of_llama_cpp(folder):
    assert cache_mib(with_config(folder, LLAMA_3), 8192) == 1024
    assert cache_mib(with_config(folder, DEEPSEEK_R1), 16_384) == 1098
    gemma = with_config(folder, GEMMA_3)
    no_window = gemma.kv_bytes_per_token + gemma.kv_window_bytes_per_token
    assert cache_mib(gemma, 32_768, kv_bytes_per_token=no_window) == 15_872
    assert cache_mib(gemma, 32_768) == 2560 + 416  # 10 layers keep all, and 52 keep 1,024 tokens


def small(family, **more):
    """Twelve layers of 256 bytes a token."""
    return decoder(family, 12, 4, 2, hidden_size=128, head_dim=32, **more)


@pytest.mark.parametrize(
    ("config", "full_layers"),
    [
        (small("mistral", sliding_window=64), 0),
        (small("mistral", sliding_window=None), 12),
        (small("qwen2", sliding_window=64, use_sliding_window=False, max_window_layers=5), 12),
        (small("qwen2", sliding_window=64, use_sliding_window=True, max_window_layers=5), 5),
        (small("gemma2", sliding_window=64), 6),
        (small("cohere2", sliding_window=64), 3),
        (small("gemma3_text", sliding_window=64, sliding_window_pattern=3), 4),
        (small("exaone4", sliding_window=64, sliding_window_pattern="LLLG"), 3),
        (small("gpt_oss", sliding_window=64, layer_types=["sliding_attention"] * 11 + ["full_attention"]), 1),
    ],
)
def test_which_layers_have_a_window(folder, config, full_layers):
    expected_bytes = 256 * (full_layers * 1024 + (12 - full_layers) * 64)
    assert cache_mib(with_config(folder, config), 1024) * 2**20 == expected_bytes


@pytest.mark.parametrize(
    ("config", "token_bytes", "state_bytes"),
    [
        (QWEN_3_NEXT, 12 * 2048, 75.375 * 2**20),
        (small("granitemoehybrid", layer_types=["mamba"] * 11 + ["attention"], **MAMBA), 256, 11 * 704 * 4),
        (small("lfm2", full_attn_idxs=[2, 5], conv_L_cache=3), 512, 10 * 256 * 4),
        ({"model_type": "gpt2", "n_layer": 12, "n_head": 12, "n_embd": 768}, 36_864, None),
        ({"model_type": "gemma3_text", "num_hidden_layers": 34, "sliding_window": 1024}, 5 * 4096, None),
    ],
)
def test_fixed_states_and_implied_figures(folder, config, token_bytes, state_bytes):
    model = with_config(folder, {"architectures": ["AnyLMHeadModel"]} | config)
    assert (model.kv_bytes_per_token, model.kv_state_bytes) == (token_bytes, state_bytes)


@pytest.mark.parametrize(
    "config",
    [
        small("tomorrows_model"),
        small("llama", is_encoder_decoder=True),
        small("llama", layer_types=["chunked_attention"] * 12),
        small("llama", layer_types=["full_attention"]),
        small("llama", layer_types=["linear_attention"] * 12),
        small("gemma2"),
        small("qwen3_next"),
        small("granitemoehybrid", **MAMBA),
        small("deepseek_v3"),
        small("qwen3") | {"head_dim": None},
        small("qwen2") | {"num_key_value_heads": None},
        small("llama") | {"num_key_value_heads": [2] * 12},
        small("llama") | {"num_hidden_layers": 0},
        small("llama", text_config="none"),
    ],
)
def test_a_cache_that_cannot_be_sized_is_asked_for(folder, config):
    with refused("kv_bytes_per_token: is missing; the KV cache of model cannot be sized"):
        completions(with_config(folder, config))


def test_an_embedding_model_has_no_cache(folder):
    modules = [{"path": "", "type": "m.Transformer"}, {"path": "pool", "type": "m.Pooling"}]
    folder({"modules.json": modules, "pool/config.json": {"word_embedding_dimension": 4096}})
    assert with_config(folder, LLAMA_3).given[-1] == "vector_dimensions"


@pytest.mark.parametrize(
    "figures",
    [
        {"kv_bytes_per_token": 0},
        {"kv_state_bytes": 8},
        {"kv_bytes_per_token": 8, "kv_window_tokens": 8},
        {"kv_bytes_per_token": 8, "kv_window_bytes_per_token": 8},
    ],
)
def test_half_a_cache_is_refused(figures):
    with refused("kv_"):
        mn.Model("mine", GB, GB, **figures)


def gguf(family, **numbers):
    """A header with a vocabulary before the figures that matter."""

    def text(words):
        return struct.pack("<Q", len(words)) + words.encode()

    entries = [
        text("general.architecture") + struct.pack("<I", 8) + text(family),
        text("tokenizer.ggml.tokens") + struct.pack("<IIQ", 9, 8, 2) + text("a") + text("bc"),
        text("tokenizer.ggml.scores") + struct.pack("<IIQff", 9, 6, 2, 0.5, 0.5),
        *(
            text(f"{family}.{key.replace('__', '.')}") + struct.pack("<II", 4, n)
            for key, n in numbers.items()
        ),
    ]
    return b"GGUF" + struct.pack("<IQQ", 3, 0, len(entries)) + b"".join(entries)


def test_a_gguf_file_describes_itself(folder):
    shape = {"block_count": 32, "embedding_length": 4096}
    shape |= {"attention__head_count": 32, "attention__head_count_kv": 8}
    files = {
        "whole.gguf": gguf("llama", **shape),
        "pooled.gguf": gguf("llama", pooling_type=1, **shape),
        "cut.gguf": gguf("llama", **shape)[:-3],
        "unknown.gguf": gguf("rwkv7", **shape),
    }
    path = folder(files)
    assert [mn.read_model(path, weights=name).kv_bytes_per_token for name in files] == [2**17, *[None] * 3]
    remote = Repository({"m.gguf": GB}, pytest.fail, most_graph_bytes=MB)
    assert measure(remote, None).cache.kv_bytes_per_token is None


@pytest.mark.parametrize("suffix", [".json", ".toml"])
@pytest.mark.parametrize("config", [GEMMA_3, QWEN_3_NEXT, small("mistral", sliding_window=64)])
def test_a_cache_is_saved_with_its_scenario(folder, tmp_path, config, suffix):
    s = completions(with_config(folder, config))
    assert mn.read_scenario(s.save(tmp_path / f"s{suffix}")).model_sizes == s.model_sizes


def test_a_catalogue_model_is_swept_and_solved():
    s = completions("SmolLM2-1.7B-Instruct")
    needs = mn.sweep(s, context_tokens=[1024, 2048])["required_memory_bytes_per_worker"]
    assert needs.diff().iloc[1] == 1024 * 24 * 2 * 32 * 64 * 2
    assert mn.solve(s, "context_tokens").value == (62 * GIB - s.model_resident_bytes) // 196_608
