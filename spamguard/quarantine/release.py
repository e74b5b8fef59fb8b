"""Handing quarantined mail or our own to the site's mail server, with a pass for our own servers.

Release a message by `feedback.release`, which also learns from it.
"""

import asyncio
import logging
from email.message import EmailMessage
from email.policy import SMTPUTF8
from email.utils import formatdate, make_msgid

from spamguard.db.connection import Connection, Unavailable
from spamguard.errors import UserError
from spamguard.message.edit import mbox_line_as_field
from spamguard.outcome import delivery_of
from spamguard.quarantine import passes
from spamguard.quarantine.store import Copy, Disposal, Quarantine, record
from spamguard.settings import MarkSettings, Settings
from spamguard.settings.servers import RelaySettings
from spamguard.smtp.data import with_crlf
from spamguard.smtp.next_hop import HOP_FAILED, Transaction, next_hop
from spamguard.smtp.paths import Origin, Path, parse_recipient, parse_sender
from spamguard.smtp.replies import Reply
from spamguard.verdict import CLEARLY_UNDER, Action, Verdict

SENDING_SECONDS = 600.0  # RFC 5321 section 4.5.3.2.6.
CLAIM_SECONDS = SENDING_SECONDS + 300  # Outlasts the sending, and the waits for the database around it.

log = logging.getLogger("spamguard")


class Courier:
    def __init__(self, route: RelaySettings, connection: Connection) -> None:
        """`route` is the relay's settings, with the server for our own mail as the next hop."""
        self._hop, self._connection = next_hop(route), connection
        self._hop.close()  # It then keeps no idle connection, which could not outlive its event loop.
        self.server = self._hop.address

    def send(self, origin: Origin, sender: Path, recipients: list[Path], message: bytes) -> list[Reply]:
        """The outcome for each recipient."""
        with passes.issued(self._connection, message, SENDING_SECONDS) as text:
            return asyncio.run(self._send(origin, sender, recipients, text))

    def tell(self, address: str, message: EmailMessage) -> str:
        """For `automatic_mail`. Returns the server's refusal, if any."""
        # RFC 3834 section 3.3: with no sender and NOTIFY=NEVER, nothing answers or bounces it.
        text = message.as_bytes()
        sender = Path("", {} if text.isascii() else {"SMTPUTF8": ""})
        [reply] = self.send({}, sender, [Path(address, {"NOTIFY": "=NEVER"})], text)
        if reply == HOP_FAILED:
            raise UserError(f"the mail server {self.server} is not available")
        return "" if reply.ok else f"{self.server} answered {reply}"

    async def _send(self, origin: Origin, sender: Path, recipients: list[Path], text: bytes) -> list[Reply]:
        transaction = Transaction(self._hop, origin, sender)
        try:
            return await asyncio.wait_for(transaction.send(recipients, text), SENDING_SECONDS)
        except TimeoutError:
            return [HOP_FAILED] * len(recipients)
        finally:
            transaction.release()


def automatic_mail(author: str, address: str, subject: str, text: str) -> EmailMessage:
    domain = address.rpartition("@")[2]
    # Only an address needs UTF-8 in the header. A subject can be encoded.
    message = EmailMessage(SMTPUTF8.clone(utf8=not address.isascii()))
    message["From"] = f"{author} <postmaster@{domain}>"
    message["To"] = address
    message["Subject"] = subject
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = make_msgid(domain=domain)
    message["Auto-Submitted"] = "auto-generated"
    message["X-Auto-Response-Suppress"] = "All"  # What Exchange goes by.
    message.set_content(text, cte="quoted-printable")
    return message


def send_on(
    connection: Connection, settings: Settings, courier: Courier, copy: Copy
) -> tuple[Reply | None, bytes]:
    """The mail server's answer, or None if someone else has the copy; and the text. Only a 250 removes it."""
    quarantine = Quarantine(connection)
    text = quarantine.text(copy.id)
    if text is None or not quarantine.claim([copy], CLAIM_SECONDS):
        return None, b""
    # After an error in between we cannot know what the server has, so the claim is left to lapse.
    sender, recipient = parse_sender(f"FROM:{copy.arrival.path}"), parse_recipient(f"TO:{copy.to.path}")
    text = _as_good_mail(copy, text)
    [reply] = courier.send(copy.arrival.origin, sender, [recipient], text)
    if not reply.ok:
        quarantine.unclaim([copy])
        return reply, text
    try:
        quarantine.remove([copy], Disposal.RELEASED)
    except Unavailable as error:
        raise UserError(f"{copy.id} was delivered, but is still listed: delete it later. {error}") from error
    try:
        record(connection, settings, [copy], f"released: {reply}")
    except UserError as error:
        log.warning("%s was delivered, but the history does not show that: %s", copy.id, error)
    return reply, text


def _as_good_mail(copy: Copy, text: bytes) -> bytes:
    # A milter is shown bare line ends as they came, and one could end DATA or hide a forged field.
    text = mbox_line_as_field(with_crlf(text).removesuffix(b"\r\n") + b"\r\n")
    held = copy.to.verdict
    score = min(0.0, held.threshold - CLEARLY_UNDER)  # Some delivery rules go by the numbers alone.
    good = Verdict(Action.ACCEPT, score, held.threshold, (passes.FINDING,), summary=held.summary)
    # Not the site's marks: were it in shadow mode by now, forged fields would stay.
    return copy.arrival.trace.encode() + delivery_of(good, MarkSettings(), []).edits.applied_to(text)
