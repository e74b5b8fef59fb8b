"""A small bonus for a reply to the recipient's own mail, or for an author with a good record with them."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated

from msgspec import Meta, Struct

from spamguard.checks.authentication import proven_author
from spamguard.checks.check import Check, Found, Judgement, ReportTaker, Scan, Title
from spamguard.checks.classifier import CLASSIFIER
from spamguard.checks.reputation import correspondents_store as correspondents
from spamguard.checks.reputation.correspondents_store import Kind, Known, Tie, hashed
from spamguard.classifier.about import LINE_POINTS, POINTS_PER_DECADE
from spamguard.db.connection import Connection
from spamguard.db.revisions import Snapshots
from spamguard.durations import DAY_SECONDS
from spamguard.message.addresses import canonical_address, senders_of
from spamguard.message.record import Message
from spamguard.outcome import Outcome
from spamguard.settings import Settings, table
from spamguard.settings.users import Users
from spamguard.verdict import Action, Finding, Tier, Verdict


class CorrespondentSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """A small bonus for [known correspondents](correspondents.md)."""

    enabled: Annotated[
        bool,
        Meta(description="Favour replies to our users' mail, and authenticated senders with a good record."),
    ] = True


MAX_CITED = 4  # The latest Message-IDs of a thread. Each costs a hash for each recipient.

# A message gets one of these at most.
_REPLY = Finding("KNOWN_REPLY", -2.0, "answers the recipient's mail to this authenticated sender")
_UNVERIFIED_REPLY = Finding("KNOWN_REPLY", -1.0, "answers the recipient's mail to this sender")
_REGULAR = Finding("KNOWN_SENDER", -1.0, "this authenticated sender has long sent the recipient good mail")

_MESSAGE_ID = re.compile(r"<([^<>\s]++)>")  # RFC 5322 section 3.6.4.


SETTINGS = table("correspondents", CorrespondentSettings)


class CorrespondentCheck(Check):
    tier = Tier.LISTS
    sections = (SETTINGS,)
    stores = (correspondents.STORE,)
    snapshots = (Known,)
    titles = (
        Title("KNOWN_REPLY", "Answers the recipient's own mail", "是对收件人邮件的回复"),
        Title("KNOWN_SENDER", "Regular correspondent", "常用联系人"),
    )
    withdraw_report = staticmethod(correspondents.unbar)

    @staticmethod
    def learn(connection: Connection, settings: Settings, outcomes: Sequence[Outcome]) -> None:
        learn_correspondents(connection, settings, outcomes)

    @staticmethod
    def read_report(raw: bytes, message: Message) -> ReportTaker:
        authors = senders_of("", message.headers.get("from", ""))
        return lambda connection, report: correspondents.bar(
            connection, report, authors if report.is_spam else ()
        )

    def is_needed(self, stored: Snapshots) -> bool:
        return SETTINGS.of(self.settings).enabled and bool(stored[Known])

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Found:
        field = scan.message.headers.get
        thread = field("references", "") + field("in-reply-to", "")
        is_verified = scan.authentication is not None
        if not (thread or is_verified):
            return ()
        if not (author := authenticated_author(scan) if is_verified else _sole_author(scan)):
            return ()
        cited = message_ids(thread)[-MAX_CITED:]
        return [
            self._findings(scan.stored[Known], one.policy.user, author, cited, is_verified)
            for one in judgements
        ]

    def _findings(
        self, known: Known, user: str, author: str, cited: list[str], is_verified: bool
    ) -> list[Finding]:
        # A Message-ID can be public, so it counts only from an address to which that message went.
        if any(hashed(user, author, message_id) in known for message_id in cited):
            return [_REPLY if is_verified else _UNVERIFIED_REPLY]
        return [_REGULAR] if is_verified and hashed(user, author) in known else []


def message_ids(field: str) -> list[str]:
    return _MESSAGE_ID.findall(field)


def authenticated_author(scan: Scan) -> str:
    """The address in From, if its domain has an aligned pass."""
    author = proven_author(scan)
    return author if author and author == _sole_author(scan) else ""


def _sole_author(scan: Scan) -> str:
    """Empty where it is in doubt who wrote."""
    headers = scan.message.headers
    if "list-post" in headers:  # A discussion list may put its own address on anybody's mail.
        return ""
    field = headers.get("from", "")
    authors = senders_of("", field, scan.raw)
    # A report has only the decoded field, and must be able to end the bonus.
    return authors.pop() if len(authors) == 1 and authors <= senders_of("", field) else ""


MAX_RECIPIENTS = 50  # Mail to more is no correspondence.
REPLY_SECONDS = 30 * DAY_SECONDS
RECORD_SECONDS = 90 * DAY_SECONDS  # From the last good message.
MIN_GOOD_DAYS = 5
MIN_RECORD_SECONDS = 14 * DAY_SECONDS  # Longer than a spammer's domain tends to last.
GOOD_POINTS = LINE_POINTS - POINTS_PER_DECADE / 2  # Doubtful mail neither builds a record nor ends it.


def learn_correspondents(connection: Connection, settings: Settings, batch: Sequence[Outcome]) -> None:
    """One of the recorder's writers."""
    telling = [
        one
        for one in batch
        if one.verdicts and (one.envelope.login or one.verdicts[0].summary.authenticated_author)
    ]
    if not (telling and SETTINGS.of(settings).enabled):
        return
    users = Users(settings.aliases)
    replies: dict[int, Tie] = {}
    good: dict[int, Tie] = {}
    spoiled: set[int] = set()
    for finished in telling:
        if len(finished.envelope.recipients) > MAX_RECIPIENTS:
            continue
        if finished.envelope.login:
            replies.update((tie.id, tie) for tie in _awaited(finished, users))
            continue
        author, now = finished.verdicts[0].summary.authenticated_author, int(finished.at)
        for recipient, verdict in zip(finished.envelope.recipients, finished.verdicts, strict=False):
            user, points = users.of(recipient), _unaided_points(verdict)
            key = hashed(user, author)
            if verdict.action is not Action.ACCEPT or points >= verdict.threshold:
                spoiled.add(key)
            elif points < GOOD_POINTS and any(finding.name == CLASSIFIER for finding in verdict.findings):
                until = now + RECORD_SECONDS
                good[key] = Tie(key, hashed(user), hashed(author), Kind.NEWCOMER, 1, now, now, until)
    correspondents.end(connection, spoiled)
    records = _advanced(connection, {key: tie for key, tie in good.items() if key not in spoiled})
    correspondents.put(connection, [*replies.values(), *records])


