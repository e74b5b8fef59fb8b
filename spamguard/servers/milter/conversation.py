"""What one connection has told us so far, and the replies due before a message's end. No I/O."""

import logging
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from spamguard.checks.check import Stage
from spamguard.envelope import Envelope, Via
from spamguard.message.edit import MAX_SUBJECTS, is_forged, is_results
from spamguard.outcome import forged_fields
from spamguard.pipeline import Pipeline
from spamguard.servers import SMALL_MESSAGE_BYTES, Service
from spamguard.servers.milter import codec
from spamguard.servers.milter.codec import CONTINUE, Headers, Terms

MAX_RECIPIENTS = 10_000  # Ten times Postfix's smtpd_recipient_limit.
# Some 2,500 fields. Honest mail has a dozen, and Postfix reads the header anew for each one that it deletes.
MAX_FORGED_NAME_BYTES = 2**15

MayKeep = Callable[[int, int], bool]  # `Capacity.grants`, for one connection.

log = logging.getLogger("spamguard")

_NO_MACROS = codec.Macros(for_mail=True, queue_id="", login="")


class Incoming:
    """One message as it arrives: its text, and the fields that we may edit.

    Of one that is too large, or finds no room, only the start is kept.
    """

    def __init__(
        self, pipeline: Pipeline, may_keep: MayKeep, sender: str = "", queue_id: str = "", login: str = ""
    ) -> None:
        self.pipeline = pipeline  # One version of the settings holds from start to end.
        self.sender, self.queue_id, self.login = sender, queue_id, login
        self.recipients: list[str] = []
        self.mail_arguments = b""
        self.rcpt_arguments: list[bytes] = []
        self.size = 0
        self.forged: list[tuple[bytes, int]] = []  # In order: the name, and its number among its like.
        self.subjects: list[tuple[bytes, bytes]] = []  # Name and value, if they might be tagged.
        self._may_keep = may_keep
        self._forged_bytes = 0
        self._counts: dict[bytes, int] = {}
        self._kept = bytearray()
        self._is_in_body = False

    @property
    def has_too_many_forged(self) -> bool:
        return self._forged_bytes > MAX_FORGED_NAME_BYTES

    def add_recipient(self, recipient: codec.Rcpt) -> None:
        if len(self.recipients) == MAX_RECIPIENTS:
            raise ValueError(f"a message has more than {MAX_RECIPIENTS} recipients")
        self.recipients.append(recipient.address)
        self.rcpt_arguments.append(recipient.arguments)

    def drop_last_recipient(self) -> None:
        del self.recipients[-1], self.rcpt_arguments[-1]

    def add_headers(self, headers: Headers, implied_space: bytes) -> None:
        marks = self.pipeline.settings.marks
        fields = list(zip(headers.names, headers.values, strict=True))
        if suspects := forged_fields(marks).among(headers.names):
            self._note_forged(set(suspects), fields)
        if marks.subject_tag:
            self.subjects += [
                (name, implied_space + value) for name, value in fields if name.rstrip().lower() == b"subject"
            ]
            del self.subjects[MAX_SUBJECTS:]
        text = b"\n".join(map((b":" + implied_space).join, fields))
        self._keep(text.replace(b"\n", b"\r\n") + b"\r\n")

    def add_body(self, chunk: bytes) -> None:
        if not self._is_in_body:
            self._is_in_body = True
            self._keep(b"\r\n")  # The mail server sends no blank line.
        self._keep(chunk)

    @property
    def is_cut(self) -> bool:
        return len(self._kept) < self.size

    def to_scan(self) -> bytes:
        return bytes(self._kept)

    def whole(self) -> bytes | None:
        return None if self.is_cut else bytes(self._kept)

    def _note_forged(self, suspects: set[bytes], fields: list[tuple[bytes, bytes]]) -> None:
        for written, value in fields:
            if (name := written.rstrip(b" \t")) not in suspects or self.has_too_many_forged:
                continue
            name = name.lower()
            self._counts[name] = number = self._counts.get(name, 0) + 1
            if not is_results(name) or is_forged(value, number, self.pipeline.names.forged(Via.MILTER)):
                self._forged_bytes += len(name)
                self.forged.append((name, number))

    def _keep(self, text: bytes) -> None:
        limit = self.pipeline.settings.milter.max_message_bytes
        if not self.is_cut:
            self._kept += text[: limit - self.size]
            if not self._may_keep(len(self._kept), limit):
                del self._kept[SMALL_MESSAGE_BYTES:]
        self.size += len(text)


