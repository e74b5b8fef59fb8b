"""Searching the history.

A search goes from the newest block back. One whose keys rule a match out is passed over. In the others the
keys pick the rows, and the entries then tell which of the recipients are meant.
"""

import math
import re
import time
import unicodedata
from collections.abc import Iterable, Iterator

from msgspec import Struct

from spamguard.db.connection import Connection
from spamguard.history import spans
from spamguard.history.entries import USUAL_STATES, HistoryEntry, Recipient, State, unpack
from spamguard.history.personal import shown_to, was_for
from spamguard.history.rows import filed_users, key, login_word, senders_key, users_in
from spamguard.settings.users import Users, domain_spellings, is_domain
from spamguard.verdict import Action

PAGE_SECONDS = 0.25  # Then a page shows what there is so far, and offers to go on.

Condition = tuple[str, list[object]]  # SQL, and the values for its places.
Texts = dict[str, list[str]]  # By column. A row must hold one of them.

# As mail programs show an address: `Ann <ann@example.com>`, `ann@example.com (Ann)`, `Ann ann@example.com`.
_PASTED = re.compile(r".*<([^<>]+)>?|(\S+@\S+)\s+\(.*\)|[^\"]*\s(\S+@\S+\.\S+)")


class HistoryQuery(Struct, frozen=True):
    """A message must match all that is given."""

    sender: str = ""  # Of the envelope or of From, as `_naming` takes it. "<>" is a bounce's.
    recipient: str = ""
    subject: str = ""
    anywhere: str = ""  # As any of these three.
    queue_id: str = ""
    message_id: str = ""
    login: str = ""  # With which it was sent.
    action: Action | None = None  # These two are that recipient's or user's, if one is given.
    state: State | None = None
    since: float = -math.inf
    until: float = math.inf
    # As `Users.of` names them. Only their mail is found, and without its other recipients.
    # `recipient` then counts for nothing, as it would tell them who those were.
    user: str = ""


class Match(Struct, frozen=True):
    id: int
    entry: HistoryEntry
    recipients: list[Recipient]  # Those of the entry's that were asked for.


class Matches(Struct, frozen=True):
    found: list[Match]  # The last to be recorded comes first.
    older: int | None = None  # The `before` of the next page, if there is one.
    is_cut_short: bool = False  # Time ran out, so the next page may turn out to be empty.


def search(
    connection: Connection,
    users: Users,
    query: HistoryQuery,
    limit: int,
    before: int | None = None,
    seconds: float = PAGE_SECONDS,
) -> Matches:
    """The last `limit` matches with an id below `before`."""
    deadline = time.monotonic() + seconds
    ids = spans.ids_in_use(connection)
    if before is not None:
        ids = spans.overlap(ids, range(before))
    of_block, (of_row, values) = _conditions(query, users)
    select = f"SELECT id, recipients, entry FROM history WHERE id >= ? AND id < ? AND {of_row} ORDER BY id"
    found: list[Match] = []
    wanted = _RecipientFilter(query, users)
    for block, may_match in _blocks(connection, ids, of_block):
        rows = connection.execute(select, [block.start, block.stop, *values]).fetchall() if may_match else []
        for row_id, keys, packed in reversed(rows):
            if match := wanted.match(row_id, keys, unpack(packed)):
                if len(found) == limit:
                    return Matches(found, row_id + 1)
                found.append(match)
        if time.monotonic() > deadline and block.start > ids.start:
            return Matches(found, block.start, is_cut_short=True)
    return Matches(found)


def by_id(connection: Connection, users: Users, row_id: int, user: str = "") -> HistoryEntry | None:
    """`user` is as in a query."""
    if row_id in spans.ids_in_use(connection):  # A number out of a URL may be too large to bind.
        rows = connection.execute("SELECT recipients, entry FROM history WHERE id = ?", (row_id,))
        for keys, packed in rows.fetchall():
            return shown_to(user, users, keys, unpack(packed))
    return None


