"""Charts, explorers, actions and the review, for jobs that are not embeddings and for fleets with sites."""

import numpy as np
import pytest

import minions_nb as mn
from minions_nb.cli import main
from minions_nb.deadline.inverse import best_first
from minions_nb.sensitivity import sensitivity
from tests.common import EARLIEST, GIB, OFFICE, ROOT, refused
from tests.report.test_review import first_screen, words

SITES_FILE = ROOT / "data/scenarios/three_sites.toml"
COMPLETION = mn.read_scenario(SITES_FILE)


def transcription(links, home=0, **changes):
    """Four Macs at a site for each link."""
    fleet = [{"site": site} for site in links for _ in range(4)] + [{"link_bytes_per_second": 1e4}] * home
    return mn.Scenario(
        fleet=[{"host": f"m{i}", "memory": 16} | mac for i, mac in enumerate(fleet)],
        sites={site: {"link_bytes_per_second": link} for site, link in links.items()} or None,
        model=mn.Model("speech", "1 MB", "1 GB"),
        records=2000,
        input_bytes_per_record="999 kB",
        output_bytes_per_record="1 kB",
        records_per_second=1,
        records_per_task=1,
        shared_bytes_per_second="100 GB/s",
        throughput_error=0,
    ).replace(**changes)


SLOW = transcription({"North": "100 kB/s"})
FAST = transcription({"North": "10 GB/s"})


@pytest.mark.parametrize(
    ("s", "opening"),
    [
        (SLOW, "The link of North holds the job back"),
        (FAST, "No link binds"),
        (FAST.replace(shared_bytes_per_second="100 kB/s"), "The shared link holds the job back"),
        (transcription({}, home=3), "Each home worker's own link holds the job back"),
        (transcription({"shared": "100 kB/s"}), "The link of shared (site) holds the job back"),
    ],
)
def test_the_sites_chart_names_the_link_that_binds(s, opening):
    assert mn.plot.sites(s).finding.startswith(opening)


def test_a_site_that_never_gets_the_model_has_a_full_link():
    s = transcription({"a": "10 GB/s", "b": "100 kB/s"}, model_download_bytes="1 GB")
    chart = mn.plot.sites(s)
    assert chart.data.loc["b", ["records_share", "link_use_share"]].tolist() == pytest.approx([0, 1])
    assert "the link of b is 100% full" in chart.finding


def test_many_sites_share_a_row_and_no_work_is_lost():
    chart = mn.plot.sites(transcription({f"s{i}": 1e6 * (i + 1) for i in range(30)}))
    [ax] = chart.figure.axes
    [bars] = (marks for marks in ax.collections if marks.get_label() == "work")
    whole = ax.get_xticks()[1] / (float(ax.get_xticklabels()[1].get_text().strip("%")) / 100)
    assert sum(path.vertices[:, 0].max() for path in bars.get_paths()) == pytest.approx(whole)
    assert [text.get_text() for text in ax.get_yticklabels()][-2:] == ["10 other sites", "Shared link"]


def test_headroom_draws_the_three_parts_even_where_nothing_fits():
    s = COMPLETION.replace(context_tokens=2**16, kv_bytes_per_token="128 KiB", model_resident_bytes="3 GiB")
    bars = {marks.get_label(): marks for marks in mn.plot.headroom(s).figure.axes[0].collections}
    parts = [bars[name].get_paths()[0].vertices[:, 0] for name in ("weights", "KV cache", "working memory")]
    assert [(x.min() / GIB, x.max() / GIB) for x in parts] == [(0, 3), (3, 67), (67, 69)]


def test_footers_use_the_jobs_own_words_and_are_drawn_whole():
    for chart in (mn.plot.bound(COMPLETION), mn.plot.times(mn.forecast(COMPLETION, 4))):
        for said in ("1,500 tokens in and 200 tokens out", "lisbon 20 Mbit/s", "90%", "Europe/London"):
            assert said in chart.footer
        footer = chart.figure.texts[-1]
        assert footer.get_text().split() == chart.footer.split()
        assert footer.get_window_extent().x1 < chart.figure.bbox.x1
    assert "come to all its windows" in mn.plot.bound(COMPLETION).footer
    assert "999 kB in and 1 kB out" in mn.plot.burndown(SLOW).footer


def test_each_part_of_the_transfers_takes_the_sites_link():
    assert mn.plot.transfer(SLOW).data["link_seconds"].tolist() == pytest.approx([40, 19980, 20])


