"""Reading a message with what its containers hold. Scans, reports and training all read mail here."""

from spamguard.message import mime
from spamguard.message.edit import SUBJECT
from spamguard.message.parse import message_of, unwrapped
from spamguard.message.record import Message
from spamguard.settings import Settings


class PendingMessage:
    """In two steps, so that the one that waits for the child process can be left to a thread."""

    def __init__(self, raw: bytes, settings: Settings, is_example: bool = False) -> None:
        root, self._met_limit = mime.split(raw)
        self._root, self._settings = unwrapped(root) if is_example else root, settings
        self._unopened, self._opener = self._message(is_opened=False), None
        tag = settings.marks.subject_tag.strip() if is_example else ""
        if tag and tag in self._unopened.subject and len(list(SUBJECT.find(b"\n" + raw, 0))) > 1:
            self._unopened.subject = self._unopened.subject.replace(tag, "")  # Each subject gets the tag.
        if _may_have_containers(self._unopened):
            from spamguard.containers.opening import Opener

            self._opener = Opener(self._root)

    @property
    def needs_child(self) -> bool:
        return bool(self._opener and self._opener.waiting)

    def finished(self) -> Message:
        if not self._opener:
            return self._unopened
        self._opener.finish()
        message = self._unopened
        if self._opener.has_opened:
            message = self._message(is_opened=True)
            message.subject, message.unopened = self._unopened.subject, self._unopened
        message.unread = list(dict.fromkeys(map(str, message.unread + self._opener.unread)))
        return message

    def _message(self, is_opened: bool) -> Message:
        tag, max_bytes = self._settings.marks.subject_tag, self._settings.scan.max_bytes
        return message_of(self._root, self._met_limit, tag, max_bytes, is_opened)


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
