"""The mail server's alias tables, as we last read them."""

from collections.abc import Iterator

from spamguard.aliases.store import kept_tables
from spamguard.durations import when
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.status.lines import StatusLine, fact, problem


def tables(home: Home, settings: Settings, is_served: bool) -> Iterator[StatusLine]:
    """A running daemon keeps them up to date, and its own problems include theirs."""
    for table in kept_tables(home, settings):
        if not is_served:
            table.refresh()
        if (state := table.state()).read_at:
            source = table.source.path or table.source.command[0]
            yield fact(
                "{count:,} from {source}, read at {time}",
                count=state.count,
                source=source,
                time=when(state.read_at),
            )
        if not is_served and (fault := table.problem()):
            yield problem(fault)
