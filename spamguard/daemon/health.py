"""What a running daemon says of itself, for `spamguard status` and for a service manager.

Each daemon keeps running/PID.json in the state folder, and a lock on running/PID.lock. The system
drops the lock however the process ends, so a report without one is from a daemon that was killed.
Its workers keep running/PID.NAME.aside for each DNS list that they have set aside.
"""

import contextlib
import fcntl
import logging
import os
import socket
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from spamguard.checks.dns_lists.settings import DNS_LISTS, DnsList, list_problems
from spamguard.db.connection import Connection
from spamguard.errors import UserError
from spamguard.files import make_folder, replace_whole
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.settings.servers import RelaySettings

log = logging.getLogger("spamguard")

MAX_SEND_SECONDS = 1.0  # Its queue may be full for a moment, as at boot.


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
    servers: dict[str, str] = field(name="doors")  # As a daemon of 0.2.0 spells it, which `move` must see.
    workers: list[int] = []
    stalled: list[int] = []  # Processes that live, and have stopped serving.
    relay: RelaySettings = RelaySettings()  # As in force, with the flags.
    has_model: bool = False
    problems: list[str] = []
    failed_scans: Incidents = field(default_factory=Incidents)
    refused_reports: Incidents = field(default_factory=Incidents)
    lost_workers: Incidents = field(default_factory=Incidents)


class HealthFile:
    def __init__(self, home: Home) -> None:
        for path in _folder(home).glob("*.json"):
            if not _is_running(path):
                _remove(path)
        self._path = _folder(home) / f"{os.getpid()}.json"
        self._written, self._is_failing = b"", False
        self._lock = self._new_lock()

    def update(self, health: Health) -> None:
        content = msgspec.json.encode(health)
        try:
            if not self._is_in_place():
                self._lock.close()
                self._written, self._lock = b"", self._new_lock()
            if content != self._written or not self._path.exists():
                replace_whole(self._path, [content])
                self._written, self._is_failing = content, False
        except OSError as error:
            if not self._is_failing:
                log.error("`spamguard status` is out of date for now: %s", error)
            self._is_failing = True

    def close(self) -> None:
        _remove(self._path)
        self._lock.close()

    def _new_lock(self) -> BinaryIO:
        make_folder(self._path.parent)
        lock = self._path.with_suffix(".lock").open("wb")
        fcntl.lockf(lock, fcntl.LOCK_EX)  # Unlike flock's, this lock does not pass to workers.
        return lock

    def _is_in_place(self) -> bool:
        """The state folder may have been emptied or replaced under us, as before a restore."""
        named = Path(self._lock.name)
        if self._lock.closed or not named.exists():
            return False
        return os.path.samestat(os.fstat(self._lock.fileno()), named.stat())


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
    for server in (settings.quarantine.server, *running, settings.relay.next_hop, settings.milter.next_hop):
        if server:
            return replace(settings.relay, next_hop=server)
    raise UserError(
        'Released mail and our own need a server: set one in [quarantine], as in server = "127.0.0.1:25"'
    )


class ServiceManager:
    """Is told how the daemon is, by the protocol of sd_notify(3), if there is one."""

    def __init__(self) -> None:
        # Taken out of the environment, since no child may speak for the daemon.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address  # "@" is for abstract.
        self._status: str | None = None  # As last told; None while it waits to hear that we are ready.

    def ready(self, status: str) -> None:
        """`status` is for `systemctl status`. Only news is sent."""
        if status != self._status:
            self._status = status
            self._send("READY=1", f"STATUS={status}")

    def reloading(self) -> None:
        self._status = None
        self._send("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def stopping(self) -> None:
        self._send("STOPPING=1", "STATUS=finishing transactions in flight")

    def _send(self, *assignments: str) -> None:
        if not self._address:
            return
        # A line break in a file's name would start another assignment.
        message = "\n".join(" ".join(assignment.splitlines()) for assignment in assignments)
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.settimeout(MAX_SEND_SECONDS)
                sender.connect(self._address)
                sender.send(message.encode(errors="replace"))
        except OSError as error:
            log.warning("cannot reach the service manager at NOTIFY_SOCKET: %s", error)
