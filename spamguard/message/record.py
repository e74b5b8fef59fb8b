"""The parsed message: all that checks and the classifier see, and all that is stored of an example."""

import zlib
from collections.abc import Callable
from enum import StrEnum
from functools import cached_property, wraps
from hashlib import blake2b
from typing import TypeVar, TypeVarTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from stringzilla import contains

from spamguard.message.disguises import opens_blank, undisguise, without_padding
from spamguard.message.part import Part
from spamguard.message.transfer import without_armour

GTUBE_STRING = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"
_GTUBE_BYTES = GTUBE_STRING.encode()
RECORD_VERSION = b"\x02"  # The first byte of a stored record.
_READABLE_VERSIONS = (b"\x01", RECORD_VERSION)  # The first lacks only fields that have defaults.

Result = TypeVar("Result")
Others = TypeVarTuple("Others")


class Attachment(Struct, frozen=True):
    """As the sender declares it, which is what the classifier learns from."""

    name: str
    content_type: str


class File(Struct, frozen=True):
    """An attachment as it really is, under one of the names that it could be saved by."""

    name: str
    real_type: str
    members: tuple[str, ...] = ()  # The names inside it, if it is an archive or a disk image.
    has_macros: bool = False


class Unread(StrEnum):
    """Why some of a message was not read."""

    TOO_LARGE = "the server could not keep all of it"
    TOO_MUCH_TEXT = "it has more text than is read"
    TOO_MANY_PARTS = "it has more parts or files than are read"
    TOO_COSTLY = "a file takes too much time or memory to open"
    LONG_FILE = "a file is longer than is read"
    ENCRYPTED = "a file is encrypted"
    DAMAGED = "a file is damaged"
    CODES = "not every picture was searched for QR codes"
    BUSY = "the reader of files was busy or failed"


class Message(Struct, dict=True):
    headers: dict[str, str]  # By lower-case name, decoded. Repeated fields are joined, one to a line.
    subject: str  # Without an earlier filter's tag.
    text: str  # What a reader sees, as it is written.
    links: list[str]
    attachments: list[Attachment]
    traits: list[str]  # How it is built, such as "part text/html" or "hidden text".
    files: list[File] = []
    # Only if `links` differs, as by the targets of wrappers: reading links better must not change a digest.
    written_links: list[str] | None = None
    surplus_links: list[str] = []  # Past the limit, or in a part that is not displayed. Not stored.
    unread: list[str] = []
    whole_text: str = ""  # If `text` lacks the middle, where padded spam would hide. Not stored.
    unopened: "Message | None" = None  # As it reads while its containers are closed. It is not stored.
    body: "Message | None" = None  # Also without those that are text, such as an invitation. Not stored.
    tree: Part | None = None  # Its parts, while it is being scanned. Nor is this stored.

    @cached_property
    def plain(self) -> str:
        """The subject on the first line and then the text, with their disguises undone."""
        text = without_padding(self.text) if opens_blank(self.text) else self.text
        return undisguise(f"{self.subject}\n{without_armour(text)}")


def is_gtube(raw: bytes, message: Message) -> bool:
    """The raw search is for what no reader sees, such as the plain twin of an HTML part."""
    text = message.whole_text or message.text
    return GTUBE_STRING in text or GTUBE_STRING in message.subject or contains(raw, _GTUBE_BYTES)


def once_per_message(work: Callable[[Message, *Others], Result]) -> Callable[[Message, *Others], Result]:
    """Keeps the latest result on the message, for the next check that asks with the same arguments."""
    name = f"{work.__module__}.{work.__name__}"

    @wraps(work)
    def remembering(message: Message, *others: *Others) -> Result:
        kept: tuple[object, Result] | None = vars(message).get(name)
        if kept is None or kept[0] != others:
            kept = vars(message)[name] = others, work(message, *others)
        return kept[1]

    return remembering


_decoder = msgspec.msgpack.Decoder(Message)


def packed(message: Message) -> bytes:
    message = replace(message, whole_text="", surplus_links=[], unopened=None, body=None, tree=None)
    return RECORD_VERSION + zlib.compress(msgspec.msgpack.encode(message), level=1)


def unpacked(record: bytes) -> Message | None:
    """None if it is damaged."""
    try:
        return _decoder.decode(zlib.decompress(record[record.startswith(_READABLE_VERSIONS) :]))
    except (zlib.error, msgspec.DecodeError):
        return None


def digest(message: Message) -> bytes:
    """The same for every copy of a message, whatever delivery added to its header or did to its lines.

    What containers hold is left out, since one reading may have time for more of them than another.
    """
    message = message.unopened or message
    sender_chose = [message.headers.get(name, "") for name in ("from", "date", "message-id")]
    subject, text = message.subject.replace(" ", ""), message.text.replace("\n", "")
    links = message.links if message.written_links is None else message.written_links
    content = (sender_chose, subject, text, links, message.attachments)
    return blake2b(msgspec.msgpack.encode(content), digest_size=16).digest()
