"""Every target holds for its seeds, and for some mutations of them."""

import random

import pytest

from tests.fuzz import TARGETS, authentication, containers, files, importing, messages, servers, typed  # noqa: F401

MUTANTS = 60
FINDINGS = [
    ("typed_entries", b"http://2../"),
    ("alias_table", b"@a.example @b.example>"),
    ("marking", b"To: a\rAuthentication-Results: mx.example; spf=pass\n\n"),
    ("list_file", b"ann@example.com user=bob@example.com.."),
    ("keyword_file", '"\ufeffoffer"'.encode()),
]


@pytest.mark.parametrize(("name", "data"), FINDINGS)
def test_what_fuzzing_found_is_mended(name, data):
    TARGETS[name].check(data)


@pytest.mark.parametrize("name", TARGETS)
def test_a_target_holds(name):
    target, chance = TARGETS[name], random.Random(0)
    for seed in target.seeds[-10:]:
        target.check(seed)
    for _ in range(MUTANTS):
        data = chance.choice(target.seeds)
        for _ in range(chance.randint(1, 8)):
            data = target.spliced(data, chance)
        target.check(data)
