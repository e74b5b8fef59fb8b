"""`spamguard maintain`: the upkeep that `serve` or a timer runs, at least once a day."""

from collections.abc import Callable
from functools import partial

import click

from spamguard.cli.site import site
from spamguard.cli.terminal import printable
from spamguard.db import clock
from spamguard.db.connection import Connection
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.pipeline import feedback
from spamguard.quarantine.store import Quarantine
from spamguard.settings import Settings
from spamguard.site import MIN_HOURS_APART, claim_nightly_run, connect, stores
from spamguard.training import upkeep

Job = Callable[[Home, Settings, Connection], str]  # Says what it did, if anything, or raises UserError.


def _digests(home: Home, settings: Settings, connection: Connection) -> str:
    if not Quarantine(connection).unannounced():  # Then the SMTP client need not be loaded.
        return "0 sent"
    from spamguard.checks.outgoing.settings import postmaster
    from spamguard.daemon.health import route
    from spamguard.quarantine.digest import send_digests

    outcomes = list(send_digests(connection, settings, partial(route, home, settings), postmaster(settings)))
    failed = [(address, problem) for address, problem in outcomes if problem]
    sent = f"{len(outcomes) - len(failed):,} sent"
    if failed:
        address, problem = failed[0]
        raise UserError(f"{sent}, {len(failed):,} not, and their mail is kept; for {address}: {problem}")
    return sent


def _forget_aliases(home: Home, settings: Settings, _: Connection) -> str:
    from spamguard.aliases.store import forget_others

    count = forget_others(home, settings)
    return f"{count:,} no longer in the settings, and deleted" if count else ""


def jobs() -> dict[str, Job]:
    def of_store(work: Callable[[Connection, Settings], str]) -> Job:
        return lambda _, settings, connection: work(connection, settings)

    return {
        "Clock": lambda _, __, connection: clock.read(connection).doubt,
        "Digests": _digests,
        **{title: of_store(work) for store in stores() for title, work in store.upkeep.items()},
        "Reports": lambda _, settings, connection: f"{feedback.expire(connection, settings):,} expired",
        "Examples": lambda *state: f"{upkeep.expire_examples(*state):,} expired",
        "Aliases": _forget_aliases,
        "Model": upkeep.refit,
    }


@click.command()
@click.option(
    "--nightly", is_flag=True, help="Do nothing if another machine of the site has had tonight's turn."
)
@click.option("--model", "only_model", is_flag=True, help="Only refit the model.")
@click.option(
    "--trust-clock", is_flag=True, help="Expire by the system's clock, although it has jumped ahead."
)
def maintain(nightly: bool, only_model: bool, trust_clock: bool) -> None:
    """Send digests, expire old data and refit the model.

    `serve` runs this every night. Exits with 1 if a part failed.
    """
    home, settings = site()
    if nightly and home.database_url:
        with connect(home) as connection:
            if not claim_nightly_run(connection):
                click.echo(f"Nothing to do: the site's upkeep ran within the last {MIN_HOURS_APART} hours.")
                return
    if trust_clock:
        with connect(home) as connection:
            clock.trust(connection)
    has_failed = False
    for title, job in jobs().items():
        if only_model and title != "Model":
            continue
        try:
            # Runs that overlapped would both send the same digests.
            with connect(home) as connection, connection.lock("upkeep"):
                if said := job(home, settings, connection):
                    click.echo(f"{title:14}{said}")
        except (UserError, OSError) as error:  # One failure stops no other job.
            click.echo(f"{title:14}PROBLEM: {printable(str(error))}", err=True)
            has_failed = True
    if has_failed:
        raise click.exceptions.Exit(1)
