"""From the verdicts to what a server is to do: refuse the message, or deliver copies of it.

Copies for the quarantine are stored here, and first, because that can be undone.
"""

import logging
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from spamguard.checks.check import Stage, Title
from spamguard.checks.outgoing import OUTGOING_SPAM
from spamguard.checks.outgoing.settings import Senders, postmaster
from spamguard.db import background
from spamguard.db.connection import Connection
from spamguard.db.database import Database
from spamguard.envelope import Direction
from spamguard.errors import UserError
from spamguard.outcome import Delivery, Edits, Outcome, delivery_of, enforced, forged_fields
from spamguard.pipeline.policy import Policies
from spamguard.quarantine.store import Addressee, Arrival, Quarantine
from spamguard.settings import MarkSettings, Settings
from spamguard.settings.users import Users
from spamguard.smtp.replies import OUR_FAULT, Reply
from spamguard.verdict import CLEARLY_UNDER, Action, Finding, Verdict, most_lenient

LOCKED_SECONDS = 10  # A client is waiting, and Postfix allows 100 for the whole message.
SPAM = Reply(550, "5.7.1 The message was refused as spam")
LATER = Reply(451, "4.7.1 Please try again later")

_WITHHOLDING = (Action.QUARANTINE, Action.REJECT)
SHARED_COPY, TAGGED_INSTEAD = "SHARED_COPY", "TAGGED_INSTEAD"
TITLES = (
    Title(SHARED_COPY, "Shared one copy with other recipients", "与其他收件人共用同一份邮件"),
    Title(TAGGED_INSTEAD, "Tagged, as it could not be refused or held", "无法拒收或隔离，改为标记"),
)

T = TypeVar("T")

log = logging.getLogger("spamguard")


class Abilities(Struct, frozen=True):
    """What a server can do with a message. Every server can defer one."""

    name: str
    can_reject: bool = False  # Without causing a bounce.
    can_split: bool = False  # Into a copy for each recipient. If not, the most lenient verdict holds.
    stages_run: frozenset[Stage] = frozenset()  # At which it has asked already.
    most_copies: Callable[[], Awaitable[int]] | None = None  # Where it can make only so many of this message.


class Resendable(NamedTuple):
    arrival: Arrival
    paths: Sequence[str]  # Each recipient's, as in RCPT.
    text: bytes


Original = Callable[[], Resendable | None]  # None if this message could not be sent again.


def refusal_for(verdict: Verdict) -> Reply:
    usual = LATER if verdict.action is Action.DEFER else SPAM
    own = [one.reply for one in verdict.findings if one.reply and one.action is verdict.action]
    return Reply(usual.code, own[0]) if own else usual


def plan(outcome: Outcome, server: Abilities, settings: Settings, policies: Policies) -> list[int]:
    """Fills in the refusal or the deliveries. Returns the places of those whose copies are better held."""
    verdicts, marks = outcome.verdicts, settings.marks
    if outcome.envelope.direction is Direction.OUTGOING:
        return _plan_outgoing(outcome, server, settings)
    if len(verdicts) == 1 and verdicts[0].action.strictness <= Action.TAG.strictness:  # Nearly all mail.
        outcome.deliveries = [delivery_of(verdicts[0], marks, [0])]
        return []
    for verdict in verdicts:
        if enforced(verdict, marks) is Action.DEFER:
            outcome.refusal = refusal_for(verdict)
            return []
    if not server.can_split:
        verdicts = [most_lenient(verdicts)] * len(verdicts)
    actions = [enforced(verdict, marks) for verdict in verdicts]
    if server.can_reject and set(actions) == {Action.REJECT}:
        outcome.refusal = refusal_for(verdicts[0])
        return []
    outcome.deliveries = _deliveries(verdicts, marks)
    if verdicts[0].is_infected and not marks.shadow:
        return list(range(len(outcome.envelope.recipients)))
    return [
        place
        for place, (recipient, action) in enumerate(zip(outcome.envelope.recipients, actions, strict=False))
        if action is Action.QUARANTINE
        # Worse mail must not fare better.
        or (action is Action.REJECT and policies.of(recipient).quarantine_at < math.inf)
    ]


def deferred(outcome: Outcome, objection: Finding) -> Outcome:
    verdicts = [
        replace(one, action=Action.DEFER, findings=(*one.findings, objection)) for one in outcome.verdicts
    ]
    return replace(outcome, verdicts=verdicts, deliveries=(), refusal=refusal_for(verdicts[0]))


async def hold(
    outcome: Outcome,
    places: list[int],
    message: Resendable,
    database: Database,
    settings: Settings,
    users: Users,
) -> None:
    """Moves these recipients from the deliveries to the quarantine. Outgoing mail is the postmaster's."""
    recipients = outcome.envelope.recipients
    owner = postmaster(settings) if outcome.envelope.direction is Direction.OUTGOING else ""
    addressees = [
        Addressee(
            recipients[at], users.of(owner or recipients[at]), message.paths[at], _brief(outcome.verdicts[at])
        )
        for at in places
    ]
    try:
        outcome.quarantine_id = await _run(
            database,
            lambda connection: Quarantine(connection).add(message.arrival, addressees, message.text),
            _remove,
        )
    except (UserError, OSError) as error:
        # A shared database that is away would defer mail on every machine at once, for as long as that lasts.
        outcome.is_quarantine_away = bool(database.home.database_url)
        outcome.refusal = None if outcome.is_quarantine_away else OUR_FAULT
        fate = "deferred" if outcome.refusal else "tagged instead"
        log.error("cannot quarantine %s, so it is %s: %s", message.arrival.queue_id, fate, error)
        return
    held = set(places)
    left = ((one, [place for place in one.places if place not in held]) for one in outcome.deliveries)
    outcome.deliveries = [replace(one, places=rest) for one, rest in left if rest]


