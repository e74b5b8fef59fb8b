"""The two messages that test the chain: making them, sending them, and looking for them.

They have the null sender, so no server may bounce them (RFC 5321 section 4.5.5). Their author's domain cannot
exist (RFC 2606), so they are never authenticated, and no track record learns from them.
"""

import email
import secrets
import smtplib
from contextlib import closing, suppress
from dataclasses import dataclass
from email.message import EmailMessage, Message

from spamguard import mailboxes
from spamguard.db.database import has_database
from spamguard.history.entries import HistoryEntry
from spamguard.history.search import HistoryQuery, search
from spamguard.home import Home
from spamguard.message.record import GTUBE_STRING
from spamguard.quarantine.release import automatic_mail
from spamguard.settings.address import Address
from spamguard.settings.users import Users
from spamguard.site import connect
from spamguard.smtp.replies import Reply

DOMAIN = "spamguard.invalid"
SMTP_SECONDS = 120  # Longer than Postfix waits for a filter that hangs, so that we hear its answer.

_TEXT = """\
Your postmaster sent this message with `spamguard selftest`, to see whether
mail reaches you through the spam filter. It belongs in {folder}.
You can delete it.
"""


@dataclass
class ProbeMessage:
    """One of the two messages, and what is known of its way."""

    name: str
    message: EmailMessage
    refusal: Reply | None = None
    entry: HistoryEntry | None = None
    header: Message | None = None  # As it lies in the mailbox.
    is_in_junk: bool = False

    @property
    def message_id(self) -> str:
        return str(self.message["Message-ID"]).strip("<>")


class ProbeMessages:
    def __init__(self, recipient: str) -> None:
        self._recipient, self._token = recipient, f"{secrets.token_hex(8)}@{DOMAIN}"
        spam_text = f"{_TEXT.format(folder='Junk')}\n{GTUBE_STRING}"
        self.good = ProbeMessage("the good message", self._message("good", _TEXT.format(folder="your inbox")))
        self.spam = ProbeMessage("the spam", self._message("spam", spam_text))
        self.both = (self.good, self.spam)

    def send(self, server: Address) -> None:
        """A refusal of a message's text is noted. Any other failure raises as in smtplib."""
        with closing(smtplib.SMTP(*server, local_hostname=DOMAIN, timeout=SMTP_SECONDS)) as client:
            client.ehlo_or_helo_if_needed()
            mail_options = [] if self._recipient.isascii() else ["SMTPUTF8"]
            rcpt_options = ["NOTIFY=NEVER"] if client.has_extn("dsn") else []
            for probe in self.both:
                try:
                    client.sendmail(
                        "<>", self._recipient, probe.message.as_bytes(), mail_options, rcpt_options
                    )
                except smtplib.SMTPDataError as error:
                    probe.refusal = reply_of(error.smtp_code, error.smtp_error)
                    break
            with suppress(OSError):
                client.quit()

    def look_in_history(self, home: Home) -> None:
        if has_database(home):  # Opening it would make it.
            with connect(home) as connection:
                for probe in self.both:
                    query = HistoryQuery(message_id=probe.message_id)
                    for match in search(connection, Users({}), query, 1).found:
                        probe.entry = match.entry

    def look_in_mailbox(self, mailbox: str) -> None:
        for mail, role in mailboxes.find_recent(mailbox, self._token):
            header = email.message_from_bytes(mail.raw)
            for probe in self.both:
                if probe.message_id in str(header["Message-ID"]):
                    probe.header = header
                    probe.is_in_junk |= role.is_spam

    def _message(self, kind: str, text: str) -> EmailMessage:
        message = automatic_mail("spamguard", self._recipient, f"A test of the spam filter: {kind}", text)
        message.replace_header("From", f"spamguard <selftest@{DOMAIN}>")
        message.replace_header("Message-ID", f"<{kind}.{self._token}>")
        return message


def reply_of(code: int, text: bytes | str) -> Reply:
    return Reply(code, " ".join((text if isinstance(text, str) else text.decode(errors="replace")).split()))
