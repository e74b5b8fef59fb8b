"""`spamguard outgoing`: which logins are stopped, and letting one send again."""

import click

from spamguard.checks.outgoing import store
from spamguard.cli.site import opened
from spamguard.cli.terminal import aligned, printable
from spamguard.db.database import writing
from spamguard.durations import when
from spamguard.errors import UserError
from spamguard.settings.users import Users


@click.group()
def outgoing() -> None:
    """Show the logins that are stopped for sending too much, and resume them."""


@outgoing.command("list")
def list_logins() -> None:
    """Show the stopped logins, and then the busiest of the last hour."""
    with opened() as (_, connection):
        stops, busiest = store.stops(connection), store.busiest(connection)
    rows = [
        (one.login, when(one.stopped_at), f"{one.recipients:,}", f"{one.spam_recipients:,}", one.client)
        for one in stops
    ]
    for one in stops:
        busiest.pop(one.login, None)
    rows += [(login, "no", f"{count.total:,}", f"{count.spam:,}", "") for login, count in busiest.items()]
    if not rows:
        click.echo("No login is stopped, and none has written to the outside in the last hour.", err=True)
        return
    headings = ("LOGIN", "STOPPED", "RECIPIENTS", "WITH SPAM", "CLIENT")
    click.echo("\n".join(aligned([headings, *([printable(cell) for cell in row] for row in rows)])))


@outgoing.command()
@click.argument("login")
def resume(login: str) -> None:
    """Let a stopped login send again. Change its password first."""
    login = login.encode(errors="replace").decode()
    with opened() as (settings, connection), writing(connection):
        # It may have been stopped before an alias was made.
        names = (login, Users(settings.aliases).of_login(login))
        if not any(store.resume(connection, name) for name in names):
            raise UserError(f"{login!r} is not stopped: see `spamguard outgoing list`")
    click.echo(f"{printable(login)} may send again.")
