"""What one connection has told us so far, and the replies due before a message's end. No I/O."""

import logging
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from spamguard.checks.check import Stage
from spamguard.envelope import Envelope, Via
from spamguard.servers import Service
from spamguard.servers.milter import codec
from spamguard.servers.milter.incoming import Incoming, MayKeep
from spamguard.servers.milter.replies import CONTINUE, Terms

log = logging.getLogger("spamguard")

_NO_MACROS = codec.Macros(for_mail=True, queue_id="", login="")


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
            self._current().recipients.pop()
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

    def _on_recipient(self, recipient: codec.Rcpt) -> None:
        self._current().add_recipient(recipient.address)

    def _on_headers(self, headers: codec.Headers) -> None:
        self._current().add_headers(headers, self.terms.implied_space)

    def _on_body(self, body: codec.Body) -> None:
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
    codec.Body: Conversation._on_body,
    codec.Abort: Conversation._on_abort,
    codec.NextClient: Conversation._on_next_client,
}
