"""What the daemons of this machine say of themselves."""

import time
from collections.abc import Iterator

from spamguard.daemon.health import Health, Incidents, daemons, lists_set_aside
from spamguard.daemon.listeners import MAIL_SERVERS, open_servers
from spamguard.durations import DAY_SECONDS, when
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.settings.servers import RelaySettings
from spamguard.status.lines import StatusLine, doubt, fact, problem

RECENT_SECONDS = DAY_SECONDS  # An older incident is shown, but is no longer a problem.


class Daemons:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.relays: list[RelaySettings] = []  # As in force, since they may come from flags.
        self.set_aside: dict[str, str] = {}  # DNS lists.

    def find(self, settings: Settings) -> Iterator[StatusLine]:
        found = list(daemons(self._home))
        for health, is_running in found:
            if is_running:
                self.relays.append(health.relay)
                self.set_aside |= lists_set_aside(self._home, health.pid)
                yield from _running(health)
            else:
                yield problem(
                    "not running: process {pid} was killed; run `spamguard serve` again", pid=health.pid
                )
        if not found:  # Where the settings name no address, `score` may be all that is wanted.
            is_wanted = open_servers(MAIL_SERVERS, settings) or settings.console.listen
            line = problem("not running; start it with `spamguard serve`")
            yield line if is_wanted else line._replace(level="info")
        elif not any(kind.name in health.servers for health, _ in found for kind in MAIL_SERVERS):
            yield doubt(
                "no daemon on this machine takes mail; unless other machines or `spamguard filter` do that, "
                "start one with `spamguard serve`"
            )


def _running(health: Health) -> Iterator[StatusLine]:
    yield fact("running as process {pid} since {time}", pid=health.pid, time=when(health.started_at))
    yield fact(
        "{servers}; workers: {workers}; settings: {path}",
        servers=", ".join(f"{name} on {address}" for name, address in health.servers.items()),
        workers=len(health.workers),
        path=health.settings_file,
    )
    if not health.has_model:
        yield problem("it has no model and delivers all mail UNSCANNED; run `spamguard train`")
    yield from map(problem, health.problems)
    for pid in health.stalled:
        yield problem(
            "process {pid} has stopped serving; unless it recovers, it is replaced within a minute. "
            "If that happens again, see the daemon's log",
            pid=pid,
        )
    yield from _incidents(fact("messages delivered UNSCANNED after a failed scan"), health.failed_scans)
    yield from _incidents(fact("reports refused"), health.refused_reports)
    yield from _incidents(fact("workers lost"), health.lost_workers)


def _incidents(what: StatusLine, incidents: Incidents) -> Iterator[StatusLine]:
    if incidents.count:
        line = problem(
            "{what}: {count:,} (last at {time}: {reason}); the daemon's log has the details",
            what=what,
            count=incidents.count,
            time=when(incidents.last_at),
            reason=incidents.last_reason,
        )
        yield line if time.time() - incidents.last_at < RECENT_SECONDS else line._replace(level="info")