def fit(outcome: Outcome, most_copies: int, marks: MarkSettings, site_tag_at: float) -> None:
    """Where there are more deliveries than that, good mail shares one copy and spam another, or all do."""
    if len(outcome.deliveries) <= most_copies:
        return
    groups: dict[bool, list[Delivery]] = {}
    for one in outcome.deliveries:
        groups.setdefault(most_copies > 1 and one.action is Action.ACCEPT, []).append(one)
    outcome.deliveries = [
        group[0] if len(group) == 1 else _shared(group, marks, site_tag_at) for group in groups.values()
    ]


def note_departures(outcome: Outcome) -> None:
    """For the history: who got a copy that is not what their verdict asked for."""
    for one in outcome.deliveries:
        done = Action.ACCEPT if one.action is Action.ACCEPT else Action.TAG
        for place in () if one.is_shadow else one.places:
            if (own := outcome.verdicts[place].action) is done:
                continue
            if done is Action.ACCEPT:
                name, why = SHARED_COPY, "all recipients had to share one copy, which was not tagged"
            else:
                name, why = TAGGED_INSTEAD, "that could not be done for this recipient, so it was tagged"
            outcome.departures[place] = Finding(name, 0.0, f"the verdict was {own}, but {why}", done)


async def withdraw(database: Database, quarantine_id: str) -> None:
    try:
        await _run(database, lambda connection: _remove(connection, quarantine_id))
    except (UserError, OSError) as error:
        log.warning(
            "deferred mail stays in the quarantine as %s, and may be held twice: %s", quarantine_id, error
        )


def _plan_outgoing(outcome: Outcome, server: Abilities, settings: Settings) -> list[int]:
    """It goes to all its recipients unmarked, or else somebody is told. The verdicts then say which."""
    verdicts, mildest, marks = outcome.verdicts, most_lenient(outcome.verdicts), settings.marks
    places = list(range(len(verdicts)))
    if waiting := [one for one in verdicts if enforced(one, marks) is Action.DEFER]:
        outcome.refusal = refusal_for(waiting[0])
        return []
    # Behind a queue a refusal is a bounce. Points are not worth one, but what is forbidden must not leave.
    may_refuse = server.can_reject or any(one.action in _WITHHOLDING for one in mildest.findings)
    if may_refuse and enforced(mildest, marks) in _WITHHOLDING:
        # A virus forges its sender, so the bounce would take it to a stranger.
        if not (server.can_reject or Senders(settings).has_own_sender(outcome.envelope)):
            outcome.verdicts = [replace(one, action=Action.QUARANTINE) for one in verdicts]
            return places
        outcome.refusal = refusal_for(mildest)
        outcome.verdicts = [replace(one, action=Action.REJECT) for one in verdicts]
        return []
    outcome.verdicts = [
        one
        if one.action in (Action.ACCEPT, Action.DEFER)
        else replace(one, action=Action.ACCEPT, findings=(*one.findings, OUTGOING_SPAM))
        for one in verdicts
    ]
    edits = Edits([], forged_fields(marks), mildest.summary.authserv_ids, "")
    outcome.deliveries = [
        Delivery(places, most_lenient(outcome.verdicts), Action.ACCEPT, edits, marks.shadow)
    ]
    return []


def _deliveries(verdicts: Sequence[Verdict], marks: MarkSettings) -> list[Delivery]:
    by_marks: dict[tuple[tuple[str, str], ...], Delivery] = {}
    for place, verdict in enumerate(verdicts):
        if not place or verdict is not verdicts[place - 1]:
            own = delivery_of(verdict, marks, [])
            shared = by_marks.setdefault(tuple(own.edits.added), own)
        shared.places.append(place)
    return sorted(by_marks.values(), key=lambda one: one.verdict.action is not Action.ACCEPT)


def _shared(deliveries: Sequence[Delivery], marks: MarkSettings, site_tag_at: float) -> Delivery:
    """The most lenient action, with marks that show nobody's own threshold, lists or preferences."""
    verdicts = [one.verdict for one in deliveries]
    lenient = most_lenient(verdicts)
    common = tuple(one for one in lenient.findings if all(one in verdict.findings for verdict in verdicts))
    score = sum(one.points for one in common)
    # Delivery rules may go by the numbers alone, so those must agree with the action.
    is_good = lenient.action is Action.ACCEPT
    score = min(score, site_tag_at - CLEARLY_UNDER) if is_good else max(score, site_tag_at)
    spam_for = tuple(sorted({address for one in verdicts for address in one.spam_for}))
    verdict = replace(lenient, score=score, threshold=site_tag_at, findings=common, spam_for=spam_for)
    return delivery_of(verdict, marks, sorted(place for one in deliveries for place in one.places))


async def _run(
    database: Database, work: background.Work[T], undo: Callable[[Connection, T], None] | None = None
) -> T:
    """The wait for a thread counts too, or each message in line would add its wait to the next one's."""
    import asyncio

    deadline = time.monotonic() + LOCKED_SECONDS
    return await asyncio.to_thread(
        lambda: background.run(database, work, undo, max(deadline - time.monotonic(), 0))
    )


def _remove(connection: Connection, message_id: str) -> None:
    quarantine = Quarantine(connection)
    quarantine.remove(quarantine.copies(message_id))


def _brief(verdict: Verdict) -> Verdict:
    """Without its links, which are in the text and would be stored again for each recipient."""
    return replace(verdict, summary=replace(verdict.summary, links=()))
