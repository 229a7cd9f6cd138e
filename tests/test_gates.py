import pytest

import minions_nb as mn
from tests.common import FOUR_FILE, refused

FOUR = mn.read_scenario(FOUR_FILE)


def test_a_gate_that_is_not_enforced_says_the_same_and_does_not_raise():
    with pytest.raises(AssertionError, match=r"^Capacity gate failed: ") as raised:
        mn.gate(FOUR, headroom_bytes="2 GiB")
    assert mn.gate(FOUR, headroom_bytes="2 GiB", enforce=False) == str(raised.value)
    assert mn.gate(FOUR, enforce=False) == mn.gate(FOUR)


def test_bad_input_raises_whether_or_not_the_gate_is_enforced():
    with refused("headroom_bytes"):
        mn.gate(FOUR, headroom_bytes="plenty", enforce=False)
    with refused("enforce"):
        mn.gate(FOUR, enforce="no")