def test_only_a_link_that_binds_is_an_action():
    table = mn.rank(SLOW)
    assert table.loc["Link of North at 1.6 Mbit/s", "p50_seconds"] == pytest.approx(10_020, rel=0.01)
    assert not any("Shared" in label for label in table.index)
    labels = mn.rank(FAST.replace(shared_bytes_per_second="100 kB/s")).index
    assert "Shared link at 1.6 Mbit/s" in labels and not any("North" in label for label in labels)
    assert "Tokens out cut to 100" in mn.rank(COMPLETION, runs=4).index


def test_sensitivity_moves_a_sites_link():
    faster = mn.budget(transcription({"North": "200 kB/s"}))[EARLIEST].item()
    assert sensitivity(SLOW).loc["link of North", "high_seconds"] == pytest.approx(faster)


def test_sensitivity_keeps_tokens_within_the_context_and_counts_their_memory():
    table = sensitivity(COMPLETION.replace(context_tokens=1700, concurrent_records=100))
    assert table.loc["context_tokens", "low"] == 1700
    assert np.isinf(table.loc[["input_tokens_per_record", "concurrent_records"], "high_seconds"]).all()


def test_the_best_macs_are_not_those_behind_a_slow_link():
    s = transcription({"slow": "100 kB/s", "fast": "1 GB/s"})
    assert best_first(s).site.tolist() == ["fast"] * 4 + ["slow"] * 4


@pytest.mark.parametrize("name", ["budget", "headroom", "fleet", "sweep", "forecast"])
@pytest.mark.parametrize("s", [SLOW, COMPLETION.replace(context_tokens=2000)], ids=["bytes", "tokens"])
def test_explorers_have_this_jobs_controls(name, s):
    explorer = getattr(mn.explore, name)(s, **({"runs": 2} if name == "forecast" else {}))
    assert explorer.error is None and "vector_dimensions" not in explorer.controls
    assert ("concurrent_records" in explorer.controls) == (s is not SLOW)


@pytest.mark.parametrize("axis", ["input_tokens_per_record", "output_tokens_per_record", "context_tokens"])
def test_an_axis_of_tokens_stays_within_the_context(axis):
    assert mn.explore.sweep(COMPLETION.replace(context_tokens=1777), y=axis).error is None


def test_a_sites_link_has_a_slider():
    explorer = mn.explore.budget(SLOW)
    explorer.controls["link of North"].value = "200 kB/s"
    assert explorer.scenario == transcription({"North": "200 kB/s"})
    assert explorer.chart.finding == mn.plot.budget(explorer.scenario).finding


def test_another_jobs_slider_is_refused():
    with refused("is for embeddings"):
        mn.explore.budget(SLOW, ["vector_dimensions"])
    with refused("KV cache"):
        mn.explore.headroom(OFFICE, ["concurrent_records"])


def test_an_uploaded_inventory_need_not_have_every_site():
    explorer = mn.explore.fleet(COMPLETION)
    explorer.controls["fleet"].value = COMPLETION.fleet.query("site == 'london'")
    assert explorer.error is None and list(explorer.scenario.sites) == ["london"]
    assert "lisbon, toronto" in explorer.note_on("fleet")
    assert not any("mpnet" in name for name in explorer.controls["model"].options)


@pytest.mark.parametrize("s", [COMPLETION, OFFICE], ids=["completion", "embedding"])
def test_every_model_on_offer_can_do_the_job(s):
    explorer = mn.explore.fleet(s)
    for model in explorer.controls["model"].options.values():
        explorer.controls["model"].value = model
        assert explorer.error is None and explorer.scenario.model_sizes == model


def test_the_review_of_the_example(tmp_path):
    assert main(["review", str(SITES_FILE), "-o", str(tmp_path / "r.html")]) == 0
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "Link that binds  The link of lisbon" in first_screen(page)
    for said in (
        "24 Macs; link 20 Mbit/s",
        "America/Toronto (5)",
        "M4 Max: 400 tok/s",
        "What to change first",
    ):
        assert said in words(page)
    assert "vectors_per_record" not in words(page)


def test_the_review_says_how_the_inventory_was_read(tmp_path):
    fleet = [
        {"Computer Name": name, "RAM": size, "Desk": 4} for name, size in (("a", "16 GB"), ("b", "64 GB"))
    ]
    s = OFFICE.replace(fleet=fleet, records_per_second=None, model_resident_bytes="9 GiB")
    page = mn.review(s, tmp_path / "r.html").read_text("utf-8")
    assert "<td>RAM</td><td>memory_bytes</td>" in page and "Not used: Desk." in page
    assert "macOS 26 would admit 1 Mac" in first_screen(page)
    assert "concurrent_records" not in words(page)
