"""Writing files so that a crash leaves the old one or the new one, never half of each.

What root makes goes to the owner of the folder, so that `sudo spamguard` cannot lock the daemon out.
"""

import contextlib
import fcntl
import os
import stat
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

_DRAFT = ".spamguard-draft"
_LOCKED_WITHIN_SECONDS = 60  # A draft is locked just after it is made, and before it has any content.


def replace_whole(path: Path, chunks: Iterable[bytes | memoryview], keeps_access: bool = False) -> None:
    """Write `path`, readable by its owner alone unless it `keeps_access` as the file before it had.

    Once this returns, the file survives a power cut.
    """
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=_DRAFT)
    draft = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            _hand_over(descriptor, path.parent)
            if keeps_access and path.exists():
                old = path.stat()
                os.fchown(descriptor, old.st_uid, old.st_gid)
                os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
            file.writelines(chunks)
            file.flush()
            os.fsync(descriptor)
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync_folder(path.parent)


def remove_abandoned_drafts(folder: Path) -> None:
    """Those that writers who were killed have left in it, or in a folder in it."""
    for draft in [*folder.glob(f".*{_DRAFT}"), *folder.glob(f"*/.*{_DRAFT}")]:
        with contextlib.suppress(OSError), draft.open("r+b") as file:
            status = os.fstat(file.fileno())
            if status.st_size or status.st_mtime < time.time() - _LOCKED_WITHIN_SECONDS:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                draft.unlink()


def make_file(path: Path) -> None:
    """An empty, private one, unless the name is taken."""
    with contextlib.suppress(FileExistsError):
        _open_and_hand_over(path, os.O_CREAT | os.O_EXCL)


def make_folder(path: Path) -> None:
    """A private one, unless the name is taken."""
    with contextlib.suppress(FileExistsError):
        path.mkdir(mode=0o700)
        _open_and_hand_over(path, os.O_DIRECTORY | os.O_NOFOLLOW)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[BinaryIO]:
    """The file, made if need be, once it is our turn. That ends with the block, or with the process."""
    make_file(path)
    with path.open("r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file


def sync_folder(folder: Path) -> None:
    """Make the folder's list of names durable, which syncing a file does not."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _open_and_hand_over(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags, 0o600)
    try:
        _hand_over(descriptor, path.parent)
    finally:
        os.close(descriptor)


def _hand_over(descriptor: int, folder: Path) -> None:
    """By descriptor, since the folder's owner could make a name stand for some other file."""
    if os.geteuid() == 0 and (owner := folder.stat()).st_uid != 0:
        os.fchown(descriptor, owner.st_uid, owner.st_gid)
