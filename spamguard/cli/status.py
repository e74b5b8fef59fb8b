"""`spamguard status`: the state of each part, and what to do where something is wrong.

The next hop, DNS and clamd are asked afresh, since a daemon learns of them only while mail comes.
"""

import asyncio
import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

import click

from spamguard.checks.authentication.settings import AUTHENTICATION
from spamguard.checks.dns_lists.settings import DNS_LISTS
from spamguard.checks.outgoing.store import stops
from spamguard.checks.virus import VIRUS_SCANNING, Clamd
from spamguard.classifier import influence, shared_models
from spamguard.classifier.examples import Examples
from spamguard.classifier.live_models import last_attempt
from spamguard.classifier.model import Model, in_service
from spamguard.cli.options import named_config
from spamguard.cli.serve import server_kinds
from spamguard.cli.terminal import printable, when
from spamguard.daemon.health import Health, Incidents, daemons, lists_set_aside, route
from spamguard.daemon.listeners import open_servers
from spamguard.db import clock
from spamguard.db.connection import Connection
from spamguard.db.database import check_writable, has_database
from spamguard.dns import TemporaryError, is_offline
from spamguard.dns.resolver import Resolver
from spamguard.dns.servers import SYSTEM_FILE, Servers, system_resolvers
from spamguard.dns.wire import question_for
from spamguard.durations import DAY_SECONDS, HOUR_SECONDS
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.quarantine.store import Quarantine
from spamguard.settings import Settings, resolver_address
from spamguard.settings.address import Address
from spamguard.settings.load import settings_path
from spamguard.settings.servers import RelaySettings
from spamguard.site import connect, load_settings
from spamguard.smtp.next_hop import probe_next_hop
from spamguard.spool.store import Spool

PROBE_SECONDS = 5  # Someone is waiting, so less patience than the daemon has.

MIN_FREE_BYTES = 2**28  # A new model, the database's log and a few of the largest messages.

MAINTAIN_SECONDS = 36 * HOUR_SECONDS  # A daily run of `maintain`, with time to spare.

RECENT_SECONDS = DAY_SECONDS  # An older incident is shown, but is no longer a problem.

PROBE_NAME = "example.com"  # It will always be there (RFC 2606), and only a recursive resolver finds it.


class Line(NamedTuple):
    text: str
    is_problem: bool = False  # If so, the text says what to do.


def problem(text: str) -> Line:
    return Line(text, is_problem=True)


@click.command()
def status() -> None:
    """Show whether everything is in order. Exits with 1 if it is not."""
    report, home = _Report(), Home.find()
    report.section("State folder", _folder(home))
    report.section("Settings", report.read_settings(home))
    settings = report.settings or Settings()
    home = Home(home.folder, settings.store.url)
    store = click.get_current_context().with_resource(
        _DatabaseStatus(home, has_settings=bool(report.settings))
    )
    serving = _Daemons(home)
    report.section("Database", store.database())
    report.section("Clock", store.clock_jump())
    report.section(
        "Model", store.shared_model(), _model(home, settings), store.last_refit(), store.refused_users()
    )
    report.section("Examples", store.examples())
    report.section("Daemon", serving.find(settings))
    for relay in dict.fromkeys(serving.relays or [settings.relay]):
        report.section("Next hop", _next_hop(relay))
    report.section("Copies", _copies(settings))
    if report.settings:
        report.section("DNS", _resolvers(settings))
    report.section("DNS lists", _dns_lists(settings, serving.set_aside))
    report.section("Viruses", _clamd(settings))
    report.section("Held mail", _spool(home))
    report.section("Quarantine", store.quarantine(settings))
    report.section("Outgoing", store.stopped_logins())
    if report.has_problems:
        raise click.exceptions.Exit(1)


class _Report:
    def __init__(self) -> None:
        self.has_problems = False
        self.settings: Settings | None = None  # None if the file is faulty.

    def section(self, title: str, *parts: Iterator[Line]) -> None:
        for part in parts:
            for line in _with_failure(part):
                self.has_problems |= line.is_problem
                warning = click.style("PROBLEM: ", fg="red", bold=True) if line.is_problem else ""
                click.echo(f"{title:14}{warning}{printable(line.text)}")
                title = ""

    def read_settings(self, home: Home) -> Iterator[Line]:
        self.settings, path = load_settings(home, named_config()), settings_path(home, named_config())
        yield Line(str(path) if path.exists() else f"the defaults (there is no {path})")
        if self.settings.marks.shadow:
            yield Line("shadow mode: verdicts are recorded, and none is acted on")


def _with_failure(part: Iterator[Line]) -> Iterator[Line]:
    """A part that cannot be read is a problem of its own, and hides no other."""
    try:
        yield from part
    except (UserError, OSError) as error:
        yield problem(str(error))


