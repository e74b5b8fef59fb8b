"""`spamguard history`: where is my mail, and why?"""

import json
import math
from collections.abc import Iterator
from datetime import datetime

import click
import msgspec
from msgspec.structs import asdict

from spamguard.cli.site import site
from spamguard.cli.terminal import aligned, printable
from spamguard.cli.times import period
from spamguard.console.language import Language
from spamguard.console.outcomes import Wording
from spamguard.db.database import has_database
from spamguard.errors import UserError
from spamguard.history.entries import HistoryEntry, Recipient, State
from spamguard.history.rows import MAX_FIELD_CHARACTERS
from spamguard.history.search import HistoryQuery, Match, Matches, search
from spamguard.languages import ENGLISH
from spamguard.settings.users import Users
from spamguard.site import connect
from spamguard.verdict import Action

MAX_LIMIT = 1_000_000
MAX_COLUMN_CELLS = 40  # One long address must not push every row off the screen.
_HEADINGS = ("TIME", "FROM", "TO", "STATE", "SCORE", "SUBJECT")
_WORDING = Wording(Language(ENGLISH))


def _term(_: click.Context, option: click.Parameter, text: str | None) -> str:
    """An empty one, as from a script's unset variable, would show everybody's mail."""
    if text is None:
        return ""
    text = text.strip().encode(errors="replace").decode()
    if not 0 < len(text) <= MAX_FIELD_CHARACTERS:
        name = option.opts[0] if isinstance(option, click.Option) else "TEXT"
        raise UserError(f"Give {name} from 1 to {MAX_FIELD_CHARACTERS} characters to look for")
    return text


@click.command()
@click.argument("anywhere", metavar="[TEXT]", required=False, callback=_term)
@click.option(
    "--sender",
    "--from",
    callback=_term,
    metavar="WHO",
    help="Name, address or domain, of the envelope or From.",
)
@click.option(
    "--recipient",
    "--to",
    "--user",
    callback=_term,
    metavar="WHO",
    help="Address, login or domain, or a part of one.",
)
@click.option("--login", callback=_term, help="The login with which it was sent.")
@click.option("--subject", callback=_term, help="Any part of the subject, in any case.")
@click.option("--queue-id", callback=_term, metavar="ID", help="As in our log, or in the next hop's reply.")
@click.option("--message-id", callback=_term, metavar="ID", help="The Message-ID field.")
@click.option("--state", type=click.Choice([*map(str, State)], False), help="What has become of it.")
@click.option("--action", type=click.Choice(Action, case_sensitive=False), help="The verdict.")
@click.option("--since", metavar="WHEN", help='Such as 2h, "3 days", yesterday or "2027-01-31 14:30".')
@click.option("--until", metavar="WHEN", help="A date counts to its end.")
@click.option("--on", metavar="DAY", help="The same as --since DAY --until DAY.")
@click.option("--limit", type=click.IntRange(1, MAX_LIMIT), default=50, show_default=True, help="The latest.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each message.")
def history(
    since: str | None,
    until: str | None,
    on: str | None,
    state: str | None,
    action: Action | None,
    limit: int,
    as_json: bool,
    **texts: str,
) -> None:
    """Show what became of mail, and why. A message must match every option.

    TEXT is looked for in the subject, the sender and the recipients.
    """
    start, end = _times(since, until, on)
    query = HistoryQuery(
        action=action, state=State(state) if state else None, since=start, until=end, **texts
    )
    home, settings = site()
    page = Matches([])
    if has_database(home):
        with connect(home) as connection:
            connection.expect_scans()
            page = search(connection, Users(settings.aliases), query, limit, seconds=math.inf)
    # Workers' batches overlap in time.
    matches = sorted(page.found, key=lambda found: (found.entry.at, found.id))
    for line in (_json(found.entry) for found in matches) if as_json else _table(matches):
        click.echo(line)
    if page.older:
        click.echo(f"These are the latest {limit}: narrow the search, or raise --limit.", err=True)
    elif not matches:
        days = settings.history.keep_days
        click.echo(f"No message in {home.folder} matches (history.keep_days is {days}).", err=True)


