"""What the oldest and the newest systems that we allow get wrong, or lack."""

import os
import pkgutil
import re
from importlib import import_module
from pathlib import Path
from re import _constants, _parser

import spamguard
from spamguard.daemon import reload
from spamguard.patterns import LazyPattern
from spamguard.servers.pipe import unmarked
from spamguard.site import settings_of

SOURCES = list(Path(spamguard.__file__).parent.rglob("*.py"))


def possessively_repeated(node):
    if isinstance(node, tuple) and node and node[0] is _constants.POSSESSIVE_REPEAT:
        yield node[1][2]
    if isinstance(node, tuple | list | _parser.SubPattern):
        for part in node:
            yield from possessively_repeated(part)


def test_a_group_that_is_repeated_possessively_is_atomic():
    """Write `(?>ab)*+`. Before Python 3.11.5, `(?:ab)*+` may keep what its last, failed round consumed."""
    names = [found.name for found in pkgutil.walk_packages(spamguard.__path__, "spamguard.")]
    modules = [import_module(name) for name in names if not name.endswith("__main__")]
    kinds = re.Pattern | LazyPattern
    patterns = {one for module in modules for one in vars(module).values() if isinstance(one, kinds)}
    safe = {"ATOMIC_GROUP", "IN", "ANY", "LITERAL", "NOT_LITERAL", "CATEGORY"}
    bodies = [
        (one.pattern, body)
        for one in patterns
        for body in possessively_repeated(_parser.parse(one.pattern, one.flags))
    ]
    assert bodies
    assert [pattern for pattern, body in bodies if len(body) > 1 or str(body[0][0]) not in safe] == []


def test_a_subject_that_only_begins_like_the_tag_is_kept():
    assert (
        unmarked(b"Subject: SPAM SPAMMERS beware\n\nText\n", "SPAM") == b"Subject: SPAMMERS beware\n\nText\n"
    )


def test_no_statement_needs_a_later_sqlite():
    later = re.compile(r"(?<!`)\b(?:RETURNING|DROP COLUMN|MATERIALIZED|(?:RIGHT|FULL) (?:OUTER )?JOIN)\b")
    assert [path.name for path in SOURCES if later.search(path.read_text())] == []


def test_settings_reach_workers_without_memfd_create(monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    settings = settings_of(history={"keep_days": 3})
    with reload.of_settings(settings) as copy:
        assert reload.settings_in(copy.fileno()) == settings