def _awaited(sent: Outcome, users: Users) -> Iterator[Tie]:
    """None for an automatic answer, which goes to spammers too, with no sender (RFC 3834 section 3.3)."""
    ids = message_ids(sent.verdicts[0].summary.message_id)
    if not (ids and sent.envelope.sender):
        return
    user, now = users.of(sent.envelope.sender), int(sent.at)  # Replies come to the address, not the login.
    for recipient, verdict in zip(sent.envelope.recipients, sent.verdicts, strict=False):
        if verdict.action is Action.ACCEPT:  # A stolen account's spam must not push out the rest.
            author = canonical_address(recipient)
            key = hashed(user, author, ids[0])
            yield Tie(key, hashed(user), hashed(author), Kind.REPLY, 0, now, now, now + REPLY_SECONDS)


def _unaided_points(verdict: Verdict) -> float:
    """The score without any bonus, so that no record can feed itself."""
    return sum(one.points for one in verdict.findings if one.points > 0 or one.name == CLASSIFIER)


def _advanced(connection: Connection, good: dict[int, Tie]) -> Iterator[Tie]:
    """The records that today's good mail changes. A day counts once, however much comes in it."""
    earlier = correspondents.among(connection, good)
    for key, tie in good.items():
        if record := earlier.get(key):
            if tie.seen_at // DAY_SECONDS <= record.seen_at // DAY_SECONDS:
                continue
            tie.days, tie.since = record.days + 1, record.since
            if tie.days >= MIN_GOOD_DAYS and tie.seen_at - tie.since >= MIN_RECORD_SECONDS:
                tie.kind = Kind.REGULAR
        yield tie
