"""The state folder, the database, and what they hold."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import ExitStack

from spamguard.checks.outgoing.store import stops
from spamguard.classifier import influence, shared_models
from spamguard.classifier.examples import Examples
from spamguard.classifier.live_models import last_attempt
from spamguard.classifier.model import Model, in_service
from spamguard.daemon.health import route
from spamguard.db import clock
from spamguard.db.connection import Connection
from spamguard.db.database import check_writable, has_database
from spamguard.durations import DAY_SECONDS, HOUR_SECONDS, when
from spamguard.history.search import last_arrival
from spamguard.home import Home
from spamguard.quarantine.store import Quarantine
from spamguard.settings import Settings
from spamguard.site import connect
from spamguard.spool.store import Spool
from spamguard.status.lines import PROBE_SECONDS, StatusLine, Topic, fact, problem, topic

MIN_FREE_BYTES = 2**28  # A new model, the database's log and a few of the largest messages.
MAINTAIN_SECONDS = 36 * HOUR_SECONDS  # A daily run of `maintain`, with time to spare.


def folder(home: Home) -> Iterator[StatusLine]:
    path = home.folder
    if not path.exists():
        yield fact("{path} (not made yet)", path=path)
    elif not os.access(path, os.R_OK | os.X_OK):
        yield problem("cannot read {path}; run this as the account that owns it", path=path)
    else:
        yield fact(str(path))
        if (mode := path.stat().st_mode) & stat.S_IWOTH:
            yield problem("any account could replace its files; run `chmod 700 {path}`", path=path)
        elif mode & (stat.S_IRWXG | stat.S_IRWXO):
            yield fact("it is open to other accounts, but what spamguard stores in it is private")
        if (free := shutil.disk_usage(path).free) < MIN_FREE_BYTES:
            yield problem(
                "its disk has only {free} MiB free; make room, or lower history.keep_days", free=free >> 20
            )


def spool(home: Home) -> Iterator[StatusLine]:
    if count := Spool(home).count_waiting():
        yield problem(
            "copies that the next hop has not taken: {count:,}; see `spamguard held list`", count=count
        )
    else:
        yield fact("none")


class DatabaseStatus:
    """Connects once, so that a database that is away is one wait and one problem."""

    def __init__(self, home: Home, settings: Settings | None) -> None:
        """No settings if their file is faulty."""
        self._home, self._settings, self._has_settings = home, settings or Settings(), bool(settings)
        self._connection: Connection | None = None

    def topics(self) -> list[Topic]:
        with ExitStack() as closing:
            return [
                topic("Database", self._database(closing)),
                topic("Clock", self._clock_jump()),
                topic(
                    "Model", self._shared_model(), self._model(), self._last_refit(), self._refused_users()
                ),
                topic("Examples", self._examples()),
                topic("Last mail", self._last_mail()),
                topic("Quarantine", self._quarantine()),
                topic("Outgoing", self._stopped_logins()),
            ]

    def _database(self, closing: ExitStack) -> Iterator[StatusLine]:
        if not has_database(self._home):  # Opening it would make it.
            yield self._without_connection(fact("not made yet"))
            return
        self._connection = connection = closing.enter_context(connect(self._home, wait_seconds=PROBE_SECONDS))
        yield fact(f"{'PostgreSQL' if self._home.database_url else 'SQLite'}, {connection.name}")
        check_writable(connection)

    def _clock_jump(self) -> Iterator[StatusLine]:
        """A short one is most likely a machine that was off."""
        if self._connection and (reading := clock.read(self._connection)).doubt:
            yield (problem if reading.doubted_seconds > clock.MAX_DOUBT_SECONDS else fact)(reading.doubt)

    def _shared_model(self) -> Iterator[StatusLine]:
        """Brings this machine's copy up to date, as every command does."""
        if self._connection and self._home.database_url:
            if shared_models.checksum(self._connection, shared_models.Role.LIVE):
                shared_models.fetch(self._home, self._connection)
            elif self._home.model.exists():
                yield problem(
                    "only this machine has a model; run `spamguard move` if the site was on SQLite, "
                    "or else `spamguard train`"
                )

    def _model(self) -> Iterator[StatusLine]:
        if not (found := in_service(Model.load(self._home.model), self._settings.classifier)):
            yield problem("there is no model, so mail goes UNSCANNED; run `spamguard train`")
            return
        about = found.about
        if found.is_starter:
            yield fact(
                "the starter, {version}; `spamguard train` on your own mail will improve it",
                version=about.version,
            )
            return
        if found.is_outdated:
            yield fact(
                "it was made for another starter model; the daemon or `spamguard maintain` rebuilds it"
            )
        yield fact(
            "{kind}, trained {time} on {ham:,} ham and {spam:,} spam",
            kind=about.kind,
            time=when(about.trained_at),
            ham=about.ham,
            spam=about.spam,
        )

    def _last_refit(self) -> Iterator[StatusLine]:
        if self._connection and (last := last_attempt(self._connection)) and last.outcome:
            yield fact(f"{when(last.at)}: {last.outcome}")

    def _refused_users(self) -> Iterator[StatusLine]:
        if self._connection and (live := shared_models.usable(self._home.model)):
            influences = influence.on_model(self._connection, live.about.version).values()
            if refused := [one.user for one in influences if one.refusal]:
                first, *others = refused
                who = fact("{user} and {count:,} more", user=first, count=len(others)) if others else first
                yield fact("it refused the reports of {who}; see `spamguard user influence`", who=who)

    def _examples(self) -> Iterator[StatusLine]:
        if not self._connection:
            yield self._without_connection(fact("none"))
            return
        ham, spam = Examples(self._connection).counts()
        yield fact("{ham:,} ham, {spam:,} spam", ham=ham, spam=spam)

    def _last_mail(self) -> Iterator[StatusLine]:
        if not self._settings.history.keep_days:
            yield fact("unknown, as no history is kept")
        elif not self._connection:
            yield self._without_connection(fact("none"))
        elif at := last_arrival(self._connection):
            yield fact(when(at))
        else:
            yield fact("none in the last {days:g} days", days=self._settings.history.keep_days)

    def _quarantine(self) -> Iterator[StatusLine]:
        if not self._connection:
            yield self._without_connection(fact("empty"))
            return
        quarantine = Quarantine(self._connection)
        if not (census := quarantine.census()).messages:
            yield fact("empty")
            return
        yield fact(
            "messages: {messages:,} ({size:,.1f} MiB); recipients' copies: {copies:,}, "
            "of which in no digest yet: {unannounced:,}",
            messages=census.messages,
            size=census.size / 2**20,
            copies=census.copies,
            unannounced=census.unannounced,
        )
        failures = quarantine.digest_problems()
        for failure, count in failures:
            yield problem(
                "copies kept because their digest could not be sent: {count:,}; {failure}",
                count=count,
                failure=failure,
            )
        late = clock.read(self._connection).believed - MAINTAIN_SECONDS
        keep_seconds = self._settings.quarantine.keep_days * DAY_SECONDS
        if (since := census.untried_since) is not None and since < late:
            yield problem(
                "no digest has gone out for mail held on {time}; run `spamguard maintain` daily",
                time=when(since),
            )
        elif (since := census.announced_since) is not None and since + keep_seconds < late:
            yield problem("mail is past its time and has not expired; run `spamguard maintain` daily")
        if not failures:
            route(self._home, self._settings)  # Raises if nothing could be released.

    def _stopped_logins(self) -> Iterator[StatusLine]:
        if not self._connection:
            yield self._without_connection(fact("no login is stopped"))
            return
        if not (stopped := stops(self._connection)):
            yield fact("no login is stopped")
        for stop in stopped:
            yield problem(
                "{login} was stopped at {time}, as {reason}; "
                "change its password, then run `spamguard outgoing resume`",
                login=stop.login,
                time=when(stop.stopped_at),
                reason=stop.reason,
            )
            if stop.notice_problem:
                yield problem("the postmaster could not be told by mail: {error}", error=stop.notice_problem)

    def _without_connection(self, if_never_made: StatusLine) -> StatusLine:
        if not self._has_settings:  # They may name PostgreSQL.
            return fact("unknown, without the settings")
        return fact("unknown, without the database") if has_database(self._home) else if_never_made
