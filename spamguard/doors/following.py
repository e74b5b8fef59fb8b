"""Keeping this machine's copy of the site's model up to date. The supervisor sees the file change."""

import logging

from spamguard.home import Home
from spamguard.store import shared_models
from spamguard.store.connection import Connection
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
            try:
                shared_models.fetch(self._home, connection)
            except UnusableModelError as error:  # To fetch it again would not mend it.
                log.error("kept the model that is in force. %s", error)
            self._settled = seen
