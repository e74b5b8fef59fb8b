"""`spamguard console`: who can log in to the web console."""

import sys

import click

from spamguard import logins
from spamguard.cli.site import opened, site, user_named
from spamguard.errors import UserError
from spamguard.settings import Settings
from spamguard.site import connect

LINK_MINUTES = 60

_user_option = click.option("--user", metavar="ADDRESS", help="For this user, not the postmaster.")


@click.group()
def console() -> None:
    """Manage the logins of the web console."""


@console.command()
def password() -> None:
    """Set the postmaster's password: type it, or give it on standard input."""
    from spamguard.console.passwords import MAX_CHARACTERS, hashed

    home, _ = site()
    if sys.stdin.isatty():
        typed = click.prompt("New password", hide_input=True, confirmation_prompt=True)
    else:
        with open(sys.stdin.fileno(), encoding="utf-8-sig", errors="surrogateescape", closefd=False) as given:
            typed = given.read(2 * MAX_CHARACTERS).strip("\n")
    stored = hashed(typed)
    with connect(home) as connection:
        logins.set_password_hash(connection, stored)
    click.echo('The password is set. Log in as "postmaster"; earlier logins have ended.')


@console.command()
@_user_option
def link(user: str | None) -> None:
    """Print a link that logs in once, within an hour, with no password."""
    home, settings = site()
    if not (settings.console.url or settings.console.listen):
        raise UserError("The console's address is not in the settings: set url or listen in [console]")
    with connect(home) as connection:
        token = logins.issue(connection, logins.TokenKind.LINK, _named(settings, user), LINK_MINUTES * 60)
    click.echo(settings.console.link(token))


@console.command()
@_user_option
def logout(user: str | None) -> None:
    """End all of an account's sessions, and cancel its links."""
    with opened() as (settings, connection):
        logins.erase(connection, name := _named(settings, user))
    click.echo(f"{name or 'The postmaster'} is logged out everywhere.")


def _named(settings: Settings, user: str | None) -> str:
    return logins.POSTMASTER if user is None else user_named(settings, user)
