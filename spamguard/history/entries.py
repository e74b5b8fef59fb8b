"""What the history says of a message: for each recipient the verdict, and what has become of their copy."""

import re
from enum import StrEnum

import msgspec
from msgspec import Struct

from spamguard.outcome import LATER_NEWS, Outcome
from spamguard.verdict import Action, Finding, Summary, Tier


class State(StrEnum):
    """Of one recipient's copy."""

    DELIVERED = "delivered"  # The next hop took it, or the milter left it with the mail server.
    TAGGED = "tagged"  # Likewise, with the marks of spam.
    ADVISED_GOOD = "advised-good"  # By spamd or the pipe, whose client then does as it likes.
    ADVISED_SPAM = "advised-spam"
    HELD = "held"  # In the quarantine, from which the next three lead.
    RELEASED = "released"
    DELETED = "deleted"
    EXPIRED = "expired"
    REJECTED = "rejected"  # By us.
    DEFERRED = "deferred"  # By us or by the next hop. The sender still has it.
    REFUSED = "refused"  # By the next hop, and the sender was told.
    WAITING = "waiting"  # In the spool.
    UNDELIVERABLE = "undeliverable"  # In the spool, and refused for good by the next hop.
    GIVEN_UP = "given-up"  # Removed from the spool.


# Where a verdict leads if nothing gets in its way.
USUAL_STATES: dict[Action | None, State] = {
    Action.ACCEPT: State.DELIVERED,
    Action.TAG: State.TAGGED,
    Action.QUARANTINE: State.HELD,
    Action.REJECT: State.REJECTED,
    Action.DEFER: State.DEFERRED,
    None: State.DEFERRED,
}
ADVISERS = ("spamd", "pipe")

# By the action of a delivery, which is only ever marked or not.
_PASSED_ON = dict.fromkeys(Action, State.TAGGED) | {Action.ACCEPT: State.DELIVERED}
_ADVISED = dict.fromkeys(Action, State.ADVISED_SPAM) | {Action.ACCEPT: State.ADVISED_GOOD}

# By the first word of a result, as the log has it. In later news that follows the copy's id.
_NOT_TAKEN = {"rejected": State.REJECTED, "deferred": State.DEFERRED, "refused": State.REFUSED}
_NEWS = {
    "released": State.RELEASED,
    "deleted": State.DELETED,
    "expired": State.EXPIRED,
    "delivered": State.DELIVERED,
    "refused": State.UNDELIVERABLE,
    "removed": State.GIVEN_UP,
}
_QUARANTINE_ID = re.compile(r"(?:^quarantined:.* id|partly quarantined as) (\w+)")
_NO_SUMMARY = Summary()


class Event(Struct, array_like=True, frozen=True, gc=False):
    at: float
    state: State
    reply: str = ""  # The next hop's, or ours.


class Recipient(Struct, array_like=True, gc=False):
    address: str
    action: Action | None = None  # None if the message got no verdict.
    score: float | None = None
    threshold: float | None = None
    decided_by: Tier | None = None
    unscanned: str = ""
    findings: tuple[Finding, ...] = ()
    withheld_from: float | None = None  # As in the verdict.
    state: State = State.DELIVERED
    copy_id: str = ""  # In the quarantine or the spool, if we kept their copy.
    events: tuple[Event, ...] = ()  # Of such a copy.

    @property
    def is_spam(self) -> bool:
        """By the verdict, whatever was then done."""
        return self.action in (Action.TAG, Action.QUARANTINE, Action.REJECT)


class HistoryEntry(Struct, array_like=True, gc=False):
    """Kept without the names of its fields, so a new one goes last and has a default."""

    at: float
    server: str
    client: str
    login: str
    sender: str
    queue_id: str
    size: int
    outcome: str  # The result at the time.
    author: str
    subject: str
    message_id: str
    model: str
    recipients: list[Recipient]
    is_shadow: bool | None = None  # None in an entry that was stored without its states.

    @property
    def is_arrival(self) -> bool:
        """Rather than later news of a kept copy whose arrival is not on record."""
        return self.server not in LATER_NEWS

    @property
    def is_counted(self) -> bool:
        """In charts and reports. Envelopes that the next hop turned down are not, as only some are kept."""
        return self.is_arrival and bool(self.size or self.recipients[0].action)

    def timeline(self, to: Recipient) -> tuple[Event, ...]:
        # A refusal is for all recipients. Any other reply may be about another's copy.
        reply = self.outcome.partition(": ")[2] if to.state in _NOT_TAKEN.values() else ""
        return to.events or (Event(self.at, to.state, reply),)


