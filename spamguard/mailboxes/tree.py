"""Walking a directory that holds any mix of message files, mbox files and Maildirs."""

import logging
import os
import re
import stat
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from spamguard.mailboxes.formats import NotMailError, read_file
from spamguard.mailboxes.stored import FolderRole, Found, StoredMail, Wanted, role_on_disk

log = logging.getLogger("spamguard")

# What Dovecot, Courier, mbsync, Thunderbird, Apple Mail and Windows keep beside mail.
_BOOKKEEPING = re.compile(
    r"\.|dovecot[.-](?:index|list\.index|uid|keywords|acl|mailbox\.log|sieve|svbin)|courierimap"
    r"|(?:subscriptions|maildirfolder|maildirsize|(?:msgFilterRules|popstate|rules)\.dat"
    r"|(?:filter|junk)log\.html|table_of_contents|Thumbs\.db|desktop\.ini)$"
)
_BOOKKEEPING_ENDS = (".lock", ".plist", ".emlxpart", ".ibex.index", ".ibex.index.data", ".cmeta")
_NOT_FOLDERS = re.compile(r".*\.mozmsgs|courierimap\w+|__MACOSX|lost\+found")

# In the order that mail moves, so that a message on its way is seen in one or the other. Never tmp.
PARTS = ("new", "cur")

_FLAGS_FOLLOW = re.compile(r"[:;!]2,")  # Where a colon is not allowed, programs use ; or ! instead.
_DELIVERY_TIME = re.compile(r"\d{9,10}(?=[._])")
_MAX_RENAMES = 5  # Of one file, each between our finding and our opening it.


def own_role(path: Path) -> FolderRole:
    """The role that a file or directory has by its own name."""
    path = path.resolve()
    return role_on_disk(path.parent.name if _is_maildir_part(path) else path.name)


def read_tree(top: str, top_role: FolderRole, wanted: Wanted) -> Iterator[Found]:
    """Each directory's own mail comes first, then its subdirectories, all in order of name."""
    if _is_maildir_part(Path(top).resolve()):
        yield from ((mail, max(role, top_role)) for mail, role in _read_maildir([top]))
        return
    pending = [(top, top_role)]
    seen = set()  # Links may lead in a circle.
    while pending:
        directory, role = pending.pop()
        status = Path(directory).stat()
        if (status.st_dev, status.st_ino) in seen or (role is FolderRole.OTHER and not wanted(role)):
            continue
        seen.add((status.st_dev, status.st_ino))
        prefix = directory.rstrip("/") + "/"
        files, folders = _list(directory)
        parts = folders & {*PARTS, "tmp"}
        if len(parts) > 1 or ("cur" in parts and not files):
            folders -= parts
            if wanted(role):
                found = _read_maildir([prefix + part for part in PARTS if part in parts])
                yield from ((mail, max(marked, role)) for mail, marked in found)
        else:
            yield from _read_files(prefix, files, role, wanted)
        pending += [(prefix + name, role_on_disk(name, role)) for name in sorted(folders, reverse=True)]


def read_changed(path: Path, parent: FolderRole, since: float) -> Iterator[Found]:
    """The mail in the files that were written since then. One that is on the move may be missed."""
    with suppress(FileNotFoundError, NotMailError):
        status = path.stat()
        if stat.S_ISDIR(status.st_mode) and not (
            path.name == "tmp" and _is_maildir_part(path.parent / "cur")
        ):
            files, folders = _list(str(path))
            # Links may lead in a circle.
            for name in (*files, *(name for name in folders if not (path / name).is_symlink())):
                yield from read_changed(path / name, role_on_disk(path.name, parent), since)
        elif stat.S_ISREG(status.st_mode) and status.st_mtime >= since:
            found, is_mbox = read_file(str(path), is_one_message=_is_maildir_part(path.parent))
            role = role_on_disk(path.name, parent) if is_mbox else parent
            yield from ((mail, max(marked, role)) for mail, marked in found)