def _folder(home: Home) -> Iterator[Line]:
    if not home.folder.exists():
        yield Line(f"{home.folder} (not made yet)")
    elif not os.access(home.folder, os.R_OK | os.X_OK):
        yield problem(f"cannot read {home.folder}; run this as the account that owns it")
    else:
        yield Line(str(home.folder))
        if (mode := home.folder.stat().st_mode) & stat.S_IWOTH:
            yield problem(f"any account could replace its files; run `chmod 700 {home.folder}`")
        elif mode & (stat.S_IRWXG | stat.S_IRWXO):
            yield Line("it is open to other accounts, but what spamguard stores in it is private")
        if (free := shutil.disk_usage(home.folder).free) < MIN_FREE_BYTES:
            yield problem(f"its disk has only {free >> 20} MiB free; make room, or lower history.keep_days")


def _model(home: Home, settings: Settings) -> Iterator[Line]:

    if not (found := in_service(Model.load(home.model), settings.classifier)):
        yield problem("there is no model, so mail goes UNSCANNED; run `spamguard train`")
        return
    about = found.about
    if found.is_starter:
        yield Line(f"the starter, {about.version}; `spamguard train` on your own mail will improve it")
        return
    if found.is_outdated:
        yield Line("it was made for another starter model; the daemon or `spamguard maintain` rebuilds it")
    yield Line(f"{about.kind}, trained {when(about.trained_at)} on {about.ham:,} ham and {about.spam:,} spam")


def _spool(home: Home) -> Iterator[Line]:
    if not (count := Spool(home).count_waiting()):
        yield Line("none")
        return
    yield problem(f"copies that the next hop has not taken: {count:,}; see `spamguard held list`")


class _DatabaseStatus(ExitStack):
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

    def clock_jump(self) -> Iterator[Line]:
        """A short one is most likely a machine that was off."""
        if self._connection and (reading := clock.read(self._connection)).doubt:
            yield Line(reading.doubt, reading.doubted_seconds > clock.MAX_DOUBT_SECONDS)

    def shared_model(self) -> Iterator[Line]:
        """Brings this machine's copy up to date, as every command does."""

        if self._connection and self._home.database_url:
            if shared_models.checksum(self._connection, shared_models.Role.LIVE):
                shared_models.fetch(self._home, self._connection)
            elif self._home.model.exists():
                yield problem(
                    "only this machine has a model; run `spamguard move` if the site was on SQLite, "
                    "or else `spamguard train`"
                )

    def last_refit(self) -> Iterator[Line]:

        if self._connection and (last := last_attempt(self._connection)) and last.outcome:
            yield Line(f"{when(last.at)}: {last.outcome}")

    def refused_users(self) -> Iterator[Line]:
        if self._connection and (live := shared_models.usable(self._home.model)):
            influences = influence.on_model(self._connection, live.about.version).values()
            if refused := [one.user for one in influences if one.refusal]:
                who = refused[0] + (f" and {len(refused) - 1:,} more" if refused[1:] else "")
                yield Line(f"it refused the reports of {who}; see `spamguard user influence`")

    def examples(self) -> Iterator[Line]:

        if not self._connection:
            yield self._without_connection("none")
            return
        ham, spam = Examples(self._connection).counts()
        yield Line(f"{ham:,} ham, {spam:,} spam")

    def quarantine(self, settings: Settings) -> Iterator[Line]:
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
        late = clock.read(self._connection).believed - MAINTAIN_SECONDS
        keep_seconds = settings.quarantine.keep_days * DAY_SECONDS
        advice = "run `spamguard maintain` daily"
        if (since := census.untried_since) is not None and since < late:
            yield problem(f"no digest has gone out for mail held on {when(since)}; {advice}")
        elif (since := census.announced_since) is not None and since + keep_seconds < late:
            yield problem(f"mail is past its time and has not expired; {advice}")
        if not failures:
            route(self._home, settings)  # Raises if nothing could be released.

    def stopped_logins(self) -> Iterator[Line]:
        if not self._connection:
            yield self._without_connection("no login is stopped")
            return
        if not (stopped := stops(self._connection)):
            yield Line("no login is stopped")
        for stop in stopped:
            advice = "change its password, then run `spamguard outgoing resume`"
            yield problem(f"{stop.login} was stopped at {when(stop.stopped_at)}, as {stop.reason}; {advice}")
            if stop.notice_problem:
                yield problem(f"the postmaster could not be told by mail: {stop.notice_problem}")

    def _without_connection(self, if_never_made: str) -> Line:
        if not self._has_settings:  # They may name PostgreSQL.
            return Line("unknown, without the settings")
        return Line("unknown, without the database" if has_database(self._home) else if_never_made)


