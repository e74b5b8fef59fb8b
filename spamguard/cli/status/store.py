"""The database, and what is kept in it."""

import time
from collections.abc import Iterator
from contextlib import ExitStack

from spamguard.cli.status.lines import PROBE_SECONDS, Line, problem
from spamguard.cli.terminal import when
from spamguard.db.connection import Connection
from spamguard.db.database import check_writable, has_database
from spamguard.durations import DAY_SECONDS, HOUR_SECONDS
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.site import connect

MAINTAIN_SECONDS = 36 * HOUR_SECONDS  # A daily run of `maintain`, with time to spare.


class Store(ExitStack):
    """Connects once, so that a database that is away is one wait and one problem."""

    def __init__(self, home: Home, has_settings: bool) -> None:
        super().__init__()
        self._home, self._has_settings = home, has_settings
        self._connection: Connection | None = None

    def database(self) -> Iterator[Line]:
        if not has_database(self._home):  # Opening it would make it.
            yield self._without_connection("not made yet")
            return
        self._connection = connection = self.enter_context(connect(self._home, wait_seconds=PROBE_SECONDS))
        yield Line(f"{'PostgreSQL' if self._home.database_url else 'SQLite'}, {connection.name}")
        check_writable(connection)

    def shared_model(self) -> Iterator[Line]:
        """Brings this machine's copy up to date, as every command does."""
        from spamguard.classifier import shared_models

        if self._connection and self._home.database_url:
            if shared_models.checksum(self._connection, shared_models.Role.LIVE):
                shared_models.fetch(self._home, self._connection)
            elif self._home.model.exists():
                yield problem(
                    "only this machine has a model; run `spamguard move` if the site was on SQLite, "
                    "or else `spamguard train`"
                )

    def last_refit(self) -> Iterator[Line]:
        from spamguard.classifier.live_models import last_attempt

        if self._connection and (last := last_attempt(self._connection)) and last.outcome:
            yield Line(f"{when(last.at)}: {last.outcome}")

    def examples(self) -> Iterator[Line]:
        from spamguard.classifier.examples import Examples

        if not self._connection:
            yield self._without_connection("none")
            return
        ham, spam = Examples(self._connection).counts()
        yield Line(f"{ham:,} ham, {spam:,} spam")

    def quarantine(self, settings: Settings) -> Iterator[Line]:
        from spamguard.daemon.health import route
        from spamguard.quarantine.store import Quarantine

        if not self._connection:
            yield self._without_connection("empty")
            return
        quarantine = Quarantine(self._connection)
        if not (census := quarantine.census()).messages:
            yield Line("empty")
            return
        yield Line(
            f"messages: {census.messages:,} ({census.size / 2**20:,.1f} MiB); recipients' copies: "
            f"{census.copies:,}, of which in no digest yet: {census.unannounced:,}"
        )
        failures = quarantine.digest_problems()
        for failure, count in failures:
            yield problem(f"copies kept because their digest could not be sent: {count:,}; {failure}")
        late, keep_seconds = time.time() - MAINTAIN_SECONDS, settings.quarantine.keep_days * DAY_SECONDS
        advice = "run `spamguard maintain` daily"
        if (since := census.untried_since) is not None and since < late:
            yield problem(f"no digest has gone out for mail held on {when(since)}; {advice}")
        elif (since := census.announced_since) is not None and since + keep_seconds < late:
            yield problem(f"mail is past its time and has not expired; {advice}")
        if not failures:
            route(self._home, settings)  # Raises if nothing could be released.

    def _without_connection(self, if_never_made: str) -> Line:
        if not self._has_settings:  # They may name PostgreSQL.
            return Line("unknown, without the settings")
        return Line("unknown, without the database" if has_database(self._home) else if_never_made)
