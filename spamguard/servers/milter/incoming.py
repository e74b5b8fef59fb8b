"""One message as it arrives: its start and its end, to judge it by, and the fields that we may have to edit.

The mail server keeps the whole, so memory here is bounded by the scan limit and the limits below. The rest
of a longer message is kept only where it might have to be quarantined, and while there is room.
"""

from collections.abc import Callable

from spamguard.envelope import Via
from spamguard.message.authserv import is_forged
from spamguard.message.edit import MAX_SUBJECTS, is_results
from spamguard.message.ends import needed_bytes
from spamguard.outcome import forged_fields
from spamguard.pipeline import Pipeline
from spamguard.servers.milter.codec import Headers

MAX_RECIPIENTS = 10_000  # Ten times Postfix's smtpd_recipient_limit.
# Some 2,500 fields. Honest mail has a dozen, and Postfix reads the header anew for each one that it deletes.
MAX_FORGED_NAME_BYTES = 2**15

MayKeep = Callable[[int, int], bool]  # `Capacity.grants`, for one connection.


class Incoming:
    def __init__(
        self, pipeline: Pipeline, may_keep: MayKeep, sender: str = "", queue_id: str = "", login: str = ""
    ) -> None:
        self.pipeline = pipeline  # One version of the settings holds from start to end.
        self.sender, self.queue_id, self.login = sender, queue_id, login
        self.recipients: list[str] = []
        self.size = 0
        self.forged: list[tuple[bytes, int]] = []  # In order: the name, and its number among its like.
        self.subjects: list[tuple[bytes, bytes]] = []  # Name and value, if they might be tagged.
        self._may_keep = may_keep
        self._start_bytes, self._end_bytes = needed_bytes(pipeline.settings.scan.max_bytes)
        self._forged_bytes = 0
        self._counts: dict[bytes, int] = {}
        self._kept = bytearray()
        self._tail = bytearray()  # The latest of what lies beyond the start.
        self._keeps_rest = False
        self._is_in_body = False

    @property
    def has_too_many_forged(self) -> bool:
        return self._forged_bytes > MAX_FORGED_NAME_BYTES

    def add_recipient(self, address: str) -> None:
        if len(self.recipients) == MAX_RECIPIENTS:
            raise ValueError(f"a message has more than {MAX_RECIPIENTS} recipients")
        self.recipients.append(address)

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

    def to_scan(self) -> bytes:
        """The pipeline reads the same of this as it would of the whole."""
        return b"".join((memoryview(self._kept)[: self._start_bytes], self._tail))

    def whole(self) -> bytes | None:
        """None if it is too large for the quarantine, its recipients have none, or there was no room."""
        return bytes(self._kept) if len(self._kept) == self.size else None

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
        settings = self.pipeline.settings
        room = self._start_bytes - self.size
        self.size += len(text)
        if room >= 0:
            self._kept += text[:room]
            if len(text) <= room:
                return
            self._keeps_rest = self.pipeline.may_quarantine(self.recipients)
        rest = text[max(room, 0) :]
        self._tail += rest
        del self._tail[: -self._end_bytes]
        if not self._keeps_rest:
            return
        limit = settings.quarantine.max_message_bytes
        if self.size <= limit and self._may_keep(self.size, limit):
            self._kept += rest
        else:
            self._keeps_rest = False
            del self._kept[self._start_bytes :]
