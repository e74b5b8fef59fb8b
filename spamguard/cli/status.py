"""`spamguard status`: the state of each part, and what to do where something is wrong."""

import asyncio
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import click

from spamguard.classifier.model import Model
from spamguard.cli.options import config_option, named_config
from spamguard.cli.scanning import printable
from spamguard.dns import is_offline
from spamguard.doors.health import Health, Incidents, daemons, lists_set_aside
from spamguard.durations import DAY_SECONDS
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.settings.load import load_settings, settings_path
from spamguard.settings.relay import RelaySettings

PROBE_SECONDS = 5  # Someone is waiting, so less patience than the relay has.
RECENT_SECONDS = 24 * 3600  # An older incident is shown, but is no longer a problem.
MAINTAIN_SECONDS = 36 * 3600  # A daily run of `maintain`, with time to spare.


class Line(NamedTuple):
    text: str
    is_problem: bool = False


@click.command()
@config_option
def status() -> None:
    """Show whether everything is in order. Exits with 1 if it is not."""
    home, report = Home.find(), _Report()
    report.section("State folder", partial(_folder, home))
    report.section("Settings", partial(report.read_settings, home))
    report.section("Model", partial(_model, home))
    report.section("Examples", partial(_examples, home))
    report.section("Daemon", partial(report.find_daemons, home))
    for relay in dict.fromkeys(report.relays or [report.settings.relay]):
        if relay.next_hop:
            report.section("Next hop", partial(_next_hop, relay))
    if report.settings.dns_list:
        report.section("DNS lists", partial(_dns_lists, report.settings, report.set_aside))
    report.section("Held mail", partial(_held_mail, home))
    report.section("Quarantine", partial(_quarantine, home, report.settings))
    if report.has_problems:
        raise click.exceptions.Exit(1)


class _Report:
    def __init__(self) -> None:
        self.has_problems = False
        self.settings = Settings()
        self.relays: list[RelaySettings] = []  # Those of running daemons, which may come from flags.
        self.set_aside: dict[str, str] = {}  # DNS lists, by running daemons.

    def section(self, title: str, lines: Callable[[], Iterator[Line]]) -> None:
        """A part that cannot be read is a problem of its own, and hides no other."""
        try:
            for line in lines():
                self._show(title, line)
                title = ""
        except (UserError, OSError) as error:
            self._show(title, Line(str(error), is_problem=True))

    def _show(self, title: str, line: Line) -> None:
        self.has_problems |= line.is_problem
        warning = click.style("PROBLEM: ", fg="red", bold=True) if line.is_problem else ""
        click.echo(f"{title:14}{warning}{printable(line.text)}")

    def read_settings(self, home: Home) -> Iterator[Line]:
        self.settings, path = load_settings(home, named_config()), settings_path(home, named_config())
        yield Line(str(path) if path.exists() else f"the defaults (there is no {path})")
        if self.settings.marks.shadow:
            yield Line("shadow mode: verdicts are recorded, and none is acted on")

    def find_daemons(self, home: Home) -> Iterator[Line]:
        from spamguard.doors.kinds import open_doors

        found = list(daemons(home))
        for health, is_running in found:
            if is_running:
                self.relays.append(health.relay)
                self.set_aside |= lists_set_aside(home, health.pid)
                yield from _daemon(health)
            else:
                yield Line(f"not running: process {health.pid} was killed; run `spamguard serve` again", True)
        if not found:  # Where the settings name no address, `score` may be all that is wanted.
            yield Line("not running; start it with `spamguard serve`", bool(open_doors(self.settings)))


def _folder(home: Home) -> Iterator[Line]:
    if not home.folder.exists():
        yield Line(f"{home.folder} (not made yet)")
    elif not os.access(home.folder, os.R_OK | os.X_OK):
        yield Line(f"cannot read {home.folder}; run this as the account that owns it", True)
    else:
        yield Line(str(home.folder))


def _model(home: Home) -> Iterator[Line]:
    from spamguard.store.database import connect, has_database
    from spamguard.store.models import last_attempt

    if not (model := Model.load(home.model)):
        raise UserError("there is no model, so mail goes UNSCANNED; run `spamguard train`")
    about = model.about
    yield Line(
        f"{about.kind}, trained {_when(about.trained_at)} on {about.ham:,} ham and {about.spam:,} spam"
    )
    if has_database(home):
        with connect(home) as connection:
            last = last_attempt(connection)
        if last and last.outcome:
            yield Line(f"{_when(last.at)}: {last.outcome}")


