"""Releasing a quarantined message. Every release goes through `release`, and is a report of good mail."""

import logging

from spamguard import feedback
from spamguard.doors.quarantine.courier import SENDING_SECONDS, Courier
from spamguard.doors.quarantine.history import record
from spamguard.doors.quarantine.passes import exempted
from spamguard.doors.smtp.data import with_crlf
from spamguard.doors.smtp.paths import parse_recipient, parse_sender
from spamguard.doors.smtp.replies import Reply
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.message.edit import mbox_line_as_field
from spamguard.policy.marks import mark
from spamguard.settings import Settings
from spamguard.settings.marks import MarkSettings
from spamguard.settings.users import Users
from spamguard.store.connection import Connection, Unavailable
from spamguard.store.quarantine import Copy, Quarantine
from spamguard.store.reports import HAM

CLAIM_SECONDS = SENDING_SECONDS + 300  # Outlasts the sending, and the waits for the database around it.

log = logging.getLogger("spamguard")


def release(home: Home, settings: Settings, connection: Connection, copy: Copy) -> Reply | None:
    """The mail server's answer; unless that is 250, the copy stays. None if someone else has the copy."""
    quarantine, courier = Quarantine(connection), Courier(home, settings, connection)
    text = quarantine.text(copy.id)
    if text is None or not quarantine.claim([copy], CLAIM_SECONDS):
        return None
    # After an error in between we cannot know what the server has, so the claim is left to lapse.
    sender, recipient = parse_sender(f"FROM:{copy.arrival.path}"), parse_recipient(f"TO:{copy.to.path}")
    text = _as_good_mail(copy, text)
    [reply] = courier.send(copy.arrival.origin, sender, [recipient], text)
    if not reply.ok:
        quarantine.unclaim([copy])
        return reply
    try:
        quarantine.remove([copy])
    except Unavailable as error:
        raise UserError(f"{copy.id} was delivered, but is still listed: delete it later. {error}") from error
    try:
        record(connection, settings, [copy], f"released: {reply}")
        feedback.report(connection, settings, Users(settings.aliases).of(copy.to.user), text, HAM)
    except UserError as error:
        log.warning("%s was delivered, but not learned as good mail: %s", copy.id, error)
    return reply


def _as_good_mail(copy: Copy, text: bytes) -> bytes:
    # A milter is shown bare line ends as they came, and one could end DATA or hide a forged field.
    text = mbox_line_as_field(with_crlf(text).removesuffix(b"\r\n") + b"\r\n")
    # Not the site's marks: were it in shadow mode by now, forged fields would stay.
    return copy.arrival.trace.encode() + mark(text, exempted(copy.to.verdict), MarkSettings())
