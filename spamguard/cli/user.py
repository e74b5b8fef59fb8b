"""`spamguard user`: hand over or erase all that is stored about one user."""

import json
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Mapping

import click
import msgspec

from spamguard import feedback
from spamguard.cli.history import as_record as history_record
from spamguard.cli.options import config_option
from spamguard.cli.owners import user_named
from spamguard.cli.quarantine import as_record as copy_record
from spamguard.cli.quarantine import opened
from spamguard.doors.quarantine.deletion import DELETING_SECONDS
from spamguard.errors import UserError
from spamguard.policy import owners
from spamguard.settings.users import Users
from spamguard.store import (
    correspondents,
    keywords,
    lists,
    logins,
    profiles,
    reports,
    thresholds,
)
from spamguard.store.connection import Connection
from spamguard.store.database import writing
from spamguard.store.history import users as history_users
from spamguard.store.quarantine import Copy, Quarantine

Record = tuple[str, Mapping[str, object]]


@click.group()
def user() -> None:
    """Export or erase one user's data."""


@user.command()
@click.argument("address")
@config_option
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
@config_option
def erase(address: str, delete_mail: bool) -> None:
    """Erase a user's reports, profile, threshold, lists, keywords, correspondents, logins and history."""
    with opened() as (settings, connection), connection.erasing():
        users, name = Users(settings.aliases), user_named(settings, address, "The user")
        erased = Counter({"quarantined messages": _delete_held(connection, users, name, delete_mail)})
        for known_as in users.names(name):
            erased["profile words"] += len(profiles.words(connection, known_as))
            erased["reports"] += feedback.erase(connection, known_as)
            with writing(connection):
                erased["list entries"] += lists.erase(connection, owners.of_user(known_as))
                erased["keywords"] += keywords.erase(connection, owners.of_user(known_as))
                erased["thresholds"] += thresholds.erase(connection, known_as)
                erased["logins"] += logins.erase(connection, known_as)
                erased["correspondents"] += correspondents.erase(connection, known_as)
        erased["history entries"] = history_users.erase(connection, users, name)
    counts = ", ".join(f"{kind}: {count:,}" for kind, count in erased.items() if count)
    click.echo(f"Erased {name} ({counts})." if counts else f"Nothing is stored about {name}.")


def _records(connection: Connection, users: Users, name: str) -> Iterator[Record]:
    for known_as in users.names(name):
        for report in reports.of_user(connection, known_as):
            yield "report", {"rating": report.rating, "at": report.reported_at, "message": report.message()}
        for word, stance in profiles.words(connection, known_as).items():
            yield "profile word", {"word": word, "stance": stance}
        if (tag_at := thresholds.find(connection, known_as)) is not None:
            yield "threshold", {"tag_at": tag_at}
        for token, expires_at in logins.of_user(connection, known_as):
            yield "login", {"token": token, "expires_at": expires_at}
        owner = owners.of_user(known_as)
        for kind, blocks in (("allow", False), ("block", True)):
            for item in lists.in_force(connection, blocks, owner):
                yield kind, {"entry": item.entry.text, "expires_at": item.expires_at, "note": item.note}
        for keyword in keywords.of_owner(connection, owner).values():
            yield "keyword", {"keyword": keyword.spelling, "points": keyword.points}
        if hashes := correspondents.count(connection, known_as):
            yield "correspondents", {"hashes": hashes}
    for entry in history_users.of_user(connection, users, name):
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
