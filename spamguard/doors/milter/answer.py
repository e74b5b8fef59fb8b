"""The one answer to a whole message, for all its recipients: a refusal, a discard, or header edits."""

import logging
from collections.abc import Iterator

from spamguard.doors.log import log_message
from spamguard.doors.milter import replies
from spamguard.doors.milter.holding import resendable
from spamguard.doors.milter.incoming import Incoming
from spamguard.doors.milter.terms import Terms
from spamguard.doors.quarantine.intake import Intake
from spamguard.envelope import Envelope
from spamguard.message.edit import tag_insertion
from spamguard.policy.marks import enforced, subject_tag, verdict_headers
from spamguard.verdict import Action, Verdict, most_lenient

log = logging.getLogger("spamguard")

SPAM = "550 5.7.1 The message was refused as spam"
OUR_FAULT = "451 4.3.0 Local problem, please retry"
TOO_MANY_FORGED = "451 4.6.0 The message has too many forged header fields"


async def answer(envelope: Envelope, message: Incoming, terms: Terms, intake: Intake) -> bytes:
    """Scan the message and log the outcome. Returns the packets that end it."""
    verdicts: list[Verdict] = []
    try:
        text = message.to_scan()
        verdicts = await intake.honour_pass(text, await message.engine.judge(envelope, text))
        verdict, held = most_lenient(verdicts), None
        if enforced(verdict, message.engine.settings.marks) is Action.QUARANTINE:
            held = await _quarantine(envelope, message, verdicts, intake)
        outcome, packets = held or _act_on(verdict, message, terms)
    except Exception:
        # Were we just to hang up, some mail servers would pass the message on with its forged fields.
        log.exception("milter: deferred a message after a fault of ours")
        outcome, packets = f"deferred: {OUR_FAULT}", replies.refuse(OUR_FAULT)
    log_message("milter", envelope, message.size, verdicts, outcome)
    return packets


async def _quarantine(
    envelope: Envelope, message: Incoming, verdicts: list[Verdict], intake: Intake
) -> tuple[str, bytes] | None:
    """For every recipient, as a discard is. None if it is only tagged, as it cannot be held or released."""
    if not ((text := message.whole()) and (way_back := resendable(envelope, text))):
        return None
    arrival, paths = way_back
    recipients = zip(envelope.recipients, paths, verdicts, strict=True)
    if message_id := await intake.hold(message.engine, arrival, recipients, text):
        return f"quarantined: id {message_id}", replies.DISCARD
    return None if intake.tags_instead else (f"deferred: {OUR_FAULT}", replies.refuse(OUR_FAULT))


def _act_on(verdict: Verdict, message: Incoming, terms: Terms) -> tuple[str, bytes]:
    marks = message.engine.settings.marks
    action = enforced(verdict, marks)
    if action is Action.REJECT:
        return f"rejected: {SPAM}", replies.refuse(SPAM)
    if message.has_too_many_forged and not marks.shadow:
        return f"deferred: {TOO_MANY_FORGED}", replies.refuse(TOO_MANY_FORGED)
    edits = b"".join(_edits(verdict, message, terms))
    return "accepted" if action is Action.ACCEPT else "tagged", edits + replies.CONTINUE


def _edits(verdict: Verdict, message: Incoming, terms: Terms) -> Iterator[bytes]:
    """The mail server counts the fields anew after each edit, so ours are added last."""
    marks = message.engine.settings.marks
    tag = subject_tag(verdict, marks)
    if terms.may_change:
        # From the last to the first, so that no deletion changes the number of another.
        yield from (replies.delete_header(name, number) for name, number in reversed(message.forged))
        if tag:
            yield from _tagged_subjects(message.subjects, tag, terms)
    if terms.may_add:
        if tag and not message.subjects:
            yield terms.add_header(
                b"Subject", tag_insertion(b"", tag, b"\n").removeprefix(terms.implied_space)
            )
        for name, value in reversed(verdict_headers(verdict, marks)):
            yield terms.add_header(name.encode(), (b" " + value.encode()).removeprefix(terms.implied_space))


def _tagged_subjects(subjects: list[tuple[bytes, bytes]], tag: str, terms: Terms) -> Iterator[bytes]:
    for number, (name, value) in enumerate(subjects, 1):
        if insertion := tag_insertion(value, tag, b"\n"):
            tagged = (insertion + value).removeprefix(terms.implied_space)
            yield replies.change_header(name.rstrip(), number, tagged)