class Conversation:
    def __init__(self, service: Service, may_keep: MayKeep) -> None:
        self._service, self._may_keep = service, may_keep
        self._terms: Terms | None = None
        self._client_address = self._helo = ""
        self._mail_macros = _NO_MACROS
        self._message: Incoming | None = None

    @property
    def terms(self) -> Terms:
        if self._terms is None:
            raise ValueError("it did not begin by negotiating")
        return self._terms

    @property
    def is_between_messages(self) -> bool:
        return self._message is None

    def hear(self, command: codec.Command) -> bytes:
        """Take note, and return the replies that are due: one too many or too few shifts all later ones."""
        kind = type(command)
        if handler := _HANDLERS.get(kind):
            handler(self, command)
        if kind is codec.Offer:
            return self.terms.reply
        if kind not in self.terms.awaiting_reply:
            return b""
        return CONTINUE * len(command.names) if isinstance(command, codec.Headers) else CONTINUE

    def end_message(self, command: codec.EndOfMessage) -> tuple[Envelope, Incoming]:
        """Hand the message over. The next may follow with no abort between them."""
        message, self._message = self._current(), None
        message.add_body(command.chunk)
        return self._envelope(message), message

    def so_far(self, stage: Stage) -> Envelope:
        """For a stage before the message, whose command has just been heard."""
        if stage is Stage.CONNECT:
            return Envelope(client_address=self._client_address, via=Via.MILTER)
        envelope = self._envelope(self._current())
        return replace(envelope, recipients=envelope.recipients[-1:])

    def refused(self, stage: Stage) -> None:
        if stage is Stage.RCPT:
            self._current().drop_last_recipient()
        else:
            self._message = None

    def _envelope(self, message: Incoming) -> Envelope:
        return Envelope(
            message.sender,
            tuple(message.recipients),
            self._client_address,
            self._helo,
            message.queue_id,
            message.login,
            Via.MILTER,
        )

    def _current(self) -> Incoming:
        if self._message is None:
            self._message = Incoming(self._service.pipeline, self._may_keep)
        return self._message

    def _on_offer(self, offer: codec.Offer) -> None:
        self._terms = Terms(offer, self._service.pipeline.early_stages)
        if not self._terms.may_add:
            log.warning("milter: the mail server does not let us add headers, so its mail goes unmarked")
        if not self._terms.may_change:
            log.warning("milter: the mail server does not let us change headers, so forged ones stay in")

    def _on_macros(self, macros: codec.Macros) -> None:
        if macros.for_mail:
            self._mail_macros = macros
        elif message := self._message:
            # Postfix has no queue id until it has accepted a recipient.
            message.queue_id = macros.queue_id or message.queue_id
            message.login = macros.login or message.login

    def _on_connect(self, connect: codec.Connect) -> None:
        self._on_next_client(connect)  # After XCLIENT, Postfix names another client.
        self._client_address = connect.address

    def _on_helo(self, helo: codec.Helo) -> None:
        self._helo = helo.name

    def _on_mail(self, mail: codec.Mail) -> None:
        macros, self._mail_macros = self._mail_macros, _NO_MACROS
        self._message = Incoming(
            self._service.pipeline, self._may_keep, mail.sender, macros.queue_id, macros.login
        )
        self._message.mail_arguments = mail.arguments

    def _on_recipient(self, recipient: codec.Rcpt) -> None:
        self._current().add_recipient(recipient)

    def _on_headers(self, headers: codec.Headers) -> None:
        self._current().add_headers(headers, self.terms.implied_space)

    def _on_body(self, body: codec.BodyChunk) -> None:
        self._current().add_body(body.chunk)

    def _on_abort(self, _: codec.Command) -> None:
        self._message, self._mail_macros = None, _NO_MACROS

    def _on_next_client(self, command: codec.Command) -> None:
        self._on_abort(command)
        self._client_address = self._helo = ""


_HANDLERS: dict[type[codec.Command], Callable[[Conversation, Any], None]] = {
    codec.Offer: Conversation._on_offer,
    codec.Macros: Conversation._on_macros,
    codec.Connect: Conversation._on_connect,
    codec.Helo: Conversation._on_helo,
    codec.Mail: Conversation._on_mail,
    codec.Rcpt: Conversation._on_recipient,
    codec.Headers: Conversation._on_headers,
    codec.BodyChunk: Conversation._on_body,
    codec.Abort: Conversation._on_abort,
    codec.NextClient: Conversation._on_next_client,
}
