"""Jobs other than embeddings."""

import math

import pandas as pd
import pytest

import minions_nb as mn
from tests.common import EARLIEST, FOUR, GIB, refused

LLM = mn.Model("llm", "5 GB", "5 GiB", kv_bytes_per_token="128 KiB")
CHAT = mn.Scenario(
    available_memory_bytes=["16 GiB", "24 GiB"],
    model=LLM,
    cached_workers=2,
    records=6400,
    input_tokens_per_record="4,096 tokens",
    output_tokens_per_record=32,
    input_tokens_per_second="2668.73 tok/s",
    output_tokens_per_second="426.94 t/s",
    shared_bytes_per_second="1000 TB/s",
    throughput_error=0,
)


def test_any_output_needs_no_dimensions():
    s = FOUR.replace(output_bytes_per_record="10 kB")
    assert (s.vector_dimensions, mn.calculate(s)["raw_output_bytes"]) == (None, 10**10)
    assert "2 kB in and 10 kB out" in mn.plot.bound(s).footer
    assert mn.sweep(s, output_bytes_per_record=[1, 2])["raw_output_bytes"].tolist() == [10**6, 2 * 10**6]


def test_prompt_and_generation_take_their_own_time():
    s = CHAT.replace(
        workers=1, cached_workers=1, records=32, concurrent_records=32, available_memory_bytes="192 GiB"
    )
    assert s.records_per_task == 32
    assert [mn.forecast(s).summary["p50_seconds"], mn.budget(s)[EARLIEST].item()] == pytest.approx(
        [51.5] * 2, abs=0.05
    )


def test_the_cache_follows_the_tokens_and_is_shown_apart():
    row = mn.headroom(CHAT.replace(context_tokens=8192, concurrent_records=3)).iloc[0]
    parts = ["weights_memory_bytes", "kv_cache_memory_bytes", "working_memory_bytes", "headroom_bytes"]
    assert (row[parts] / GIB).tolist() == [5, 3, 2, 6]
    grid = mn.sweep(CHAT, output_tokens_per_record=[32, 4096, 100_000])
    assert grid["usable_workers"].tolist() == [2, 2, 1]
    assert grid[EARLIEST].tolist() == pytest.approx(
        [mn.budget(CHAT.replace(output_tokens_per_record=n))[EARLIEST].item() for n in (32, 4096, 100_000)]
    )


def test_windows_and_fixed_state():
    model = LLM.replace(
        kv_bytes_per_token=10, kv_window_bytes_per_token=100, kv_window_tokens=5000, kv_state_bytes=7
    )
    s = CHAT.replace(model=model, extra_memory_bytes=0)
    needs = mn.sweep(s, context_tokens=[4500, 9000])["required_memory_bytes_per_worker"] - 5 * GIB
    assert needs.tolist() == [4500 * 110 + 7, 9000 * 10 + 5000 * 100 + 7]
    assert s.replace(kv_bytes_per_token=1).required_memory_bytes == 5 * GIB + 4128
    assert mn.solve(s.replace(model=model.replace(kv_bytes_per_token=0)), "context_tokens").value == math.inf


def test_the_longest_context_and_the_most_records_that_fit():
    answer = mn.solve(CHAT, "context_tokens")
    assert answer.value == 9 * 8192 and "139,264 on the roomiest 1" in answer.reason
    assert mn.solve(CHAT.replace(context_tokens=8192), "concurrent_records").value == 9
    assert mn.solve(CHAT.replace(extra_memory_bytes="19 GiB"), "context_tokens").value is None


def test_rates_by_chip_with_an_other_and_by_column():
    fleet = pd.DataFrame(
        {
            "host": list("abc"),
            "memory": 64,
            "chip": ["M1", "M9", "M1"],
            "output_tokens_per_second": [None, None, 8],
        }
    )
    s = CHAT.replace(fleet=fleet, input_tokens_per_record=0, output_tokens_per_second={"M1": 32, "other": 64})
    assert s.replace(input_tokens_per_second=None).hosts.records_per_second.tolist() == [1, 2, 0.25]


@pytest.mark.parametrize("suffix", [".json", ".toml"])
def test_it_saves_like_any_scenario(tmp_path, suffix):
    fleet = [{"host": "a", "memory": 64, "site": "north", "timezone": "Asia/Tokyo", "attendance": 0.9}]
    s = CHAT.replace(
        fleet=fleet, cached_workers=0, sites={"north": {"link_bytes_per_second": "1 Gbit/s"}}, timezone="UTC"
    )
    again = mn.read_scenario(s.save(tmp_path / f"s{suffix}"))
    assert (again, hash(again), again.sites) == (
        s,
        hash(s),
        {"north": {"link_bytes_per_second": 125_000_000}},
    )


@pytest.mark.parametrize(
    ("s", "change", "message"),
    [
        (
            CHAT,
            {"model": mn.Model("odd", 1, 1)},
            "kv_bytes_per_token: is missing; the KV cache of odd cannot be sized",
        ),
        (CHAT, {"kv_bytes_per_token": 0}, "must be above 0"),
        (CHAT, {"context_tokens": 4000}, "less than a record's own 4,128"),
        (CHAT, {"vector_dimensions": 8}, "is for embeddings"),
        (CHAT, {"input_tokens_per_record": None}, "input_tokens_per_record: is missing"),
        (CHAT, {"records_per_second": "21 tok/s"}, "cannot read"),
        (FOUR, {"concurrent_records": 4}, "sizes a KV cache"),
        (FOUR, {"output_tokens_per_second": 4}, "needs output_tokens_per_record"),
    ],
)
def test_what_cannot_be_sized_is_asked_for(s, change, message):
    with refused(message):
        s.replace(**change)


def test_a_prompt_with_no_rate_is_not_free():
    with refused("input_tokens_per_second and output_tokens_per_second: no rate for Mac 1"):
        mn.forecast(CHAT.replace(input_tokens_per_second=None))
    assert not CHAT.replace(model=LLM.replace(name="another")).has_throughput


def test_a_table_of_completions_under_everyday_headings():
    job = {"available_memory_bytes": "16 GiB", "workers": 2, "model": LLM, "records": 10, "link": "1 Gbit/s"}
    tokens = {"Prompt tokens": [4000, 8000], "Output tokens": 192, "Concurrency": 4}
    needed = mn.budget(pd.DataFrame(job | tokens))["required_memory_bytes_per_worker"]
    alone = mn.budget(pd.DataFrame(job | tokens).assign(Concurrency=1))["required_memory_bytes_per_worker"]
    assert (needed - alone).tolist() == [3 * 4192 * 2**17, 3 * GIB]
    with refused("did you mean 'context_tokens'"):
        mn.budget(pd.DataFrame(job | tokens | {"n_ctx": 16384}))


@pytest.mark.parametrize("unit", [" tokens-per-sec", " ± 0.2", "±0.20 t/s", " +/- 0.2", " tokens/s", " TPS"])
def test_a_token_rate_as_benchmarks_print_it(unit):
    assert CHAT.replace(output_tokens_per_second=f"21.345{unit}").output_tokens_per_second == 21.345
