"""The worker processes, as their supervisor sees them: started, replaced when they die, and stopped."""

import contextlib
import gc
import logging
import os
import signal
import socket
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO, NoReturn

import msgspec

from spamguard.doors.board import LOST_WORKERS, board
from spamguard.doors.health import Health

SETTLED_SECONDS = 10.0  # A worker that dies younger may well be followed by another that does.
FIRST_PAUSE_SECONDS, MAX_PAUSE_SECONDS = 0.25, 8.0
_READ_BYTES = 2**16
COLLECT_AFTER_OBJECTS = 20_000  # Verdicts wait for the history in their thousands, and form no cycles.

log = logging.getLogger("spamguard")


@dataclass(eq=False)
class Crew:
    """Processes with the same job. Each crew has its own pause, so a failing console delays no mail."""

    title: str
    seats: range  # On the board, one for each process. A replacement takes over the seat.
    work: Callable[[socket.socket], None]  # A whole life, given a channel to the supervisor.
    pause: float = 0.0
    next_start: float = 0.0


@dataclass
class _Child:
    pid: int
    crew: Crew
    seat: int
    started_at: float = field(default_factory=time.monotonic)
    unfinished_line: bytes = b""


class Pool:
    def __init__(self, crews: Sequence[Crew], health: Health) -> None:
        self._crews, self._health = crews, health
        self.children: dict[socket.socket, _Child] = {}

    def fill(self) -> None:
        taken = {child.seat for child in self.children.values()}
        for crew in self._crews:
            for seat in crew.seats:
                if seat not in taken and time.monotonic() >= crew.next_start:
                    try:
                        self._fork(crew, seat)
                    except OSError as error:
                        self._lost(crew, f"a {crew.title} could not be started: {error}", age=0)

    def pids(self, crew: Crew) -> list[int]:
        return [child.pid for child in self.children.values() if child.crew is crew]

    def stalled(self) -> list[int]:
        return [child.pid for child in self.children.values() if board.has_stalled(child.seat)]

    def publish(self, content: bytes, copy: BinaryIO) -> None:
        for channel in self.children:
            with contextlib.suppress(OSError):  # It has died; its replacement will be up to date.
                socket.send_fds(channel, [content], [copy.fileno()])

    def read(self, channel: socket.socket) -> None:
        child = self.children[channel]
        try:
            received = channel.recv(_READ_BYTES)
        except ConnectionError:
            received = b""
        if not received:
            self._reap(channel)
        *lines, child.unfinished_line = (child.unfinished_line + received).split(b"\n")
        for line in lines:
            self._health.failed_scans.add(*msgspec.json.decode(line, type=tuple[str, int]))

    def stop(self, how: signal.Signals) -> None:
        self._crews = ()
        for child in self.children.values():
            os.kill(child.pid, how)

    def _reap(self, channel: socket.socket) -> None:
        child = self.children.pop(channel)
        channel.close()
        code = os.waitstatus_to_exitcode(os.waitpid(child.pid, 0)[1])
        board.vacate(child.seat)
        # Status 0 is no loss: a service manager may send SIGTERM to a worker before it reaches us.
        if code:
            ending = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
            self._lost(
                child.crew, f"{child.crew.title} {child.pid} {ending}", time.monotonic() - child.started_at
            )

    def _lost(self, crew: Crew, reason: str, age: float) -> None:
        if age >= SETTLED_SECONDS:
            crew.pause = 0.0
        log.error("%s%s", reason, f"; starting another in {crew.pause:g} s" if self._crews else "")
        self._health.lost_workers.add(reason)
        board.own[LOST_WORKERS] += 1
        crew.next_start = time.monotonic() + crew.pause
        crew.pause = min(max(2 * crew.pause, FIRST_PAUSE_SECONDS), MAX_PAUSE_SECONDS)

    def _fork(self, crew: Crew, seat: int) -> None:
        ours, theirs = socket.socketpair()
        ours.setblocking(False)
        # A worker's collector would otherwise write to every object, and so unshare its page.
        gc.freeze()
        gc.set_threshold(COLLECT_AFTER_OBJECTS)
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            if not (pid := os.fork()):
                self._become_worker(crew, seat, theirs, ours)
            self.children[ours] = _Child(pid, crew, seat)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            theirs.close()

    def _become_worker(
        self, crew: Crew, seat: int, channel: socket.socket, other_end: socket.socket
    ) -> NoReturn:
        status = 1
        try:
            # Only the supervisor may hold these, so that its death reaches each worker as end of file.
            for inherited in (other_end, *self.children):
                inherited.close()
            signal.set_wakeup_fd(-1)
            # A terminal sends these to the whole process group; the supervisor alone acts on them.
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            board.take(seat)
            crew.work(channel)
            status = 0
        except Exception:
            log.exception("%s %d failed", crew.title, os.getpid())
        finally:
            os._exit(status)  # Never return into the supervisor's code.
