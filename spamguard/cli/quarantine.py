"""`spamguard quarantine`: look at, release or delete the mail that is held back."""

import json
import sys
from collections.abc import Iterator

import click
import msgspec

from spamguard.cli.site import opened, site
from spamguard.cli.terminal import aligned, printable, printable_message
from spamguard.db.connection import Connection
from spamguard.db.database import has_database
from spamguard.durations import when
from spamguard.errors import UserError
from spamguard.quarantine import store
from spamguard.quarantine.store import Copy, Disposal, Quarantine, QuarantineView, Receipt
from spamguard.settings import Settings
from spamguard.settings.users import Users

MAX_CELL_CHARACTERS = 60
_HEADINGS = ("ID", "HELD", "SCORE", "TO", "SENDER", "SUBJECT")

_user_option = click.option("--user", metavar="ADDRESS", help="Only what is held for this user.")
_json_option = click.option("--json", "as_json", is_flag=True, help="One JSON object per line.")
_ids_argument = click.argument("ids", nargs=-1, required=True, metavar="ID...")


@click.group()
def quarantine() -> None:
    """Manage mail that is held back as spam."""


@quarantine.command("list")
@_user_option
@_json_option
def list_copies(user: str | None, as_json: bool) -> None:
    """List what is held, oldest first, with a line for each recipient."""
    copies = []
    if has_database(site().home):  # Opening it would make it.
        with opened() as (settings, connection):
            copies = _view(settings, connection, user).copies()
    if as_json:
        for copy in copies:
            click.echo(json.dumps(as_record(copy)))
    elif copies:
        click.echo("\n".join(aligned([_HEADINGS, *map(_row, copies)])))
    else:
        click.echo("Nothing is in the quarantine" + (f" for {printable(user)}." if user else "."))


@quarantine.command()
@click.argument("message_id", metavar="ID")
@_user_option
@_json_option
@click.option("--raw", is_flag=True, help="Only the message, byte for byte, for a file or a pipe.")
def show(message_id: str, user: str | None, as_json: bool, raw: bool) -> None:
    """Show a message, and why it is held."""
    if raw and sys.stdout.isatty():
        raise UserError("Raw mail could take over a terminal: send --raw to a file or a pipe")
    with opened() as (settings, connection):
        copies, receipts = _named(settings, connection, (message_id,), user)
        _fail_with([] if copies else list(map(_already, receipts)))
        text = Quarantine(connection).text(copies[0].id) or b""
    if raw:
        click.echo(text, nl=False)
    elif as_json:
        for copy in copies:
            click.echo(json.dumps(as_record(copy) | {"text": text.decode(errors="replace")}))
    else:
        click.echo("\n".join([*map(printable, _reasons(copies)), "", printable_message(text)]))


@quarantine.command()
@_ids_argument
@_user_option
@click.option(
    "--despite-virus", is_flag=True, help="Also if clamd found a virus, when you know it to be wrong."
)
def release(ids: tuple[str, ...], user: str | None, despite_virus: bool) -> None:
    """Deliver these messages, to all whom they are held for or to one user, and learn them as good."""
    from spamguard.daemon.health import route
    from spamguard.pipeline import feedback
    from spamguard.quarantine.release import Courier

    home, problems = site().home, []
    with opened() as (settings, connection):
        copies, receipts = _named(settings, connection, ids, user)
        for copy in copies:
            if copy.to.verdict.is_infected and not despite_virus:
                problems.append(f"{_name(copy)} stays held: it has a virus; if not, add --despite-virus")
                continue
            reply = feedback.release(connection, settings, Courier(route(home, settings), connection), copy)
            if reply is None:
                problems += _missed(connection, [copy], Disposal.RELEASED)
            elif reply.ok:
                click.echo(f"{_name(copy)} is released: {reply}")
            else:
                problems.append(f"{_name(copy)} stays held: {reply}")
    _fail_with(problems + _repeated(receipts, Disposal.RELEASED))


