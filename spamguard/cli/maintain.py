"""`spamguard maintain`: the upkeep that `serve` or a timer runs, at least once a day."""

from collections.abc import Callable

import click

from spamguard import feedback, profiles
from spamguard.cli.options import config_option
from spamguard.cli.site import site
from spamguard.cli.terminal import printable
from spamguard.doors.quarantine import deletion
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.learning import upkeep
from spamguard.settings import Settings
from spamguard.store import (
    correspondents,
    history,
    link_hosts,
    lists,
    nightly_runs,
    passes,
    reports,
)
from spamguard.store.connection import Connection
from spamguard.store.database import connect, writing
from spamguard.store.history.index import catch_up
from spamguard.store.quarantine import Quarantine

Job = Callable[[Home, Settings, Connection], str]  # Says what it did, or raises UserError.


def _digests(home: Home, settings: Settings, connection: Connection) -> str:
    if not Quarantine(connection).unannounced():  # Then the SMTP client need not be loaded.
        return "0 sent"
    from spamguard.doors.quarantine.digest import send_digests

    outcomes = list(send_digests(home, settings, connection))
    failed = [(address, problem) for address, problem in outcomes if problem]
    sent = f"{len(outcomes) - len(failed):,} sent"
    if failed:
        address, problem = failed[0]
        raise UserError(f"{sent}, {len(failed):,} not, and their mail is kept; for {address}: {problem}")
    return sent


def _quarantine(_: Home, settings: Settings, connection: Connection) -> str:
    passes.expire(connection)
    return f"{deletion.expire(settings, connection):,} expired"


def _history(_: Home, settings: Settings, connection: Connection) -> str:
    expired = history.expire(connection, settings)
    catch_up(connection)
    return f"{expired:,} expired"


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
    "History": _history,
    "Lists": lambda _, __, connection: f"{lists.expire(connection):,} expired",
    "Link hosts": lambda _, __, connection: f"{link_hosts.expire(connection):,} expired",
    "Known senders": lambda _, __, connection: f"{correspondents.expire(connection):,} expired",
    "Reports": lambda _, settings, connection: f"{feedback.expire(connection, settings):,} expired",
    "Examples": lambda *state: f"{upkeep.expire_examples(*state):,} expired",
    "Profiles": _profiles,
    "Model": upkeep.refit,
}


@click.command()
@click.option(
    "--nightly", is_flag=True, help="Do nothing if another machine of the site has had tonight's turn."
)
@config_option
def maintain(nightly: bool) -> None:
    """Send digests, expire old data and refit the model.

    `serve` runs this every night. Exits with 1 if a part failed.
    """
    home, settings = site()
    if nightly and not _is_our_night(home):
        click.echo(
            f"Nothing to do: the site's upkeep ran within the last {nightly_runs.MIN_HOURS_APART} hours."
        )
        return
    has_failed = False
    for title, job in JOBS.items():
        try:
            # Runs that overlapped would both send the same digests.
            with connect(home) as connection, connection.lock("upkeep"):
                click.echo(f"{title:14}{job(home, settings, connection)}")
        except (UserError, OSError) as error:  # One failure stops no other job.
            click.echo(f"{title:14}PROBLEM: {printable(str(error))}", err=True)
            has_failed = True
    if has_failed:
        raise click.exceptions.Exit(1)


def _is_our_night(home: Home) -> bool:
    if not home.database_url:
        return True
    with connect(home) as connection:
        return nightly_runs.claim(connection)
