"""The options that say whom a list entry or a keyword belongs to."""

from collections.abc import Callable
from typing import TypeVar

import click

from spamguard.errors import UserError
from spamguard.settings import Settings
from spamguard.settings.owners import KINDS, owner_of_kind, user_typed

F = TypeVar("F", bound=Callable[..., None])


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
