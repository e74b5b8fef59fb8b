"""What a running daemon says of itself, for `spamguard status`.

Each daemon keeps running/PID.json in the state folder, and a lock on running/PID.lock. The system
drops the lock however the process ends, so a report without one is from a daemon that was killed.
Its workers keep running/PID.NAME.aside for each DNS list that they have set aside.
"""

import contextlib
import fcntl
import logging
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from spamguard.checks.dns_lists.settings import DNS_LISTS, DnsList, list_problems
from spamguard.db.connection import Connection
from spamguard.errors import UserError
from spamguard.files import make_folder, replace_whole
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.settings.relay import RelaySettings

log = logging.getLogger("spamguard")


class Incidents(Struct):
    count: int = 0
    last_at: float = 0.0
    last_reason: str = ""

    def add(self, reason: str, count: int = 1) -> None:
        self.count += count
        self.last_at, self.last_reason = time.time(), reason


class Health(Struct):
    pid: int
    started_at: float
    settings_file: str
    doors: dict[str, str]
    workers: list[int] = []
    stalled: list[int] = []  # Processes that live, and have stopped serving.
    relay: RelaySettings = RelaySettings()  # As in force, with the flags.
    has_model: bool = False
    problems: list[str] = []
    failed_scans: Incidents = field(default_factory=Incidents)
    lost_workers: Incidents = field(default_factory=Incidents)


class HealthFile:
    def __init__(self, home: Home) -> None:
        make_folder(_folder(home))
        for path in _folder(home).glob("*.json"):
            if not _is_running(path):
                _remove(path)
        self._path = _folder(home) / f"{os.getpid()}.json"
        self._written, self._is_failing = b"", False
        self._lock = self._path.with_suffix(".lock").open("wb")
        fcntl.lockf(self._lock, fcntl.LOCK_EX)  # Unlike flock's, this lock does not pass to workers.

    def update(self, health: Health) -> None:
        if (content := msgspec.json.encode(health)) != self._written:
            try:
                replace_whole(self._path, [content])
                self._written, self._is_failing = content, False
            except OSError as error:
                if not self._is_failing:
                    log.error("`spamguard status` is out of date for now: %s", error)
                self._is_failing = True

    def close(self) -> None:
        _remove(self._path)
        self._lock.close()


class ListNotes:
    """A worker's task. Only the worker that makes a note warns, so the log has one line for them all."""

    def __init__(self, home: Home, settings: Callable[[], Settings]) -> None:
        self._folder, self._settings, self._daemon = _folder(home), settings, os.getppid()
        self._noted: dict[tuple[str, DnsList], str] = {}

    def update(self, _: Connection) -> None:
        for name, dns_list in DNS_LISTS.of(self._settings()).items():
            problem = list_problems.get(dns_list)
            if problem is not None and problem != self._noted.get((name, dns_list)):
                self._noted[name, dns_list] = problem
                self._note(name, problem)

    def _note(self, name: str, problem: str) -> None:
        path = self._folder / f"{self._daemon}.{name}.aside"
        if problem:
            with contextlib.suppress(FileExistsError), path.open("x") as note:
                log.warning("the DNS list %s is set aside: %s", name, problem)
                note.write(problem)
        else:
            with contextlib.suppress(FileNotFoundError):
                path.unlink()
                log.info("the DNS list %s is in use again", name)


def lists_set_aside(home: Home, pid: int) -> dict[str, str]:
    """By name, with the reason."""
    found = {}
    for path in _folder(home).glob(f"{pid}.*.aside"):
        with contextlib.suppress(FileNotFoundError):
            found[path.name.split(".")[1]] = path.read_text()
    return found


def daemons(home: Home) -> Iterator[tuple[Health, bool]]:
    """Each daemon's last report, and whether it still runs."""
    for path in sorted(_folder(home).glob("*.json")):
        # It may have stopped just now, or be of another version.
        with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
            yield msgspec.json.decode(path.read_bytes(), type=Health), _is_running(path)


def _folder(home: Home) -> Path:
    return home.folder / "running"


def _is_running(report: Path) -> bool:
    try:
        with report.with_suffix(".lock").open("rb") as lock:
            fcntl.lockf(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except (BlockingIOError, PermissionError):  # POSIX allows either for a lock that is held.
        return True
    return False


def _remove(report: Path) -> None:
    report.unlink(missing_ok=True)
    for path in report.parent.glob(f"{report.stem}.*"):
        path.unlink(missing_ok=True)


def route(home: Home, settings: Settings) -> RelaySettings:
    """The relay's settings, with the server for our mail as the next hop."""
    running = [health.relay.next_hop for health, is_running in daemons(home) if is_running]
    for server in (settings.quarantine.server, *running, settings.relay.next_hop):
        if server:
            return replace(settings.relay, next_hop=server)
    raise UserError(
        'Released mail and digests need a server: set one in [quarantine], as in server = "127.0.0.1:25"'
    )