def _times(since: str | None, until: str | None, on: str | None) -> tuple[float, float]:
    now = datetime.now()
    if on is not None:
        start, end = period(on, now)
        if since or until or start == end:
            raise UserError("Give --on a day, such as yesterday or 2027-01-31, and no --since or --until")
        return start, end
    start = -math.inf if since is None else period(since, now)[0]
    end = math.inf if until is None else period(until, now)[1]
    if start >= end:
        raise UserError(f"--since {since!r} is not before --until {until!r}: swap them")
    return start, end


def as_record(entry: HistoryEntry) -> dict[str, object]:
    def of_recipient(to: Recipient) -> dict[str, object]:
        timeline = [asdict(event) | {"at": _iso(event.at)} for event in entry.timeline(to)]
        fields = {name: value for name, value in asdict(to).items() if name != "events"}
        return fields | {"explanation": _WORDING.sentence(entry, to), "timeline": timeline}

    # Scripts know the server by the key "door".
    return {"door" if name == "server" else name: value for name, value in asdict(entry).items()} | {
        "at": _iso(entry.at),
        "recipients": list(map(of_recipient, entry.recipients)),
    }


def _iso(moment: float) -> str:
    return datetime.fromtimestamp(moment).astimezone().isoformat(timespec="milliseconds")


def _json(entry: HistoryEntry) -> str:
    return json.dumps(msgspec.to_builtins(as_record(entry)))  # All ASCII, and so inert on a terminal too.


def _table(matches: list[Match]) -> Iterator[str]:
    """A row for each recipient, with its story under it; then the message's facts."""
    rows = [_cells(found.entry, recipient) for found in matches for recipient in found.recipients]
    lines = aligned([_HEADINGS, *rows], MAX_COLUMN_CELLS)
    for index, found in enumerate(matches):
        yield "" if index else next(lines)
        for recipient in found.recipients:
            yield next(lines)
            yield from (f"    {printable(line)}" for line in _story(found.entry, recipient))
        yield from (f"    {printable(line)}" for line in _facts(found.entry))


def _cells(entry: HistoryEntry, recipient: Recipient) -> tuple[str, ...]:
    cells = (
        f"{datetime.fromtimestamp(entry.at):%Y-%m-%d %H:%M:%S}",
        entry.sender or "<>",
        recipient.address or "-",
        f"{recipient.state} (shadow)" if _WORDING.is_shadowed(entry, recipient) else recipient.state,
        "-" if recipient.score is None else f"{recipient.score:z.1f}/{recipient.threshold:z.1f}",
        entry.subject,
    )
    return tuple(map(printable, cells))


def _story(entry: HistoryEntry, recipient: Recipient) -> Iterator[str]:
    yield _WORDING.sentence(entry, recipient)
    if recipient.unscanned:
        yield f"unscanned: {recipient.unscanned}"
    for finding in recipient.findings:
        yield f"{finding.points:+z6.1f} {finding.name}: {finding.reason}"
    for event in entry.timeline(recipient):
        said = f"{datetime.fromtimestamp(event.at):%Y-%m-%d %H:%M:%S} {event.state}"
        yield f"{said}: {event.reply}" if event.reply else said
    if recipient.action:
        kept = f"  kept as: {recipient.copy_id}" if recipient.copy_id else ""
        yield f"verdict: {recipient.action}  decided by: {recipient.decided_by}{kept}"


def _facts(entry: HistoryEntry) -> Iterator[str]:
    if entry.is_arrival:
        yield f"outcome on arrival: {entry.outcome}"
    for facts in (
        {"From": entry.author, "Message-ID": entry.message_id},
        {"door": entry.server, "client": entry.client, "login": entry.login, "queue id": entry.queue_id}
        | {"model": entry.model or "none"},
    ):
        if line := "  ".join(f"{name}: {value}" for name, value in facts.items() if value):
            yield line
