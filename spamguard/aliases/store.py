"""The last good version of each alias table, in the state folder.

Whichever process finds one out of date reads it again, under a lock, so a command is run once for them all.
"""

import fcntl
import hashlib
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from spamguard.aliases.sources import ReadAttempt, Signature, Source, signature, sources_of
from spamguard.aliases.syntax import Entries
from spamguard.errors import UserError
from spamguard.files import make_file, make_folder, replace_whole
from spamguard.home import Home
from spamguard.settings import Settings

RETRY_SECONDS = 30.0  # After a failure, whose cause may pass with no change to the file itself.

_CUT_SHORT = "it is empty or ends in the middle of an entry; if it is meant so, end it with a comment line"

Stored = TypeVar("Stored", bound=Struct)


class TableState(Struct, frozen=True):
    tried_at: float = 0.0
    files: dict[str, Signature] = {}  # As they were then.
    failure: str = ""
    read_at: float = 0.0  # This and the rest are of the last good version.
    count: int = 0
    looked_whole: bool = False
    fault: str = ""  # The first line that was left out.

    @property
    def is_current(self) -> bool:
        return bool(self.read_at) and not self.failure


class KeptTable:
    def __init__(self, home: Home, source: Source) -> None:
        self._home, self.source = home, source
        self.name = name = hashlib.sha256(msgspec.json.encode((source.path, source.command))).hexdigest()[:16]
        self._entries, self._state, self._lock = (
            home.alias_tables / f"{name}.{kind}" for kind in ("entries", "state", "lock")
        )

    def entries(self) -> Entries:
        return _load(self._entries, Entries)

    def state(self) -> TableState:
        return _load(self._state, TableState)

    def version(self) -> tuple[Signature, bool]:
        """It changes when the entries do, and when the source fails or recovers."""
        return signature(self._entries), self.state().is_current

    def problem(self) -> str:
        state, title = self.state(), self.source.title
        if state.failure:
            kept = "the last good table is kept" if state.read_at else "its aliases are unknown"
            return f"cannot take aliases from {title}, so {kept}: {state.failure}"
        return state.fault and f"{title}, {state.fault}; see `spamguard config check`"

    def is_due(self) -> bool:
        state = self.state()
        age = abs(time.time() - state.tried_at)  # The clock may have been set back.
        return (
            any(signature(path) != before for path, before in state.files.items())
            or (bool(self.source.command) and age >= self.source.every_seconds)
            or (bool(state.failure or not self._entries.exists()) and age >= RETRY_SECONDS)
            or not state.tried_at
        )

    def refresh(self, waits: bool = True) -> None:
        """If it is due. `waits` is for another process that is at it. Raises if nothing can be stored."""
        if not self.is_due():
            return
        self._home.create()
        make_folder(self._home.alias_tables)
        make_file(self._lock)
        with self._lock.open("r+b") as lock, suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX if waits else fcntl.LOCK_EX | fcntl.LOCK_NB)
            if self.is_due():
                replace_whole(self._state, [msgspec.msgpack.encode(self._read(self.state()))])

    def start_refresh(self) -> subprocess.Popen[bytes]:
        """In a process of its own, which may outlive this one."""
        arguments = (str(self._home.folder), msgspec.json.encode(self.source).decode())
        nowhere = subprocess.DEVNULL
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "spamguard.aliases", *arguments],
            stdin=nowhere,
            stdout=nowhere,
            stderr=nowhere,
            start_new_session=True,
        )

    def claim_run(self) -> bool:
        """Claims the next run of the command, so that a burst of mail starts one process and not many."""
        make_file(self._lock)
        if abs(time.time() - self._lock.stat().st_mtime) < min(
            self.source.timeout, self.source.every_seconds
        ):
            return False
        self._lock.touch()
        return True

    def _read(self, last: TableState) -> TableState:
        reading = ReadAttempt(self.source, self._home.folder)
        try:
            entries = reading.entries()
            count = len(entries.virtual) + len(entries.local)
            if last.count and not reading.looks_whole and (last.looked_whole or not count):
                raise UserError(_CUT_SHORT)
        except UserError as error:
            return replace(last, tried_at=time.time(), files=reading.files, failure=str(error))
        if not self._entries.exists() or entries != self.entries():
            replace_whole(self._entries, [msgspec.msgpack.encode(entries)])
        now, fault = time.time(), next(iter(reading.faults), "")
        return TableState(now, reading.files, "", now, count, reading.looks_whole, fault)


def kept_tables(home: Home, settings: Settings) -> list[KeptTable]:
    return [KeptTable(home, source) for source in sources_of(settings.alias_tables)]


def refresh(home: Home, settings: Settings, is_mail_waiting: bool) -> None:
    """Mail waits for a command only if that has never been run. Raises if nothing can be stored."""
    for table in kept_tables(home, settings):
        if not (is_mail_waiting and table.source.command and table.state().tried_at):
            table.refresh()
        elif table.is_due() and table.claim_run():
            table.start_refresh()


def forget_others(home: Home, settings: Settings) -> int:
    """Deletes the copies of sources that the settings no longer name, and returns how many those were."""
    named = {table.name for table in kept_tables(home, settings)}
    others = [path for path in home.alias_tables.glob("[!.]*") if path.name.partition(".")[0] not in named]
    for path in others:
        path.unlink(missing_ok=True)
    return len({path.stem for path in others})


def _load(path: Path, kind: type[Stored]) -> Stored:
    """Empty if there is none, or one that this release cannot read."""
    try:
        return msgspec.msgpack.decode(path.read_bytes(), type=kind)
    except (OSError, msgspec.DecodeError):
        return kind()
