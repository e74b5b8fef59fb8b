"""This machine's copy of the lists and of users' own thresholds, for a start while PostgreSQL is away.

They are what people have decided outright. Without them, mail that is allowed could be flagged or rejected.
"""

import struct
from dataclasses import replace

import msgspec

from spamguard.files import replace_whole
from spamguard.home import Home
from spamguard.store import revisions
from spamguard.store.connection import Connection
from spamguard.store.lists import Lists
from spamguard.store.thresholds import OwnThresholds

_HEAD = struct.Struct("<qq")  # The two revisions. MessagePack follows.
_NO_REVISION = -1  # So that whoever starts from the copy reads the database as soon as it is back.


def is_behind(home: Home, connection: Connection) -> bool:
    if not home.database_url:
        return False
    latest = revisions.every(connection)
    return _head_of(home) != _HEAD.pack(latest.get("lists", 0), latest.get("thresholds", 0))


def fetch(home: Home, connection: Connection) -> None:
    if not is_behind(home, connection):
        return
    with home.lock("copying"):
        if is_behind(home, connection):  # Another worker may have been first.
            entries, chosen = Lists().refreshed(connection), OwnThresholds().refreshed(connection)
            head = _HEAD.pack(entries.revision, chosen.revision)
            replace_whole(home.list_copy, [head, msgspec.msgpack.encode((entries, chosen))])


def load(home: Home) -> tuple[Lists, OwnThresholds]:
    """Empty if there is no copy, or one that this release cannot read."""
    try:
        content = home.list_copy.read_bytes()[_HEAD.size :]
        entries, chosen = msgspec.msgpack.decode(content, type=tuple[Lists, OwnThresholds])
    except (FileNotFoundError, msgspec.DecodeError):
        return Lists(), OwnThresholds()
    return replace(entries, revision=_NO_REVISION), replace(chosen, revision=_NO_REVISION)


def _head_of(home: Home) -> bytes:
    try:
        with home.list_copy.open("rb") as file:
            return file.read(_HEAD.size)
    except FileNotFoundError:
        return _HEAD.pack(0, 0)
