"""Entries with * and ?."""

import re

from hypothesis import given
from hypothesis import strategies as st

from spamguard.checks.lists import wildcards
from spamguard.checks.lists.entries import covering_sender
from spamguard.checks.lists.wildcards import Wildcards

PATTERNS = st.text("ab[]@.*?", min_size=1, max_size=6).filter(lambda text: text.strip("*?"))


@given(st.sets(PATTERNS, min_size=1), st.text("ab[]@.", max_size=8))
def test_the_index_finds_what_trying_every_pattern_finds(patterns, address):
    def matches(pattern):
        return re.fullmatch(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."), address)

    assert Wildcards(patterns).matching(address) == set(filter(matches, patterns))


def test_of_thousands_only_the_likely_ones_are_tried(monkeypatch):
    shapes = ("news{}-*@shop.example", "*@shop{}?.example", "*word{}x*")
    index, tried = Wildcards(shape.format(number) for shape in shapes for number in range(2000)), []
    monkeypatch.setattr(wildcards, "fnmatchcase", lambda _, pattern: tried.append(pattern))
    index.matching("news7-a@shop.example")
    assert tried == ["news7-*@shop.example"]


def test_many_stars_and_odd_bytes_do_no_harm():
    assert not Wildcards(["*a" * 100 + "*b@*"]).matching("a" * 240 + "b\udcff@a.example")


def test_the_narrowest_comes_first():
    patterns = ["*news*", "news@*.example", "news@shop.*", "n*@shop.example"]
    assert covering_sender("news+x@shop.example", Wildcards(patterns)) == (
        *("news+x@shop.example", "news@shop.example", "n*@shop.example", "shop.example"),
        *("news@*.example", "*.example", "news@shop.*", "*news*"),
    )