def recent_verdicts(connection: Connection, users: Users, user: str, limit: int) -> list[Match]:
    """Of a user's last `limit` entries, those in which a message arrived and was judged."""
    page = search(connection, users, HistoryQuery(user=user), limit)
    return [found for found in page.found if found.entry.is_arrival and found.entry.recipients[0].action]


def last_arrival(connection: Connection) -> float | None:
    """The time of the newest message. Later rows may tell of releases, or of refused recipients."""
    query = "SELECT entry FROM history WHERE id >= ? AND id < ? ORDER BY id DESC"
    for block in spans.covering(spans.ids_in_use(connection), spans.BLOCK_ROWS):
        for (packed,) in connection.execute(query, (block.start, block.stop)).fetchall():
            if (entry := unpack(packed)).is_counted:
                return entry.at
    return None


class _RecipientFilter:
    """Picks those of an entry's recipients whom a query means."""

    def __init__(self, query: HistoryQuery, users: Users) -> None:
        self._query, self._users = query, users
        self._named, self._perhaps_named = (
            [key(one) for one in _naming(text, users)] if text and not query.user else []
            for text in (query.recipient, query.anywhere)
        )
        self._as_sender = [key(one) for one in _naming(query.anywhere)]

    def match(self, row_id: int, recipient_keys: bytes, entry: HistoryEntry) -> Match | None:
        query, users = self._query, users_in(recipient_keys, entry)
        lines = [key(f"\n{user}\t{to.address}") for user, to in zip(users, entry.recipients, strict=True)]
        # If it is the message that has what was sought anywhere, all its recipients are meant.
        senders = senders_key(entry)
        is_of_message = key(query.anywhere) in key(entry.subject) or any(
            one in senders for one in self._as_sender
        )
        meant = [
            to
            for user, line, to in zip(users, lines, entry.recipients, strict=True)
            if query.action in (None, to.action)
            and query.state in (None, to.state)
            and (not query.user or was_for(query.user, self._users, user, to))
            and (not self._named or any(one in line for one in self._named))
            and (is_of_message or any(one in line for one in self._perhaps_named))
        ]
        is_shown = meant and shown_to(query.user, self._users, recipient_keys, entry)
        return Match(row_id, entry, meant) if is_shown else None


def _blocks(connection: Connection, ids: range, condition: Condition) -> Iterator[tuple[range, bool]]:
    """The ids a block at a time, the newest first, and whether it may hold a match."""
    test, values = condition
    select = f"SELECT start_id FROM history_keys WHERE start_id >= ? AND start_id < ? AND NOT ({test})"
    for volume in spans.covering(ids, spans.VOLUME_ROWS):
        ruled_out = {start for (start,) in connection.execute(select, [volume.start, volume.stop, *values])}
        for block in spans.covering(spans.overlap(volume, ids), spans.BLOCK_ROWS):
            yield spans.overlap(block, ids), block.start not in ruled_out


def _conditions(query: HistoryQuery, users: Users) -> tuple[Condition, Condition]:
    """What a block must meet, and what a row must."""
    of_block: list[Condition] = [("latest >= ? AND earliest < ?", [query.since, query.until])]
    # The plus keeps the planner from the index of times.
    of_row: list[Condition] = [("+at >= ? AND +at < ?", [query.since, query.until])]
    if query.message_id:
        of_row.append(("message_id = ?", [key(query.message_id.strip("<> "))]))
    for texts in _sought(query, users):
        keys = [(column, key(text)) for column, own in texts.items() for text in own]
        of_row.append(holds := _any_of(keys))
        if not any(spans.SEPARATORS[column] in one[1:-1] for column, one in keys):  # A block has only pieces.
            of_block.append(holds)
    return _all_of(of_block), _all_of(of_row)


