"""The state of each part of a site, and what to do where something is wrong.

`spamguard status` prints it, and the console's overview shows it. `chain` is for `spamguard selftest`.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.message import html
from spamguard.settings import Settings
from spamguard.settings.load import settings_path
from spamguard.site import load_settings
from spamguard.status import aliases, peers, storage
from spamguard.status.daemons import Daemons
from spamguard.status.lines import StatusLine, Topic, fact, problem, topic

Probe = Callable[[], list[Topic]]


def probes(home: Home, named_settings: Path | None, in_force: Settings | None = None) -> dict[str, Probe]:
    """By the title of their first topic. Each may wait for seconds, and needs no other.

    Without the settings `in_force` they go by the file, or by the defaults if that is faulty.
    """
    read_settings = cache(partial(load_settings, home, named_settings))
    known = in_force
    with suppress(UserError, OSError):
        known = known or read_settings()
    settings = known or Settings()
    home = Home(home.folder, settings.store.url)
    daemons = Daemons(home)
    serving = topic("Daemon", daemons.find(settings))
    relays = dict.fromkeys(daemons.relays or [settings.relay])
    return dict(
        [
            _probe("Program", _program()),
            _probe("State folder", storage.folder(home)),
            _probe("Settings", _settings(settings_path(home, named_settings), read_settings)),
            (serving.title, lambda: [serving]),
            _probe("Next hop", *map(peers.next_hop, relays)),
            _probe("Copies", peers.copies(settings)),
            _probe("Aliases", aliases.tables(home, settings, is_served=bool(in_force or daemons.relays))),
            _probe("DNS", *([peers.resolvers(settings)] if known else [])),
            _probe("DNS lists", peers.dns_lists(settings, daemons.set_aside)),
            _probe("Viruses", peers.clamd(settings)),
            _probe("Held mail", storage.spool(home)),
            ("Database", storage.DatabaseStatus(home, known).topics),
        ]
    )


def _probe(title: str, *parts: Iterator[StatusLine]) -> tuple[str, Probe]:
    return title, lambda: [topic(title, *parts)]


def _program() -> Iterator[StatusLine]:
    if html.__file__.endswith(".py"):  # It is one of the modules that a wheel has compiled.
        yield fact("plain Python; installed with a C compiler at hand, it would use less processor time")
    else:
        yield fact("compiled")


def _settings(path: Path, read: Callable[[], Settings]) -> Iterator[StatusLine]:
    try:
        settings = read()
    except UserError as error:
        yield problem("{error}; until the file is corrected, no daemon can start or take it up", error=error)
        return
    yield fact(str(path)) if path.exists() else fact("the defaults (there is no {path})", path=path)
    if settings.marks.shadow:
        yield fact("shadow mode: verdicts are recorded, and none is acted on")
