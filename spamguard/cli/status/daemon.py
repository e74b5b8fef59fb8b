"""The daemons that serve from the state folder, by their own reports."""

import time
from collections.abc import Iterator

from spamguard.cli.serve import server_kinds
from spamguard.cli.status.lines import Line, problem
from spamguard.cli.terminal import when
from spamguard.daemon.health import Health, Incidents, daemons, lists_set_aside
from spamguard.durations import DAY_SECONDS
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.settings.relay import RelaySettings

RECENT_SECONDS = DAY_SECONDS  # An older incident is shown, but is no longer a problem.


class Daemons:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.relays: list[RelaySettings] = []  # As in force, since they may come from flags.
        self.set_aside: dict[str, str] = {}  # DNS lists.

    def find(self, settings: Settings) -> Iterator[Line]:
        from spamguard.daemon.listeners import open_servers

        found = list(daemons(self._home))
        for health, is_running in found:
            if is_running:
                self.relays.append(health.relay)
                self.set_aside |= lists_set_aside(self._home, health.pid)
                yield from _running(health)
            else:
                yield problem(f"not running: process {health.pid} was killed; run `spamguard serve` again")
        if not found:  # Where the settings name no address, `score` may be all that is wanted.
            yield Line(
                "not running; start it with `spamguard serve`", bool(open_servers(server_kinds(), settings))
            )


def _running(health: Health) -> Iterator[Line]:
    doors = ", ".join(f"{name} on {address}" for name, address in health.doors.items())
    yield Line(f"running as process {health.pid} since {when(health.started_at)}")
    yield Line(f"{doors}; workers: {len(health.workers)}; settings: {health.settings_file}")
    if not health.has_model:
        yield problem("it has no model and delivers all mail UNSCANNED; run `spamguard train`")
    yield from map(problem, health.problems)
    for pid in health.stalled:
        yield problem(f"process {pid} has stopped serving; `kill -KILL {pid}`, and it will be replaced")
    yield from _incidents("messages delivered UNSCANNED after a failed scan", health.failed_scans)
    yield from _incidents("workers lost", health.lost_workers)


def _incidents(what: str, incidents: Incidents) -> Iterator[Line]:
    if incidents.count:
        last = f"last at {when(incidents.last_at)}: {incidents.last_reason}"
        is_recent = time.time() - incidents.last_at < RECENT_SECONDS
        yield Line(f"{what}: {incidents.count:,} ({last}); the daemon's log has the details", is_recent)
