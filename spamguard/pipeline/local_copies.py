"""This machine's copies of the site's model, lists, thresholds and DKIM keys, for when PostgreSQL is away.

Lists and thresholds are what people have decided outright. Without them, allowed mail could be rejected.
Without the keys, receivers that enforce DMARC could reject our users' mail. So those are copied from
SQLite too, which may be locked or unreadable when the daemon starts.
"""

import logging
import struct
from contextlib import suppress
from dataclasses import replace
from functools import partial

import msgspec

from spamguard.checks.lists.store import Lists
from spamguard.checks.preferences.thresholds import OwnThresholds
from spamguard.classifier import shared_models
from spamguard.classifier.shared_models import Role, UnusableModelError
from spamguard.db import background, revisions
from spamguard.db.connection import Connection, Unavailable
from spamguard.errors import UserError
from spamguard.files import replace_whole
from spamguard.home import Home
from spamguard.pipeline import Pipeline
from spamguard.signing.keys import Keyring
from spamguard.site import connect, database

_REVISIONS = ("lists", "thresholds", "dkim_keys")
_HEAD = struct.Struct("<qqq")  # Those revisions. MessagePack follows.
_NO_REVISION = -1  # So that whoever starts from the copy reads the database as soon as it is back.

log = logging.getLogger("spamguard")


def is_behind(home: Home, connection: Connection) -> bool:
    latest = revisions.every(connection)
    if not home.database_url:
        latest["lists"] = latest["thresholds"] = 0
    return _head_of(home) != _HEAD.pack(*(latest.get(name, 0) for name in _REVISIONS))


def fetch(home: Home, connection: Connection, held: Lists | None = None) -> None:
    """The lists that a worker holds save it reading them all again."""
    if not is_behind(home, connection):
        return
    with home.lock("copying"):
        if is_behind(home, connection):  # Another worker may have been first.
            _write(home, connection, held)


def renew(home: Home) -> None:
    """After a command has changed the keys, since no daemon may be running to do so.

    It does not go by the revisions, which a database that was begun anew repeats.
    """
    try:
        with connect(home) as connection, home.lock("copying"):
            _write(home, connection)
    except (OSError, UserError) as error:
        log.warning(
            "The change is made, but %s has the old DKIM keys until the daemon can renew it. %s",
            home.list_copy,
            error,
        )


def _write(home: Home, connection: Connection, held: Lists | None = None) -> None:
    entries, chosen = Lists(), OwnThresholds()
    if home.database_url:
        entries, chosen = (held or entries).refreshed(connection), chosen.refreshed(connection)
    copied = entries, chosen, Keyring().refreshed(connection)
    head = _HEAD.pack(*(one.revision for one in copied))
    replace_whole(home.list_copy, [head, msgspec.msgpack.encode(copied)])


def load(home: Home) -> tuple[Lists, OwnThresholds, Keyring]:
    """Empty if there is no copy, or one that this release cannot read."""
    try:
        content = home.list_copy.read_bytes()[_HEAD.size :]
        entries, chosen, keyring = msgspec.msgpack.decode(content, type=tuple[Lists, OwnThresholds, Keyring])
    except (OSError, msgspec.DecodeError):
        return Lists(), OwnThresholds(), Keyring()
    return (
        replace(entries, revision=_NO_REVISION),
        replace(chosen, revision=_NO_REVISION),
        replace(keyring, revision=_NO_REVISION),
    )


def _head_of(home: Home) -> bytes:
    try:
        with home.list_copy.open("rb") as file:
            return file.read(_HEAD.size)
    except OSError:  # As for `load`, one that cannot be read is none.
        return _HEAD.pack(0, 0, 0)


class SharedModel:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._settled: tuple[bytes | None, int | None] | None = None

    def follow(self, connection: Connection) -> None:
        """A poller's task: one small query, unless the store's model or the copy has changed."""
        if not self._home.database_url:
            return
        path = self._home.model
        seen = (
            shared_models.checksum(connection, Role.LIVE),
            path.stat().st_ctime_ns if path.exists() else None,
        )
        if seen != self._settled:
            if shared_models.is_behind(self._home, connection):
                # Until a connection is closed, libpq keeps a buffer as large as its largest row.
                with connect(self._home) as own:
                    _fetch(self._home, own)
            self._settled = seen


def fetch_for_daemon(home: Home) -> None:
    """So that a new machine's first mail is scanned. Its workers will say if the database is away."""
    if home.database_url:
        with suppress(Unavailable, UnusableModelError), connect(home) as connection:
            shared_models.check_moved(home, connection)
            shared_models.fetch(home, connection)


def fetch_for_command(home: Home) -> bool:
    """For a command, on a machine that may have no daemon. False if a shared database is away."""
    try:
        if home.database_url and background.run(database(home), partial(_is_behind, home)):
            # Not by `background.run`, since a slow network may need longer.
            with connect(home) as connection:
                _fetch(home, connection)
                fetch(home, connection)
    except Unavailable as error:
        log.warning("Judging with this machine's copies of the model and the lists. %s", error)
        return False
    return True


def with_list_copy(home: Home, pipeline: Pipeline) -> Pipeline:
    """A pipeline that has no lists from a shared database gets those that this machine last saw there."""
    if not home.database_url or pipeline.stored[Lists].revision:
        return pipeline
    return pipeline.with_stored(pipeline.stored.with_these(*load(home)))


def for_worker(home: Home, pipeline: Pipeline) -> Pipeline:
    """With what is to serve until the database has been read."""
    if home.database_url:
        return with_list_copy(home, pipeline)
    _, _, keyring = load(home)
    return pipeline.with_stored(pipeline.stored.with_these(keyring))


def _is_behind(home: Home, connection: Connection) -> bool:
    return shared_models.is_behind(home, connection) or is_behind(home, connection)


def _fetch(home: Home, connection: Connection) -> None:
    try:
        shared_models.fetch(home, connection)
    except UnusableModelError as error:  # To fetch it again would not mend it.
        log.error("This machine keeps the model that it has. %s", error)