_decode = msgspec.msgpack.Decoder(HistoryEntry).decode


def unpack(packed: bytes) -> HistoryEntry:
    entry = _decode(packed)
    if entry.is_shadow is None:
        entry.is_shadow = False
        if entry.is_arrival:
            _infer_states(entry)
        else:
            _read_news(entry, None)
    return entry


def entry_of(outcome: Outcome) -> HistoryEntry:
    envelope, verdicts = outcome.envelope, outcome.verdicts
    addresses = envelope.recipients or ("",)
    if verdicts:
        summary = verdicts[0].summary
        recipients = [
            Recipient(
                address, v.action, v.score, v.threshold, v.decided_by, v.unscanned, v.findings,
                v.withheld_from, USUAL_STATES[v.action]
            )
            for address, v in zip(addresses, verdicts, strict=False)
        ]  # fmt: skip
        for place, departure in outcome.departures.items():
            recipients[place].action = departure.action
            recipients[place].findings += (departure,)
    else:
        summary, recipients = _NO_SUMMARY, [Recipient(address, state=State.DEFERRED) for address in addresses]
    entry = HistoryEntry(
        outcome.at,
        outcome.server,
        envelope.client_address,
        envelope.login,
        envelope.sender,
        envelope.queue_id,
        outcome.size,
        outcome.result,
        summary.author,
        summary.subject,
        summary.message_id,
        summary.model,
        recipients,
        False,
    )
    if outcome.server in LATER_NEWS:
        _read_news(entry, outcome.kept_at)
    else:
        _note_states(entry, outcome)
    return entry


def _note_states(entry: HistoryEntry, outcome: Outcome) -> None:
    recipients = entry.recipients
    if outcome.result.startswith(("rejected", "deferred", "refused")):
        for to in recipients:
            to.state = _NOT_TAKEN[_first_word(outcome.result)]
        return
    if outcome.quarantine_id:
        for to in recipients:
            to.state, to.copy_id = State.HELD, outcome.quarantine_id
    passed = _ADVISED if entry.server in ADVISERS else _PASSED_ON
    for delivery in outcome.deliveries:
        entry.is_shadow = delivery.is_shadow
        for place in delivery.places:
            to = recipients[place]
            to.state, to.copy_id = passed[delivery.action], ""
    for place, name, reply in outcome.spooled:
        to = recipients[place]
        to.state, to.copy_id = State.UNDELIVERABLE if reply and reply.permanent else State.WAITING, name
        to.events = (Event(entry.at, to.state, str(reply or "")),)


def _read_news(entry: HistoryEntry, kept_at: float | None) -> None:
    copy_id, _, said = entry.outcome.partition(" ")
    kept = State.HELD if entry.server == "quarantine" else State.WAITING
    for to in entry.recipients:
        state = _NEWS.get(_first_word(said), kept)
        to.state, to.copy_id = State.TAGGED if state is State.DELIVERED and to.is_spam else state, copy_id
        news = Event(entry.at, to.state, said.partition(": ")[2])
        to.events = (Event(kept_at, kept), news) if kept_at else (news,)


def _infer_states(entry: HistoryEntry) -> None:
    """From the result and the verdicts. They do not tell of shadow mode, or whose copy was spooled."""
    word, held = _first_word(entry.outcome), _QUARANTINE_ID.search(entry.outcome)
    for to in entry.recipients:
        if word in _NOT_TAKEN:
            to.state = _NOT_TAKEN[word]
        elif word == "quarantined" or (held and to.action is Action.QUARANTINE):
            to.state, to.copy_id = State.HELD, held[1] if held else ""
        elif entry.server in ADVISERS:
            to.state = State.ADVISED_SPAM if to.is_spam else State.ADVISED_GOOD
        else:
            is_tagged = word == "tagged" if entry.server == "milter" else to.action is Action.TAG
            to.state = State.TAGGED if is_tagged else State.DELIVERED


def _first_word(text: str) -> str:
    return text.partition(" ")[0].rstrip(":,")