@quarantine.command()
@_ids_argument
@_user_option
def delete(ids: tuple[str, ...], user: str | None) -> None:
    """Delete these messages for good, for all or for one user. Nobody is told."""
    with opened() as (settings, connection):
        copies, receipts = _named(settings, connection, ids, user)
        deleted = store.delete(connection, settings, copies)
        for copy in deleted:
            click.echo(f"{_name(copy)} is deleted.")
        problems = _missed(connection, [copy for copy in copies if copy not in deleted], Disposal.DELETED)
    _fail_with(problems + _repeated(receipts, Disposal.DELETED))


def _view(settings: Settings, connection: Connection, user: str | None) -> QuarantineView:
    users = Users(settings.aliases)
    return QuarantineView(connection, None if user is None else users.names(users.of(printable(user))))


def _named(
    settings: Settings, connection: Connection, ids: tuple[str, ...], user: str | None
) -> tuple[list[Copy], list[Receipt]]:
    """What is held, and what has gone already. An unknown ID stops all, as it may be a slip of the finger."""
    view = _view(settings, connection, user)
    copies, receipts = [], []
    for message_id in dict.fromkeys(printable(typed.strip().lower()) for typed in ids):
        if held := view.copies(message_id):
            copies += held
        elif gone := view.receipts(message_id):
            receipts += gone
        else:
            whose = f" for {printable(user)}" if user else ""
            raise UserError(f"No message '{message_id}' is held{whose}: see `spamguard quarantine list`")
    return copies, receipts


def _repeated(receipts: list[Receipt], wanted: Disposal) -> list[str]:
    """To ask again is no problem. To release what was deleted, or the reverse, is one."""
    for receipt in receipts:
        if receipt.disposal is wanted:
            click.echo(f"{_already(receipt)}.")
    return [_already(receipt) for receipt in receipts if receipt.disposal is not wanted]


def _missed(connection: Connection, copies: list[Copy], wanted: Disposal) -> list[str]:
    """The problems with copies to which somebody else came first."""
    problems = []
    for copy in copies:
        receipt = Quarantine(connection).receipt_for(copy)
        problems += _repeated([receipt], wanted) if receipt else [_taken(copy)]
    return problems


def _already(receipt: Receipt) -> str:
    return f"{receipt.id} for {printable(receipt.recipient)} was already {receipt.disposal}"


def _name(copy: Copy) -> str:
    return f"{copy.id} for {printable(copy.to.recipient)}"


def _taken(copy: Copy) -> str:
    return f"{_name(copy)} is taken by another release; if that was interrupted, try again in 15 minutes"


def _fail_with(problems: list[str]) -> None:
    if problems:
        raise UserError("\n".join(problems))


def _reasons(copies: list[Copy]) -> Iterator[str]:
    first = copies[0]
    yield f"Held {when(first.held_at)} from <{first.arrival.sender}>, queue id {first.arrival.queue_id}"
    for copy in copies:
        yield f"For {copy.to.recipient}: {copy.to.verdict.score:z.1f} points"
        for finding in copy.to.verdict.findings:
            yield f"  {finding.points:+z.1f} {finding.name}: {finding.reason}"


def as_record(copy: Copy) -> dict[str, object]:
    verdict = copy.to.verdict
    return {
        "id": copy.id,
        "held_at": copy.held_at,
        "announced_at": copy.announced_at,
        "queue_id": copy.arrival.queue_id,
        "sender": copy.arrival.sender,
        "recipient": copy.to.recipient,
        "user": copy.to.user,
        "from": verdict.summary.author,
        "subject": verdict.summary.subject,
        "size": copy.size,
        "score": verdict.score,
        "findings": msgspec.to_builtins(verdict.findings),
    }


def _row(copy: Copy) -> tuple[str, ...]:
    verdict = copy.to.verdict
    texts = (copy.to.recipient, copy.arrival.sender or "<>", verdict.summary.subject)
    cells = (printable(text)[:MAX_CELL_CHARACTERS] for text in texts)
    return copy.id, when(copy.held_at), f"{verdict.score:z.1f}", *cells
