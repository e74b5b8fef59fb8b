"""Reading a message with what its containers hold. Scans, reports and training all read mail here."""

import time

from msgspec.structs import replace

from spamguard.containers import enclosed
from spamguard.message import mime
from spamguard.message.edit import SUBJECT
from spamguard.message.parse import message_of
from spamguard.message.part import Part
from spamguard.message.record import Message
from spamguard.settings import Settings

MAX_WAIT_SECONDS = 10.0  # For the child process, which other messages' files may keep busy.
_NEVER_COSTLY_BYTES = 2**16


class PendingMessage:
    """Read in two steps, so that the one that waits for the child process can be left to a thread."""

    def __init__(self, raw: bytes, settings: Settings, is_example: bool = False) -> None:
        began = time.thread_time() if len(raw) > _NEVER_COSTLY_BYTES else None
        root, self._met_limit = mime.split(raw)
        self._root = _without_report(root) if is_example else root
        self._tag, self._max_bytes = settings.marks.subject_tag, settings.scan.max_bytes
        self._is_example = is_example
        self._unopened = message = message_of(self._root, self._met_limit, self._tag, self._max_bytes)
        tag = self._tag.strip() if is_example else ""
        if tag and tag in message.subject and len(list(SUBJECT.find(b"\n" + raw, 0))) > 1:
            message.subject = message.subject.replace(tag, "")  # Each of several subjects gets the tag.
        self._opener = None
        if _may_have_containers(message):
            from spamguard.containers.opening import Opener

            self._opener = Opener(self._root, message.text)
            if began is not None:
                self._opener.shorten_by(2 * (time.thread_time() - began))  # It will all be read again.

    @property
    def needs_child(self) -> bool:
        return bool(self._opener and self._opener.needs_child)

    def finished(self, waited: float = 0.0) -> Message:
        """`waited` is the time that it has already spent in a queue."""
        message = self._unopened
        if opener := self._opener:
            opener.finish(time.monotonic() + MAX_WAIT_SECONDS - waited)
            if opener.has_opened:
                message = message_of(self._root, self._met_limit, self._tag, self._max_bytes, is_opened=True)
                message.subject, message.unopened = self._unopened.subject, self._unopened
            message.body = self._body() if _has_text_container(self._root) else message.unopened
            message.unread = list(dict.fromkeys(map(str, message.unread + opener.unread)))
        if not self._is_example:  # Training holds thousands.
            message.tree = self._root
        return message

    def _body(self) -> Message:
        body = message_of(_emptied(self._root), self._met_limit, self._tag, self._max_bytes)
        return replace(self._unopened, text=body.text, whole_text=body.whole_text, links=body.links)


def _without_report(message: Part) -> Part:
    """The original, if SpamAssassin's `report_safe` has made it an attachment to a report.

    Only for learning: a sender could hide text in a report.
    """
    while len(message.children) == 2 and _is_original(message.children[1]):
        message = message.children[1].children[0]
    return message


def _is_original(part: Part) -> bool:
    return part.parameters.get("x-spam-type") == "original" and bool(part.children)


def _is_text_container(part: Part) -> bool:
    """Whether it is a container that adds to a message's text even while it stays closed."""
    if part.content_type == "text/html" or part.content_type in mime.ATTACHED_MESSAGES:
        return bool(part.filename)
    return bool(part.contents) and part.is_text and not part.is_shown


def _has_text_container(part: Part) -> bool:
    return _is_text_container(part) or any(map(_has_text_container, part.children))


def _emptied(part: Part) -> Part:
    if _is_text_container(part):
        return enclosed(b"")
    return replace(part, contents=None, children=list(map(_emptied, part.children)))


def _may_have_containers(message: Message) -> bool:
    if message.files or "part text/calendar" in message.traits:
        return True
    return bool(message.links) and "\ndata:image/" in "\n".join(["", *message.links])


def read(raw: bytes, settings: Settings) -> Message:
    """As a scan sees it."""
    return PendingMessage(raw, settings).finished()


def read_example(raw: bytes, settings: Settings) -> Message:
    """The same, for learning from a stored copy: without what we or an earlier filter have put on it."""
    return PendingMessage(raw, settings, is_example=True).finished()