def _any_of(keys: list[tuple[str, bytearray]]) -> Condition:
    """Keys with the same middle, such as a domain, are looked for only where that is."""
    tests: list[Condition] = []
    for column in dict(keys):
        own = [one for name, one in keys if name == column]
        test: Condition = f"({' OR '.join([f'instr({column}, ?) > 0'] * len(own))})", [*own]
        middle = min(own, key=len)[1:-1]
        is_shared = len(own) > 1 and all(middle in one for one in own)
        tests.append(_all_of([(f"instr({column}, ?) > 0", [middle]), test]) if is_shared else test)
    return f"({' OR '.join(test for test, _ in tests)})", [one for _, values in tests for one in values]


def _all_of(conditions: list[Condition]) -> Condition:
    return " AND ".join(test for test, _ in conditions), [one for _, values in conditions for one in values]


def _sought(query: HistoryQuery, users: Users) -> Iterator[Texts]:
    """The likeliest to miss come first."""
    if query.user:
        yield {"recipients": [f"\n{name}\t" for name in users.names(query.user)]}
    if query.queue_id:
        yield {"queue_ids": [f" {query.queue_id} "]}
    if query.login:
        yield {"queue_ids": [f" {login_word(name)} " for name in users.names(users.of_login(query.login))]}
    if query.message_id:
        yield {"message_id": [query.message_id.strip("<> ")]}
    if query.subject:
        yield {"subject": [query.subject]}
    if query.sender:
        yield {"senders": _naming(query.sender)}
    if query.recipient and not query.user:
        yield {"recipients": _naming(query.recipient, users)}
    if text := query.anywhere:
        others = {} if query.user else {"recipients": _naming(text, users)}
        yield {"senders": _naming(text), "subject": [text]} | others
    if query.action:
        yield {"recipients": [f"{query.action}\n"]}
    if query.state:
        usual = [f"{action}\n" for action, state in USUAL_STATES.items() if state is query.state]
        yield {"recipients": [f"{query.state}=", *usual]}


def _naming(typed: str, users: Users | None = None) -> list[str]:
    """What the key of the senders, or with `users` that of the recipients, holds if it names this party.

    An address must be whole, as must anything in angle brackets. A domain stands for its subdomains too,
    and never for a longer name. Other text may be any part of a name or an address.
    """
    typed = typed.encode(errors="replace").decode()  # A command line can hold bytes that are no text.
    end = "\t" if users else "\n"
    text = unicodedata.normalize("NFKC", typed).strip(" ,;")
    pasted = None if text == "<>" else _PASTED.fullmatch(text)
    text = (
        (pasted[pasted.lastindex or 0] if pasted else text).strip(" \"'").removeprefix("mailto:").lstrip("*.")
    )
    local, at, domain = text.rpartition("@")
    if text == "<>" or (pasted and not at):
        return [f"\n{name}{end}" for name in {text, users.of(text) if users else text}]
    if not (is_domain(domain) and (pasted or "." in domain)):
        return [f"\n{text}" if local else text or typed]
    if not local:
        # A name, a login or a local part may have dots too.
        whole = [] if at else [f"\n{domain}{after}" for after in {end, "\t", "@"}]
        return [f"{start}{one.decode()}{end}" for one in domain_spellings(domain) for start in "@."] + whole
    # Mail that came before an alias was made is under the alias's own name.
    names = {users.of(text), Users({}).of(text)} if users else {text}
    return [
        f"\n{local}{at}{spelling.decode()}{end}"
        for local, at, domain in (name.rpartition("@") for name in names)
        for spelling in domain_spellings(domain)
    ]


def audiences(connection: Connection, authors: Iterable[str]) -> dict[str, set[str]]:
    """The users who were sent mail with each address in From. One that is not on record is left out."""
    sought = {bytes(key(author)): author for author in authors}
    found: dict[str, set[str]] = {}
    if not sought:
        return found
    for senders, recipients in connection.stream("SELECT senders, recipients FROM history"):
        if author := sought.get(senders.split(b"\n")[-2]):
            found.setdefault(author, set()).update(filed_users(recipients))
    return found
