"""Keeping this machine's copies of the site's model and lists up to date."""

import logging
from contextlib import suppress
from dataclasses import replace
from functools import partial

from spamguard.doors import errands
from spamguard.engine import Engine
from spamguard.home import Home
from spamguard.store import list_copy, shared_models
from spamguard.store.connection import Connection, Unavailable
from spamguard.store.database import connect
from spamguard.store.shared_models import Role, UnusableModelError

log = logging.getLogger("spamguard")


class SharedModel:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._settled: tuple[bytes | None, int | None] | None = None

    def follow(self, connection: Connection) -> None:
        """A keeper's chore: one small query, unless the store's model or the copy has changed."""
        if not self._home.database_url:
            return
        path = self._home.model
        seen = (
            shared_models.checksum(connection, Role.LIVE),
            path.stat().st_ctime_ns if path.exists() else None,
        )
        if seen != self._settled:
            _fetch(self._home, connection)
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
        if home.database_url and errands.run(home, partial(_is_behind, home)):
            with connect(home) as connection:  # Not an errand, since a slow network may need longer.
                _fetch(home, connection)
                list_copy.fetch(home, connection)
    except Unavailable as error:
        log.warning("Judging with this machine's copies of the model and the lists. %s", error)
        return False
    return True


def with_list_copy(home: Home, engine: Engine) -> Engine:
    """An engine that has no lists from a shared database gets those that this machine last saw there."""
    if not home.database_url or engine.stored.lists.revision:
        return engine
    lists, thresholds = list_copy.load(home)
    return engine.with_stored(replace(engine.stored, lists=lists, thresholds=thresholds))


def _is_behind(home: Home, connection: Connection) -> bool:
    return shared_models.is_behind(home, connection) or list_copy.is_behind(home, connection)


def _fetch(home: Home, connection: Connection) -> None:
    try:
        shared_models.fetch(home, connection)
    except UnusableModelError as error:  # To fetch it again would not mend it.
        log.error("This machine keeps the model that it has. %s", error)
