"""Keeping the alias tables up to date. Other processes read them, so the supervisor never waits."""

import logging
import subprocess
import time
from contextlib import suppress

from spamguard.aliases.sources import Source
from spamguard.aliases.store import RETRY_SECONDS, forget_others, kept_tables
from spamguard.home import Home
from spamguard.settings import Settings

log = logging.getLogger("spamguard")


class AliasWatcher:
    def __init__(self, home: Home, settings: Settings) -> None:
        self._home = home
        self._readers: dict[Source, subprocess.Popen[bytes]] = {}
        self._failed_at: dict[Source, float] = {}  # When a reader could not even record its failure.
        self._versions = [table.version() for table in kept_tables(home, settings)]
        self._sources: list[Source] | None = None  # At the last look.
        self.problems: list[str] = []

    def look(self, settings: Settings) -> bool:
        """Starts reading the tables that are due. Returns whether any has changed since the last look."""
        for source, reader in [*self._readers.items()]:
            if (status := reader.poll()) is not None:
                del self._readers[source]
                self._failed_at.pop(source, None)
                if status:
                    self._failed_at[source] = time.monotonic()
        tables, problems = kept_tables(self._home, settings), []
        if (sources := [table.source for table in tables]) != self._sources and not self._readers:
            self._sources = sources
            with suppress(OSError):  # `maintain` tries too, and says what is wrong.
                forget_others(self._home, settings)
        for table in tables:
            source, failed_at = table.source, self._failed_at.get(table.source)
            is_resting = failed_at is not None and time.monotonic() < failed_at + RETRY_SECONDS
            if source not in self._readers and not is_resting and table.is_due():
                try:
                    self._readers[source] = table.start_refresh()
                except OSError:
                    self._failed_at[source] = time.monotonic()
            if failed_at is not None:
                problems.append(f"cannot store the aliases from {source.title}; is the disk full?")
            elif problem := table.problem():
                problems.append(problem)
        for problem in problems:
            if problem not in self.problems:
                log.error("%s", problem)
        before, self._versions, self.problems = self._versions, [one.version() for one in tables], problems
        return self._versions != before
