"""`spamguard user`: each user's influence on the model, and all that is stored about one user."""

import json
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator

import click
import msgspec

from spamguard import reports
from spamguard.classifier import influence, shared_models
from spamguard.classifier.influence import Influence
from spamguard.cli.history import as_record as history_record
from spamguard.cli.quarantine import as_record as copy_record
from spamguard.cli.site import opened, site, user_named
from spamguard.cli.terminal import printable
from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.db.store import Record
from spamguard.errors import UserError
from spamguard.history import personal
from spamguard.pipeline import feedback
from spamguard.quarantine.store import DELETING_SECONDS, Quarantine
from spamguard.settings import Settings
from spamguard.settings.users import Users
from spamguard.site import connect, stores


@click.group()
def user() -> None:
    """See or end users' influence on the model; export or erase their data."""


@user.command()
@click.argument("address")
def export(address: str) -> None:
    """Print all that is stored about a user, as one JSON object per line."""
    with opened() as (settings, connection):
        users, name = _person(settings, address)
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
        users, name = _person(settings, address)
        erased = Counter({"quarantined messages": _delete_held(connection, users, name, delete_mail)})
        # Before the stores, or entries that expire meanwhile would leave new daily totals.
        erased["history entries"] = personal.erase(connection, users, name)
        for known_as in users.names(name):
            erased["reports"] += feedback.erase(connection, settings, known_as)
            with writing(connection):
                for store in stores():
                    erased.update(store.erase(connection, known_as))
    counts = ", ".join(f"{kind}: {count:,}" for kind, count in erased.items() if count)
    click.echo(f"Erased {name} ({counts})." if counts else f"Nothing is stored about {name}.")


@user.command("influence")
def show_influence() -> None:
    """Show how many of each user's reports the site's model has learned, and why not."""
    home = site().home
    with connect(home) as connection:
        shared_models.fetch(home, connection)
        live = shared_models.usable(home.model)
        learned = influence.on_model(connection, live.about.version) if live else {}
        reported, muted = reports.counts_by_user(connection), influence.muted(connection)
    if not (names := {*reported, *learned, *muted}):
        click.echo("Nobody has reported mail.")
        return
    click.echo(f"{'Reported':>16}{'Learned':>16}\n{'good':>8}{'spam':>8}{'good':>8}{'spam':>8}  User")
    rows = [learned.get(name, Influence(name, 0, 0)) for name in names]
    for name, good, spam, refusal in sorted(rows, key=lambda one: (-one.good - one.spam, one.user)):
        said = reported.get(name, reports.Reported(0, 0))
        note = " (muted)" if name in muted else f" (refused: {refusal})" if refusal else ""
        who = printable(name) or "the postmaster"
        click.echo(f"{said.good:8,}{said.spam:8,}{good:8,}{spam:8,}  {who}{note}")


@user.command()
@click.argument("address")
def mute(address: str) -> None:
    """Refit the site's model without a user's reports, and keep them out of later ones.

    They still act on that user's own mail.
    """
    _set_muted(address, is_muted=True)


@user.command()
@click.argument("address")
def unmute(address: str) -> None:
    """Undo `mute`."""
    _set_muted(address, is_muted=False)


def _set_muted(address: str, is_muted: bool) -> None:
    from spamguard.training.upkeep import refit

    home, settings = site()
    users, name = _person(settings, address)
    names = users.names(name)
    with connect(home) as connection:
        with writing(connection):
            if is_muted:
                for known_as in names:
                    influence.mute(connection, known_as)
            elif not sum(influence.unmute(connection, known_as) for known_as in names):
                raise UserError(f"{name} is not muted: see `spamguard user influence`")
        count = sum(reports.count(connection, known_as) for known_as in names)
        click.echo(f"{'Muted' if is_muted else 'Unmuted'} {name} (reports: {count:,}).")
        click.echo(f"Model: {refit(home, settings, connection)}.")


def _person(settings: Settings, address: str) -> tuple[Users, str]:
    """To erase Bob, whose mail is now forwarded to Ann, must not erase Ann."""
    users, receiver = Users(settings.aliases), user_named(settings, address, "The user")
    if (name := users.of_login(address)) == receiver:
        return users, name
    click.echo(printable(f"Mail for {name} goes to {receiver}, whose data is left out."), err=True)
    return Users(dict(settings.aliases)), name


def _records(connection: Connection, users: Users, name: str) -> Iterator[Record]:
    for known_as in users.names(name):
        for store in stores():
            yield from store.export(connection, known_as)
    for entry in personal.export(connection, users, name):
        yield "history", history_record(entry)
    for copy in Quarantine(connection).copies(users=users.names(name)):
        text = Quarantine(connection).text(copy.id) or b""
        yield "quarantine", copy_record(copy) | {"base64": b64encode(text).decode()}


def _delete_held(connection: Connection, users: Users, name: str, is_asked_for: bool) -> int:
    """It comes first, so that a refusal leaves all as it was."""
    quarantine = Quarantine(connection)
    copies = quarantine.copies(users=users.names(name))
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
