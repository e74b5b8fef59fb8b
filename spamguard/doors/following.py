"""Keeping this machine's copy of the site's model up to date. The supervisor sees the file change."""

import logging
from contextlib import suppress
from functools import partial

from spamguard.doors import errands
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.store import shared_models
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
        with suppress(UserError), connect(home) as connection:
            shared_models.fetch(home, connection)


def fetch_for_command(home: Home) -> bool:
    """For a command, on a machine that may have no daemon. False if a shared database is away."""
    try:
        if home.database_url and errands.run(home, partial(shared_models.is_behind, home)):
            with connect(home) as connection:  # Not an errand, since a slow network may need longer.
                _fetch(home, connection)
    except Unavailable as error:
        log.warning(
            "Judging with this machine's copy of the model, and without lists and keywords. %s", error
        )
        return False
    return True


def _fetch(home: Home, connection: Connection) -> None:
    try:
        shared_models.fetch(home, connection)
    except UnusableModelError as error:  # To fetch it again would not mend it.
        log.error("This machine keeps the model that it has. %s", error)
