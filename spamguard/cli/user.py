"""`spamguard user`: hand over or erase all that is stored about one user."""

import json
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator

import click
import msgspec

from spamguard.cli.history import as_record as history_record
from spamguard.cli.quarantine import as_record as copy_record
from spamguard.cli.site import opened, user_named
from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.db.store import Record
from spamguard.errors import UserError
from spamguard.history import search
from spamguard.pipeline import feedback
from spamguard.quarantine.store import DELETING_SECONDS, Copy, Quarantine
from spamguard.settings.users import Users
from spamguard.site import stores


@click.group()
def user() -> None:
    """Export or erase one user's data."""


@user.command()
@click.argument("address")
def export(address: str) -> None:
    """Print all that is stored about a user, as one JSON object per line."""
    with opened() as (settings, connection):
        users, name = Users(settings.aliases), user_named(settings, address, "The user")
        is_empty = True
        for kind, fields in _records(connection, users, name):
            click.echo(json.dumps({"kind": kind, "user": name, **msgspec.to_builtins(fields)}))
            is_empty = False
    if is_empty:
        click.echo(f"Nothing is stored about {name}.", err=True)


@user.command()
@click.argument("address")
@click.option(
    "--delete-mail", is_flag=True, help="Also delete what the quarantine holds for them, undelivered."
)
def erase(address: str, delete_mail: bool) -> None:
    """Erase a user's reports, profile, threshold, lists, keywords, correspondents, logins and history."""
    with opened() as (settings, connection), connection.erasing():
        users, name = Users(settings.aliases), user_named(settings, address, "The user")
        erased = Counter({"quarantined messages": _delete_held(connection, users, name, delete_mail)})
        for known_as in users.names(name):
            erased["reports"] += feedback.erase(connection, settings, known_as)
            with writing(connection):
                for store in stores():
                    erased.update(store.erase(connection, known_as))
        erased["history entries"] = search.erase(connection, users, name)
    counts = ", ".join(f"{kind}: {count:,}" for kind, count in erased.items() if count)
    click.echo(f"Erased {name} ({counts})." if counts else f"Nothing is stored about {name}.")


def _records(connection: Connection, users: Users, name: str) -> Iterator[Record]:
    for known_as in users.names(name):
        for store in stores():
            yield from store.export(connection, known_as)
    for entry in search.of_user(connection, users, name):
        yield "history", history_record(entry)
    for copy in _held(connection, users, name):
        text = Quarantine(connection).text(copy.id) or b""
        yield "quarantine", copy_record(copy) | {"base64": b64encode(text).decode()}


def _held(connection: Connection, users: Users, name: str) -> list[Copy]:
    return [copy for known_as in users.names(name) for copy in Quarantine(connection).copies(user=known_as)]


def _delete_held(connection: Connection, users: Users, name: str, is_asked_for: bool) -> int:
    """It comes first, so that a refusal leaves all as it was."""
    quarantine, copies = Quarantine(connection), _held(connection, users, name)
    if copies and not is_asked_for:
        raise UserError(
            f"Nothing was erased, as the quarantine holds undelivered mail for {name} ({len(copies):,}): "
            "release it with `spamguard quarantine`, or give --delete-mail"
        )
    if len(claimed := quarantine.claim(copies, DELETING_SECONDS)) < len(copies):
        quarantine.unclaim(claimed)
        raise UserError(f"Nothing was erased, as mail for {name} is being released: try again later")
    quarantine.remove(claimed)
    return len(claimed)
