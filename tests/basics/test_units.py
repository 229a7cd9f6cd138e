import random
from datetime import timedelta

import numpy as np
import pytest

import minions_nb as mn
from minions_nb.basics import units
from tests.common import BOUND, FOUR, GIB, refused

KINDS = [kind for kind in vars(units).values() if isinstance(kind, units.Kind)]


@pytest.mark.parametrize(
    ("kind", "typed", "value"),
    [
        (units.SIZE, ["16 GB", "16 gb", "16GB", "16,000 MB", 16e9, np.int64(16 * 10**9)], 16 * 10**9),
        (
            units.SIZE,
            ["1,500 MB", "1,5 GB", "1.5 GB", "1.500 GB", "1 500 MB", "１.５ GB", "1.5e9"],
            1_500_000_000,
        ),
        (units.SIZE, ["16 GiB", "16384 MiB"], 16 * GIB),
        (units.INSTALLED_MEMORY, ["16 GB", "16 GiB", "16384 MB"], 16 * GIB),
        (units.LINK, ["500 Mbps", "500 Mbit/s", "500 Mb/s", "0.5 Gbit/s", "62.5 MB/s"], 62_500_000),
        (units.COUNT, ["40M", "40 million", "40,000,000", "40.000.000", "4000万", 4e7], 40_000_000),
        (units.RATE, ["86.4k/day", "60/min", "1 rps", "3600 records per hour"], 1),
        (units.DURATION, ["36h", "1d 12h", "1.5 days", "36:00:00", "129600", timedelta(hours=36)], 129_600),
        (units.FRACTION, ["25%", "0,25", "1/4"], 0.25),
        (units.COMPONENT, ["binary", "1/8", 0.125], 0.125),
    ],
)
def test_spellings_of_one_value(kind, typed, value):
    assert [kind.parse(text) for text in typed] == [value] * len(typed)


@pytest.mark.parametrize(
    ("change", "seconds"),
    [
        ({"shared_bytes_per_second": "500 Mbps"}, 337.152),
        ({"shared_bytes_per_second": "500 MB/s"}, 42.144),
        ({"bytes_per_component": "base64"}, 220.96),
    ],
)
def test_units_reach_the_bound(change, seconds):
    assert mn.budget(FOUR.replace(**change))[BOUND].item() == pytest.approx(seconds, rel=1e-12)


@pytest.mark.parametrize(
    ("kind", "typed", "message"),
    [
        (units.LINK, "500 mb/s", "ambiguous.*500 Mbit/s.*500 MB/s"),
        (units.LINK, "1 GB", "cannot read"),
        (units.SIZE, "4 Gb", "may mean bits"),
        (units.SIZE, "8h", "cannot read"),
        (units.COUNT, "1.500", "ambiguous"),
        (units.COUNT, "10 2000", "cannot read"),
        (units.COUNT, 1.5, "whole number"),
        (units.COUNT, True, "cannot read"),
        (units.COUNT, float("nan"), "cannot read"),
        (units.DURATION, "3M", "cannot read"),
        (units.DURATION, "2h-3h", "cannot read"),
        (units.DURATION, "8:30", "cannot read"),
    ],
)
def test_no_guessing(kind, typed, message):
    with refused(message):
        kind.parse(typed)


@pytest.mark.parametrize(
    "kind", [units.SIZE, units.MEMORY, units.LINK, units.COUNT, units.RATE, units.DURATION]
)
def test_what_is_shown_can_be_typed_back(kind):
    rng = random.Random(0)
    for _ in range(500):
        value = round(10 ** rng.uniform(0, 14))
        assert kind.parse(kind.show(value)) == pytest.approx(value, rel=0.006)
        assert 0.988 * value < kind.parse(kind.limit(value, up=False)) <= value
        assert value <= kind.parse(kind.limit(value, up=True)) < 1.012 * value


def test_any_locale_gives_the_same_size():
    rng = random.Random(1)
    for _ in range(500):
        hundredths, (group, mark) = rng.randrange(1, 10**9), rng.choice([",.", ".,", " ,", "'.", "\u202f,"])
        text = f"{hundredths // 100:,}".replace(",", group) + f"{mark}{hundredths % 100:02}"
        assert units.SIZE.parse(f"{text} MB") == hundredths * 10**4


def test_noise_gives_a_number_or_an_input_error():
    rng = random.Random(2)
    pieces = [*"0123456789", *".,-+eE /%:_'kMGBbhs", "bit", "iB", "999", "per", "²", "٣", "∞", "e999", "\n"]
    read = 0
    for _ in range(4000):
        try:
            value = rng.choice(KINDS).parse("".join(rng.choices(pieces, k=rng.randrange(7))))
        except mn.InputError:
            continue
        assert abs(value) < float("inf")
        read += 1
    assert read > 300