def _list(directory: str) -> tuple[list[str], set[str]]:
    """The names of the files and of the subdirectories that may hold mail."""
    files, folders, has_mbox_index = [], set(), False
    with os.scandir(directory) as entries:
        for entry in entries:
            name = entry.name
            if name.endswith(".msf") or name == ".imap":  # Thunderbird's, and Dovecot's.
                has_mbox_index = True
            elif not entry.is_file():
                if entry.is_dir() and _may_hold_mail(Path(entry)):
                    folders.add(name)
            elif not _BOOKKEEPING.match(name) and not name.endswith(_BOOKKEEPING_ENDS):
                files.append(name)
    if has_mbox_index:  # Then an empty file is an empty folder, not an empty message.
        files = [name for name in files if Path(directory, name).stat().st_size]
    return sorted(files), folders


def _may_hold_mail(directory: Path) -> bool:
    if directory.name.startswith("."):  # Hidden, unless it is a folder of Maildir++.
        return any((directory / part).is_dir() for part in PARTS)
    if directory.name == "Attachments":  # Apple Mail keeps them apart from their messages.
        return not directory.with_name("Messages").is_dir()
    return not _NOT_FOLDERS.fullmatch(directory.name)


def _is_maildir_part(path: Path) -> bool:
    return path.name in PARTS and all(path.with_name(part).is_dir() for part in PARTS)


def _read_files(prefix: str, names: list[str], folder_role: FolderRole, wanted: Wanted) -> Iterator[Found]:
    skipped = []
    for name in names:
        try:
            found, is_mbox = read_file(prefix + name)
        except NotMailError as error:
            skipped.append(error.with_traceback(None))  # Its frames hold the file's content.
            continue
        role = role_on_disk(name, folder_role) if is_mbox else folder_role
        if role is not FolderRole.OTHER or wanted(role):
            for mail, marked in found:
                yield mail, marked if marked > role else role
    _warn_of(skipped)


def _warn_of(skipped: list[NotMailError]) -> None:
    """One line for each cause, since a folder may hold thousands of such files."""
    for cause, count in Counter(error.cause for error in skipped).items():
        first = next(error for error in skipped if error.cause == cause)
        log.warning("Skipped%s: %s", f", with {count - 1:,} more like it" if count > 1 else "", first)


def _read_maildir(parts: Sequence[str]) -> Iterator[Found]:
    """Read the directories `parts` in order of file name, which is the order of delivery.

    A mail server may rename or remove their files meanwhile.
    """
    paths = _list_maildir(parts)
    skipped = []
    for name in sorted(paths):
        for renames in range(_MAX_RENAMES + 1):
            if name not in paths:
                break  # Expunged, or moved to another folder.
            try:
                yield _read_message(name, paths[name])
                break
            except NotMailError as error:
                skipped.append(error.with_traceback(None))  # Its frames hold the file's content.
                break
            except FileNotFoundError:
                if renames == _MAX_RENAMES:
                    raise
                paths = _list_maildir(parts)
    if skipped and len(skipped) >= len(paths):
        raise skipped[0]  # It must not pass for an empty folder.
    _warn_of(skipped)


def _list_maildir(parts: Sequence[str]) -> dict[str, str]:
    """Each message's path, under the part of its name that never changes."""
    paths = {}
    for part in parts:
        with os.scandir(part) as entries:
            for entry in entries:
                if not entry.name.startswith(".") and entry.is_file():
                    paths[_FLAGS_FOLLOW.split(entry.name)[0]] = entry.path
    return paths


def _read_message(name: str, path: str) -> Found:
    [(mail, role)], _ = read_file(path, is_one_message=True)
    if time := _DELIVERY_TIME.match(name):
        mail = StoredMail(path, mail.raw, float(time[0]))
    flags = path.rpartition("/")[2].removeprefix(name)
    return mail, FolderRole.DELETED if "T" in flags else role
