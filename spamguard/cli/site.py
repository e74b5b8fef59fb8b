"""The site that a command works on, and the users and owners that its options name."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import click

from spamguard.cli.options import named_config
from spamguard.db.connection import Connection
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.settings.owners import KINDS, owner_of_kind, user_typed
from spamguard.site import connect, load_settings

F = TypeVar("F", bound=Callable[..., None])


class Site(NamedTuple):
    home: Home
    settings: Settings


def site() -> Site:
    """The state folder, with the database that its settings name."""
    home = Home.find()
    settings = load_settings(home, named_config())
    return Site(Home(home.folder, settings.store.url), settings)


@contextmanager
def opened() -> Iterator[tuple[Settings, Connection]]:
    home, settings = site()
    with connect(home) as connection:
        yield settings, connection


def owner_options(command: F) -> F:
    for name, metavar in (("group", "NAME"), ("domain", "DOMAIN"), ("user", "ADDRESS")):
        command = click.option(f"--{name}", metavar=metavar, help=f"Only for mail to this {name}.")(command)
    return command


def user_named(settings: Settings, typed: str, label: str = "--user") -> str:
    return user_typed(settings, typed, label)


def owner_named(settings: Settings, user: str | None, domain: str | None, group: str | None) -> str | None:
    """None if no option was given."""
    given = [
        (kind, name) for kind, name in zip(KINDS, (user, domain, group), strict=True) if name is not None
    ]
    if len(given) > 1:
        raise UserError("Give only one of --user, --domain and --group")
    return next((owner_of_kind(settings, kind, name, f"--{kind}") for kind, name in given), None)