class _Daemons:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.relays: list[RelaySettings] = []  # As in force, since they may come from flags.
        self.set_aside: dict[str, str] = {}  # DNS lists.

    def find(self, settings: Settings) -> Iterator[Line]:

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
    servers = ", ".join(f"{name} on {address}" for name, address in health.servers.items())
    yield Line(f"running as process {health.pid} since {when(health.started_at)}")
    yield Line(f"{servers}; workers: {len(health.workers)}; settings: {health.settings_file}")
    if not health.has_model:
        yield problem("it has no model and delivers all mail UNSCANNED; run `spamguard train`")
    yield from map(problem, health.problems)
    for pid in health.stalled:
        yield problem(
            f"process {pid} has stopped serving; unless it recovers, it is replaced within a minute"
        )
    yield from _incidents("messages delivered UNSCANNED after a failed scan", health.failed_scans)
    yield from _incidents("reports refused", health.refused_reports)
    yield from _incidents("workers lost", health.lost_workers)


def _incidents(what: str, incidents: Incidents) -> Iterator[Line]:
    if incidents.count:
        last = f"last at {when(incidents.last_at)}: {incidents.last_reason}"
        is_recent = time.time() - incidents.last_at < RECENT_SECONDS
        yield Line(f"{what}: {incidents.count:,} ({last}); the daemon's log has the details", is_recent)


_OFFLINE = Line("not tested, as SPAMGUARD_OFFLINE is set")


def _copies(settings: Settings) -> Iterator[Line]:
    if settings.milter.next_hop:
        from spamguard.servers.milter.copies import route_of

        yield from _next_hop(route_of(settings), "the milter's recipients share one copy")
    elif settings.milter.listen:
        yield Line("the milter's recipients share one copy, as [milter] has no next_hop")


def _next_hop(relay: RelaySettings, effect: str = "mail is deferred") -> Iterator[Line]:
    if not relay.next_hop:
        return

    try:
        greeting = asyncio.run(asyncio.wait_for(probe_next_hop(relay), PROBE_SECONDS))
    except (UserError, TimeoutError) as error:
        cause = str(error).rstrip(".") or f"{relay.next_hop} gave no answer in {PROBE_SECONDS} s"
        yield problem(f"{cause}; {effect} until that server runs, or next_hop is corrected")
    else:
        yield Line(f"{relay.next_hop} answers: {greeting}")


def _clamd(settings: Settings) -> Iterator[Line]:
    if not (address := VIRUS_SCANNING.of(settings).clamd):
        return
    clamd = Clamd(address, PROBE_SECONDS)
    try:
        clamd.virus_in(b"Subject: A test\r\n\r\n")
        yield Line(f"clamd at {address} answers: {clamd.version()}")
    except UserError as error:
        yield problem(f"{error}; all mail is deferred until it scans again, or [virus] is corrected")


def _resolvers(settings: Settings) -> Iterator[Line]:
    """Each by itself, since the daemon would hide a dead one behind the next."""
    if not (AUTHENTICATION.of(settings).enabled or DNS_LISTS.of(settings)):
        yield Line("not used: authentication is off, and there are no DNS lists")
    elif is_offline():
        yield _OFFLINE
    else:
        source = "dns.resolvers" if settings.dns.resolvers else f"{SYSTEM_FILE}, or set dns.resolvers"
        addresses = list(map(resolver_address, settings.dns.resolvers)) or system_resolvers()
        failures = [asyncio.run(_failure_of(address, settings.dns.max_seconds)) for address in addresses]
        effect = "mail is judged without DNS" if all(failures) else "look-ups go to the others"
        for address, failure in zip(addresses, failures, strict=True):
            if failure:
                yield problem(f"{address} fails ({failure}), so {effect}; mend it, or correct {source}")
            else:
                yield Line(f"{address} answers")


async def _failure_of(resolver: Address, seconds: float) -> str:

    question = question_for(PROBE_NAME, "TXT")
    assert question
    try:
        await Servers([resolver], min(seconds, PROBE_SECONDS)).ask(question)
    except TemporaryError as error:
        return str(error).removeprefix(f"{resolver}: ")
    return ""


def _dns_lists(settings: Settings, set_aside: dict[str, str]) -> Iterator[Line]:
    if not DNS_LISTS.of(settings):
        return
    if is_offline():
        yield _OFFLINE
        found = dict.fromkeys(DNS_LISTS.of(settings), "")
    else:
        from spamguard.checks.dns_lists.health import problems_of

        found = asyncio.run(problems_of(DNS_LISTS.of(settings), Resolver(settings.dns).servers))
    for name, fault in found.items():
        if fault := fault or set_aside.get(name, ""):
            yield problem(f"{name} is set aside: {fault}")
        elif not is_offline():
            yield Line(f"{name} passes its tests")
