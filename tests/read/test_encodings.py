import warnings

import pytest

import minions_nb as mn
from tests.common import refused

OLDER = [("Zoë’s Büro", "cp1252"), ("张伟", "gbk"), ("北京-办公室", "gb18030"), ("台北會議室", "big5")]


def last_host(write, name, encoding, others):
    """The last host's name as it was read, and the warnings about it."""
    text = "host,memory\n" + "".join(f"mac-{i},16\n" for i in range(others)) + f"{name},8\n"
    with warnings.catch_warnings(record=True, action="always") as caught:
        fleet = mn.read_fleet(write("fleet.csv", text, encoding))
    assert (fleet["memory_bytes"] // 2**30).tolist() == [16] * others + [8]
    return fleet["host"].iloc[-1], [str(warning.message) for warning in caught]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("others", [2, 30_000])
def test_unicode_is_read_exactly_and_quietly(write, encoding, others):
    assert last_host(write, "Zoë 张伟", encoding, others) == ("Zoë 张伟", [])


@pytest.mark.parametrize(("name", "encoding"), OLDER)
def test_an_older_encoding(write, name, encoding):
    assert last_host(write, name, encoding, 2)[0] == name


@pytest.mark.parametrize(("name", "encoding"), OLDER)
def test_one_name_among_many_is_shown_for_checking(write, name, encoding):
    read, (message,) = last_host(write, name, encoding, 30_000)
    assert read in message and "save the file as UTF-8" in message


def test_a_file_that_is_not_text(write):
    with refused("save it as UTF-8"):
        mn.read_fleet(write("fleet.csv", bytes(range(256)) * 4))
