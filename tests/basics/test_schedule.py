import random

import numpy as np
import pytest

import minions_nb as mn
from minions_nb.basics.schedules import DAYS, week_seconds, windows
from tests.common import refused

HOUR = 3600


def test_a_window_belongs_to_the_day_on_which_it_starts():
    assert windows("Fri 19:00-07:00") == ((115 * HOUR, 127 * HOUR),)
    assert windows("Sun 22:00-02:00") == ((0, 2 * HOUR), (166 * HOUR, 168 * HOUR))
    assert (windows("always"), windows("never")) == (((0, 168 * HOUR),), ())


@pytest.mark.parametrize(
    "typed",
    [
        "mon–fri 19:00–7:00, sat-sun",
        "Weekdays 7pm to 7am; weekends",
        "Monday - Friday 19:00 - 07:00\nSat, Sun",
    ],
)
def test_spellings_of_one_schedule(typed):
    assert windows(typed) == windows("Mon-Fri 19:00-07:00; Sat-Sun")


@pytest.mark.parametrize(
    "typed",
    [
        "",
        "nights",
        "Mon 25:00-26:00",
        "Mon 9-17",
        "Mon 19:00",
        "T 10:00-11:00",
        "19:00-07:00, Sat-Sun",
        "Mon 19:00-07:00 daily",
    ],
)
def test_an_unclear_schedule_is_refused(typed):
    with refused("write|not a time"):
        windows(typed)


def test_hours_before_their_days_and_a_window_across_days():
    assert windows("7pm-7am weekdays") == windows("19:00-07:00 on Mon-Fri") == windows("Mon-Fri 19:00-07:00")
    assert windows("Fri 18:00-Mon 08:00") == ((0, 8 * HOUR), (114 * HOUR, 168 * HOUR))


def test_after_a_whole_free_day_an_overnight_windows_morning_counts():
    week = windows("Mon-Fri 19:00-07:00; Sat-Sun")
    assert week[0] == (0, 7 * HOUR) and np.diff(week).sum() == 108 * HOUR
    assert windows("Mon-Fri 19:00-07:00; Sat")[0] == (19 * HOUR, 31 * HOUR)
    assert windows("Mon 19:00-24:00; Sun")[0] == (19 * HOUR, 24 * HOUR)


def test_start():
    assert week_seconds("Fri 19:00") == week_seconds("friday 7 pm") == 115 * HOUR


def test_random_schedules_cover_exactly_their_minutes():
    rng = random.Random(0)
    for _ in range(300):
        clauses, expected = [], np.zeros(7 * 1440, bool)
        for _ in range(rng.randint(1, 4)):
            first, days, opens, minutes = rng.randrange(7), rng.randrange(7), *rng.sample(range(1, 1440), 2)
            clock = "-".join("{:02}:{:02}".format(*divmod(at % 1440, 60)) for at in (opens, opens + minutes))
            clauses.append(f"{DAYS[first][:3]}-{DAYS[(first + days) % 7][:3]} {clock}")
            for day in range(first, first + days + 1):
                expected[(day * 1440 + opens + np.arange(minutes)) % len(expected)] = True
        covered = np.zeros(len(expected), int)
        for opens, closes in windows("; ".join(clauses)):
            covered[opens // 60 : closes // 60] += 1
        assert (covered == expected).all(), clauses


def test_noise_gives_ordered_windows_or_an_input_error():
    rng = random.Random(1)
    pieces = [
        "Mon",
        "sun",
        "-",
        ";",
        ",",
        " ",
        " ",
        "19:00",
        "7am",
        "24:00",
        "99",
        ":",
        "always",
        "never",
        "to",
    ]
    read = 0
    for _ in range(3000):
        try:
            edges = np.ravel(windows("".join(rng.choices(pieces, k=rng.randrange(7)))))
        except mn.InputError:
            continue
        assert (np.diff(edges) > 0).all() and ((edges >= 0) & (edges <= 168 * HOUR)).all()
        read += 1
    assert read > 50


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        *(
            (typed, "Mon-Fri 19:00-07:00; Sat-Sun")
            for typed in (
                "Sat-Sun, Mon-Fri 19:00-07:00",
                "Sat, Sun, Mon-Fri 19:00-07:00",
                "Mon-Fri 19:00-07:00; Sat-Sun always",
                "Sat-Sun 24/7, Mon-Fri 7pm to 7am",
                "weekdays 7 p.m. - 7 a.m., weekends all day",
                "Sat-Sun, daily 19:00-07:00",
                "Mon-Fri, 19:00-07:00 Sat-Sun",
                "weekends, 7pm-7am weekdays",
                "Mon-Fri daily 19:00-07:00; always on weekends",
                "Mon-Fri: 19:00-07:00; Sat-Sun: 00:00-23:59",
            )
        ),
        ("Mon-Fri 7:00-11:00pm", "Mon-Fri 19:00-23:00"),
        ("7-11pm", "19:00-23:00"),
        ("7pm-11:00", "19:00-23:00"),
        ("11-7am", "23:00-07:00"),
        ("9:00-5:00", "09:00-17:00"),
        ("9:00-5:00pm", "09:00-17:00"),
        ("Mon, Wed 19:00-07:00", "Mon 19:00-07:00; Wed 19:00-07:00"),
        ("Mon-Wed, Fri 19:00-07:00", "Mon-Wed 19:00-07:00; Fri 19:00-07:00"),
        ("Mon-Fri\n19:00-07:00", "Mon-Fri 19:00-07:00"),
        ("Mon-Fri never; Sat-Sun always", "Sat-Sun"),
        ("always; Sun never", "Mon-Sat"),
    ],
)
def test_a_schedule_reads_as_its_writer_meant_it(typed, meant):
    assert windows(typed) == windows(meant)


def test_never_beside_hours_needs_its_days():
    with refused("its days"):
        windows("never; Sat-Sun")


@pytest.mark.parametrize(
    "days", ["Fri-Sun, Mon-Thu", "Fri-Sat, Sun-Thu", "Sun, Mon-Fri", "Fri, Sat, Sun, Mon-Thu", "Fri-Sun, Wed"]
)
def test_days_that_may_be_whole_or_share_hours_are_refused_with_both_spellings(days):
    with refused("two readings") as error:
        windows(f"{days} 19:00-07:00")
    _, whole, shared = str(error.value).split("'")[1::2]
    assert np.diff(windows(whole)).sum() > np.diff(windows(shared)).sum()
    assert {end - start for start, end in windows(shared)} <= {12 * HOUR, 7 * HOUR, 5 * HOUR}


@pytest.mark.parametrize("typed", ["Mon-Fri 9-5", "10pm-6", "9-5 weekdays", "Sat; Mon 9 am to 5"])
def test_a_missing_am_or_pm_is_named(typed):
    with refused("lacks an am or pm"):
        windows(typed)
