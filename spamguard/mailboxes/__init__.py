"""Reading stored mail, one message at a time and in a fixed order. Nothing is ever changed.

A source is a file, a folder tree, an mbox, a Maildir, an imaps:// URL, or "-" for standard input.
One that cannot be read, or that gives no message, raises UserError.
"""

import logging
import re
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import IO

from spamguard.durations import DAY_SECONDS, HOUR_SECONDS
from spamguard.errors import UserError
from spamguard.mailboxes.formats import read_copy, read_file
from spamguard.mailboxes.stored import FolderRole, Found, Reader, StoredMail
from spamguard.mailboxes.tree import own_role, read_changed, read_tree

__all__ = ["StoredMail", "find_recent", "read", "read_account", "read_labelled"]

log = logging.getLogger("spamguard")

_URL = re.compile(r"imaps?:|[a-z][a-z0-9+]*://", re.IGNORECASE)
_PIPE_MEMORY_BYTES = 1 << 20  # More than this from a pipe goes to a temporary file.


def read(source: str) -> Iterator[StoredMail]:
    """Every message, whichever folder it is in."""
    with _open_source(source) as (reader, _):
        mail = None
        for mail, _ in reader(FolderRole.GOOD, lambda _: True):
            yield mail
        if mail is None:
            raise _nothing_in(source, set())


def read_account(source: str) -> Iterator[tuple[StoredMail, bool]]:
    """The mail worth learning from, each with whether it is spam, which is to say filed as Junk."""
    with _open_source(source) as (reader, own_role):
        choice = _Choice(FolderRole.GOOD, FolderRole.SORTED_SPAM, FolderRole.JUNK)
        for mail, role in choice.read(reader, own_role):
            yield mail, role.is_spam
        if not choice.found_any:
            raise _nothing_in(source, choice.left_out)


def read_labelled(source: str, is_spam: bool) -> Iterator[StoredMail]:
    """Mail that the user calls good, or spam, without what the mailbox itself files as the opposite.

    The user's word holds for the folder that they name, be it Trash or Sent.
    """
    with _open_source(source) as (reader, own_role):
        named = [FolderRole.OTHER] if own_role is FolderRole.OTHER else []
        top = FolderRole.JUNK if is_spam and own_role is not FolderRole.GOOD else FolderRole.GOOD
        choice = _Choice(FolderRole.JUNK if is_spam else FolderRole.GOOD, *named)
        yield from (mail for mail, _ in choice.read(reader, top))
        has_junk = is_spam and choice.found_any
        if is_spam and (not has_junk or FolderRole.SORTED_SPAM in choice.left_out):
            # Only if a source keeps no mail in Junk are its ordinary folders meant as spam.
            choice = _Choice(FolderRole.SORTED_SPAM, *([] if has_junk else [FolderRole.GOOD, *named]))
            yield from (mail for mail, _ in choice.read(reader, top))
        if not (has_junk or choice.found_any):
            raise _nothing_in(source, choice.left_out)
    if not is_spam and any(role.is_spam for role in choice.left_out):
        log.warning("%r also holds Junk, which was not taken as good mail", source)
    elif has_junk and FolderRole.GOOD in choice.left_out:
        log.warning("Only the Junk in %r was taken as spam; name any other folder of spam by itself", source)


def find_recent(source: str, text: str) -> list[Found]:
    """Mail of the last minutes with this text in its Message-ID, without reading all of a large account.

    A path that is not there has none, since the first delivery may be what makes it.
    """
    if _URL.match(source):
        from spamguard.mailboxes.imap import open_imap

        # SINCE takes only a day, and disregards time zones (RFC 3501 section 6.4.4).
        day = date.fromtimestamp(time.time() - 2 * DAY_SECONDS)
        with open_imap(source, ("SINCE", day, "HEADER", "Message-ID", text)) as (reader, role):
            return list(reader(role, lambda _: True))
    field = re.compile(rb"(?im)^Message-ID:\s*\S*" + re.escape(text.encode()))
    try:
        changed = read_changed(Path(source), FolderRole.GOOD, time.time() - HOUR_SECONDS)
        return [(mail, role) for mail, role in changed if field.search(mail.raw)]
    except OSError as error:
        raise _unreadable(source, error) from None


class _Choice:
    """Takes the mail of some roles, and remembers what else it met."""

    def __init__(self, *roles: FolderRole) -> None:
        self._roles = roles
        self.left_out: set[FolderRole] = set()
        self.found_any = False

    def read(self, reader: Reader, top: FolderRole) -> Iterator[Found]:
        for mail, role in reader(top, self._wants):
            if self._wants(role):
                self.found_any = True
                yield mail, role

    def _wants(self, role: FolderRole) -> bool:
        if role not in self._roles:
            self.left_out.add(role)
        return role in self._roles


def _nothing_in(source: str, left_out: set[FolderRole]) -> UserError:
    kinds = {
        FolderRole.JUNK: "Junk",
        FolderRole.SORTED_SPAM: "folders of spam",
        FolderRole.OTHER: "Trash, Drafts or Sent",
        FolderRole.DELETED: "deleted or empty messages",
    }
    besides = " and ".join(text for role, text in kinds.items() if role in left_out)
    where = "Standard input" if source == "-" else repr(source)
    return UserError(
        f"{where} holds no mail{besides and ' besides ' + besides}: name a mailbox that has some"
    )


@contextmanager
def _open_source(source: str) -> Iterator[tuple[Reader, FolderRole]]:
    """Give a reader, which may be run more than once, and the role that the source has by its own name."""
    if _URL.match(source):
        from spamguard.mailboxes.imap import open_imap

        with open_imap(source) as opened:
            yield opened
        return
    if not source:
        raise UserError("The path of a mailbox is empty: name a file or folder")
    path = Path(source)
    try:
        if source == "-":
            yield from _open_pipe(sys.stdin.buffer, source)
        elif stat.S_ISDIR(mode := path.stat().st_mode):
            yield lambda role, wanted: read_tree(source, role, wanted), own_role(path)
        elif stat.S_ISREG(mode):
            yield lambda role, _: _as_mailbox(read_file(source)[0], role), own_role(path)
        elif stat.S_ISFIFO(mode):
            with path.open("rb") as pipe:
                yield from _open_pipe(pipe, source)
        else:
            raise UserError(f"{source!r} is a device or socket: name a file or folder of mail")
    except OSError as error:
        raise _unreadable(source, error) from None


def _unreadable(source: str, error: OSError) -> UserError:
    advice = "run as a user who may read it" if isinstance(error, PermissionError) else "check the path"
    return UserError(f"Cannot read {str(error.filename or source)!r}: {error.strerror}; {advice}")


def _open_pipe(pipe: IO[bytes], name: str) -> Iterator[tuple[Reader, FolderRole]]:
    """Content-Length can be checked only by looking ahead, so a pipe is copied first."""
    from shutil import copyfileobj
    from tempfile import SpooledTemporaryFile

    with SpooledTemporaryFile(_PIPE_MEMORY_BYTES) as copy:
        copyfileobj(pipe, copy)
        yield lambda role, _: _as_mailbox(read_copy(copy, name), role), FolderRole.GOOD


def _as_mailbox(found: Iterable[Found], role: FolderRole) -> Iterator[Found]:
    """An empty file that is named by itself is an empty mailbox."""
    return (
        (mail, max(marked, role)) for mail, marked in found if marked < FolderRole.DELETED or mail.raw.strip()
    )
