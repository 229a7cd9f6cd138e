import csv
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import minions_nb as mn
from minions_nb.read.model import catalogue
from minions_nb.read.weights import Repository, weight_bytes
from tests.common import FOUR, ROOT, python, refused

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
    assert weight_bytes(Repository(sizes, pytest.fail, most_graph_bytes=MB)) == 2 * GB


def test_a_later_module_is_never_taken_for_the_model(folder):
    modules = [{"path": ".", "type": "m.Transformer"}, {"path": "norm", "type": "m.LayerNorm"}]
    files = {"modules.json": modules, "onnx/model.onnx": graph(), "norm/model.safetensors": MB // 2}
    assert mn.read_model(folder(files)).weight_bytes == 1.5 * MB