def _examples(home: Home) -> Iterator[Line]:
    from spamguard.store.database import connect, has_database
    from spamguard.store.examples import Examples

    if not has_database(home):  # Opening it would make it.
        yield Line("none")
        return
    with connect(home) as connection:
        ham, spam = Examples(connection).counts()
    yield Line(f"{ham:,} ham, {spam:,} spam")


def _daemon(health: Health) -> Iterator[Line]:
    doors = ", ".join(f"{name} on {address}" for name, address in health.doors.items())
    yield Line(f"running as process {health.pid} since {_when(health.started_at)}")
    yield Line(f"{doors}; workers: {len(health.workers)}; settings: {health.settings_file}")
    if not health.has_model:
        yield Line("it has no model and delivers all mail UNSCANNED; run `spamguard train`", True)
    for problem in health.problems:
        yield Line(problem, True)
    yield from _incidents("messages delivered UNSCANNED after a failed scan", health.failed_scans)
    yield from _incidents("workers lost", health.lost_workers)


def _incidents(what: str, incidents: Incidents) -> Iterator[Line]:
    if incidents.count:
        last = f"last at {_when(incidents.last_at)}: {incidents.last_reason}"
        is_recent = time.time() - incidents.last_at < RECENT_SECONDS
        yield Line(f"{what}: {incidents.count:,} ({last}); the daemon's log has the details", is_recent)


def _next_hop(relay: RelaySettings) -> Iterator[Line]:
    from spamguard.doors.smtp import probe_next_hop

    try:
        greeting = asyncio.run(asyncio.wait_for(probe_next_hop(relay), PROBE_SECONDS))
    except (UserError, TimeoutError) as error:
        cause = str(error).rstrip(".") or f"{relay.next_hop} gave no answer in {PROBE_SECONDS} s"
        raise UserError(
            f"{cause}; mail is deferred until that server runs, or next_hop is corrected"
        ) from error
    yield Line(f"{relay.next_hop} answers: {greeting}")


def _dns_lists(settings: Settings, set_aside: dict[str, str]) -> Iterator[Line]:
    """Tested afresh, since a daemon tests them only while mail comes, and a site may have no daemon."""
    if is_offline():
        yield Line("not tested, as SPAMGUARD_OFFLINE is set")
        found = dict.fromkeys(settings.dns_list, "")
    else:
        from spamguard.dns.lists import problems_of
        from spamguard.dns.resolver import Resolver

        found = asyncio.run(problems_of(settings.dns_list, Resolver(settings.dns).servers))
    for name, problem in found.items():
        if problem := problem or set_aside.get(name, ""):
            yield Line(f"{name} is set aside: {problem}", True)
        elif not is_offline():
            yield Line(f"{name} passes its tests")


def _held_mail(home: Home) -> Iterator[Line]:
    from spamguard.store.held import HeldMail

    copies = HeldMail(home).list()
    if not copies:
        yield Line("none")
        return
    yield Line(f"copies that the next hop has not taken: {len(copies):,}; see `spamguard held list`", True)


def _quarantine(home: Home, settings: Settings) -> Iterator[Line]:
    from spamguard.doors.quarantine.courier import route
    from spamguard.store.database import connect, has_database
    from spamguard.store.quarantine import Quarantine

    census = None
    if has_database(home):
        with connect(home) as connection:
            census, problems = Quarantine(connection).census(), Quarantine(connection).digest_problems()
    if not (census and census.messages):
        yield Line("empty")
        return
    yield Line(
        f"messages: {census.messages:,} ({census.size / 2**20:,.1f} MiB); recipients' copies: "
        f"{census.copies:,}, of which in no digest yet: {census.unannounced:,}"
    )
    for problem, count in problems:
        yield Line(f"copies kept because their digest could not be sent: {count:,}; {problem}", True)
    late = time.time() - MAINTAIN_SECONDS
    if (since := census.untried_since) is not None and since < late:
        yield Line(
            f"no digest has gone out for mail held on {_when(since)}; run `spamguard maintain` daily", True
        )
    elif (
        since := census.announced_since
    ) is not None and since + settings.quarantine.keep_days * DAY_SECONDS < late:
        yield Line("mail is past its time and has not expired; run `spamguard maintain` daily", True)
    if not problems:
        route(home, settings)  # Raises if nothing could be released.


def _when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
