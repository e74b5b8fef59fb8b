"""A message as a mailbox holds it, and what its place there says about it."""

from collections.abc import Callable, Iterator
from enum import IntEnum

from msgspec import Struct

# A longer message is cut here. It is past what most servers accept, and far past what the pipeline scans.
MAX_MESSAGE_BYTES = 32 << 20


class StoredMail(Struct, frozen=True, gc=False):
    source: str  # A file's path, `path:N` in an mbox of several messages, or an IMAP URL.
    raw: bytes
    received_at: float | None = None  # Only where the mailbox knows: a file's mtime tells when it was copied.


class Role(IntEnum):
    """Where folder, labels and flags disagree, the greatest holds: deleted junk is deleted."""

    GOOD = 0
    JUNK = 1
    ASIDE = 2  # Trash, Drafts, Sent, Outbox, All Mail: the owner's own writing, or a mix of good and bad.
    DELETED = 3


Found = tuple[StoredMail, Role]
Wanted = Callable[[Role], bool]
# Reads a source whose top folder has the given role. It need not open folders that are not wanted.
Reader = Callable[[Role, Wanted], Iterator[Found]]
