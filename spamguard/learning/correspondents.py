"""From the mail that has passed: whose replies each user awaits, and who has a good record with them.

A record is of one address with one user. So it says nothing of others at the same provider, and a
spammer who earns one with a mailbox of their own gains nothing with anybody else.
"""

from collections.abc import Iterator, Sequence

from spamguard.checks.classifier import CLASSIFIER
from spamguard.checks.correspondents import message_ids
from spamguard.checks.lists.senders import canonical_address
from spamguard.classifier.about import LINE_POINTS, POINTS_PER_DECADE
from spamguard.durations import DAY_SECONDS
from spamguard.settings import Settings
from spamguard.settings.users import Users
from spamguard.store import correspondents
from spamguard.store.connection import Connection
from spamguard.store.correspondents import Kind, Tie, hashed
from spamguard.store.history import Finished
from spamguard.verdict import Action, Verdict

MAX_RECIPIENTS = 50  # Mail to more is no correspondence.
REPLY_SECONDS = 30 * DAY_SECONDS
RECORD_SECONDS = 90 * DAY_SECONDS  # From the last good message.
MIN_GOOD_DAYS = 5
MIN_RECORD_SECONDS = 14 * DAY_SECONDS  # Longer than a spammer's domain tends to last.
GOOD_POINTS = LINE_POINTS - POINTS_PER_DECADE / 2  # Doubtful mail neither builds a record nor ends it.


def learn_correspondents(connection: Connection, settings: Settings, batch: Sequence[Finished]) -> None:
    """One of the recorder's writers."""
    telling = [
        one
        for one in batch
        if one.verdicts and (one.envelope.login or one.verdicts[0].summary.authenticated_author)
    ]
    if not (telling and settings.correspondents.enabled):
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


def _awaited(sent: Finished, users: Users) -> Iterator[Tie]:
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
