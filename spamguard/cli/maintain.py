"""`spamguard maintain`: the upkeep that `serve` or a timer runs, at least once a day."""

import contextlib
import fcntl
import os
from collections.abc import Callable, Iterator

import click

from spamguard import feedback, profiles
from spamguard.cli.options import config_option
from spamguard.cli.scanning import printable
from spamguard.cli.site import site
from spamguard.doors.quarantine.digest import send_digests
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.learning import upkeep
from spamguard.settings import Settings
from spamguard.store import correspondents, history, link_hosts, lists, passes, reports
from spamguard.store.connection import Connection
from spamguard.store.database import connect, writing
from spamguard.store.quarantine import Quarantine

Job = Callable[[Home, Settings, Connection], str]  # Says what it did, or raises UserError.


def _digests(home: Home, settings: Settings, connection: Connection) -> str:
    outcomes = list(send_digests(home, settings, connection))
    failed = [(address, problem) for address, problem in outcomes if problem]
    sent = f"{len(outcomes) - len(failed):,} sent"
    if failed:
        address, problem = failed[0]
        raise UserError(f"{sent}, {len(failed):,} not, and their mail is kept; for {address}: {problem}")
    return sent


def _quarantine(_: Home, settings: Settings, connection: Connection) -> str:
    passes.expire(connection)
    return f"{Quarantine(connection).expire(settings.quarantine.keep_days):,} expired"


def _profiles(_: Home, settings: Settings, connection: Connection) -> str:
    """This is how a change of settings reaches them. A user at a time, so that others can write."""
    users = reports.users(connection)
    for user in users:
        with writing(connection):
            profiles.rebuild(connection, settings, user)
    return f"{len(users):,} rebuilt"


JOBS: dict[str, Job] = {
    "Digests": _digests,
    "Quarantine": _quarantine,
    "History": lambda _, settings, connection: f"{history.expire(connection, settings):,} expired",
    "Lists": lambda _, __, connection: f"{lists.expire(connection):,} expired",
    "Link hosts": lambda _, __, connection: f"{link_hosts.expire(connection):,} expired",
    "Known senders": lambda _, __, connection: f"{correspondents.expire(connection):,} expired",
    "Reports": lambda _, settings, connection: f"{feedback.expire(connection, settings):,} expired",
    "Examples": lambda *state: f"{upkeep.expire_examples(*state):,} expired",
    "Profiles": _profiles,
    "Model": upkeep.refit,
}


@click.command()
@config_option
def maintain() -> None:
    """Send digests, expire old data and refit the model.

    `serve` runs this every night. Exits with 1 if a part failed.
    """
    home, settings = site()
    has_failed = False
    with _turn(home):
        for title, job in JOBS.items():
            try:
                with connect(home) as connection:
                    click.echo(f"{title:14}{job(home, settings, connection)}")
            except (UserError, OSError) as error:  # One failure stops no other job.
                click.echo(f"{title:14}PROBLEM: {printable(str(error))}", err=True)
                has_failed = True
    if has_failed:
        raise click.exceptions.Exit(1)


@contextlib.contextmanager
def _turn(home: Home) -> Iterator[None]:
    """Runs that overlapped would both send the same digests."""
    home.create()
    folder = os.open(home.folder, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)
