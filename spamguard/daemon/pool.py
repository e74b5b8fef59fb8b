"""The worker processes, as the supervisor sees them: started, replaced if they die or hang, and stopped."""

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

from spamguard.daemon.counters import LOST_WORKERS, PULSES, counters
from spamguard.daemon.health import Health

SETTLED_SECONDS = 10.0  # A worker that dies younger may well be followed by another that does.
FIRST_PAUSE_SECONDS, MAX_PAUSE_SECONDS = 0.25, 8.0
HUNG_SECONDS = 40.0  # Far longer than any message takes, and far less than a mail server waits.
_MAX_WATCH_SECONDS = 2.0  # Of a longer gap between two looks, we too were probably suspended.
_READ_BYTES = 2**16
COLLECT_AFTER_OBJECTS = 20_000  # Verdicts wait for the history in their thousands, and form no cycles.

log = logging.getLogger("spamguard")


@dataclass(eq=False)
class ProcessGroup:
    """Processes with the same job. Each group has its own pause, so a failing console delays no mail."""

    title: str
    slots: range  # Of the counters, one for each process. A replacement takes over the slot.
    work: Callable[[socket.socket], None]  # A whole life, given a channel to the supervisor.
    pause: float = 0.0
    next_start: float = 0.0


@dataclass
class _Child:
    pid: int
    group: ProcessGroup
    slot: int
    started_at: float = field(default_factory=time.monotonic)
    unfinished_line: bytes = b""
    pulses: float = 0.0
    silent_seconds: float = 0.0

    @property
    def hangs(self) -> bool:
        return self.silent_seconds >= HUNG_SECONDS


class Pool:
    def __init__(self, groups: Sequence[ProcessGroup], health: Health) -> None:
        self._groups, self._health = groups, health
        self.children: dict[socket.socket, _Child] = {}
        self._watched_at = time.monotonic()

    def fill(self) -> None:
        taken = {child.slot for child in self.children.values()}
        for group in self._groups:
            for slot in group.slots:
                if slot not in taken and time.monotonic() >= group.next_start:
                    try:
                        self._fork(group, slot)
                    except OSError as error:
                        self._lost(group, f"a {group.title} could not be started: {error}", age=0)

    def kill_hung(self) -> None:
        """They are then replaced like any that die."""
        last, self._watched_at = self._watched_at, time.monotonic()
        for child in self.children.values():
            pulses = counters.total(PULSES, range(child.slot, child.slot + 1))
            if pulses != child.pulses:
                child.pulses, child.silent_seconds = pulses, 0.0
            else:
                child.silent_seconds += min(self._watched_at - last, _MAX_WATCH_SECONDS)
            if child.hangs:
                os.kill(child.pid, signal.SIGKILL)

    def pids(self, group: ProcessGroup) -> list[int]:
        return [child.pid for child in self.children.values() if child.group is group]

    def stalled(self) -> list[int]:
        return [child.pid for child in self.children.values() if counters.has_stalled(child.slot)]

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
            kind, reason, count = msgspec.json.decode(line, type=tuple[str, str, int])
            getattr(self._health, kind).add(reason, count)

    def stop(self, how: signal.Signals) -> None:
        self._groups = ()
        for child in self.children.values():
            os.kill(child.pid, how)

    def _reap(self, channel: socket.socket) -> None:
        child = self.children.pop(channel)
        channel.close()
        code = os.waitstatus_to_exitcode(os.waitpid(child.pid, 0)[1])
        counters.vacate(child.slot)
        # Status 0 is no loss: a service manager may send SIGTERM to a worker before it reaches us.
        if code:
            ending = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
            if child.hangs:
                ending = f"hung for {HUNG_SECONDS:g} s, and was killed"
            self._lost(
                child.group, f"{child.group.title} {child.pid} {ending}", time.monotonic() - child.started_at
            )

    def _lost(self, group: ProcessGroup, reason: str, age: float) -> None:
        if age >= SETTLED_SECONDS:
            group.pause = 0.0
        log.error("%s%s", reason, f"; starting another in {group.pause:g} s" if self._groups else "")
        self._health.lost_workers.add(reason)
        counters.own[LOST_WORKERS] += 1
        group.next_start = time.monotonic() + group.pause
        group.pause = min(max(2 * group.pause, FIRST_PAUSE_SECONDS), MAX_PAUSE_SECONDS)

    def _fork(self, group: ProcessGroup, slot: int) -> None:
        ours, theirs = socket.socketpair()
        ours.setblocking(False)
        # A worker's collector would otherwise write to every object, and so unshare its page.
        gc.freeze()
        gc.set_threshold(COLLECT_AFTER_OBJECTS)
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        try:
            if not (pid := os.fork()):
                self._become_worker(group, slot, theirs, ours)
            self.children[ours] = _Child(pid, group, slot)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            theirs.close()

    def _become_worker(
        self, group: ProcessGroup, slot: int, channel: socket.socket, other_end: socket.socket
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
            counters.take(slot)
            group.work(channel)
            status = 0
        except MemoryError:
            log.error("%s %d ran out of memory", group.title, os.getpid())
        except Exception:
            log.exception("%s %d failed", group.title, os.getpid())
        finally:
            os._exit(status)  # Never return into the supervisor's code.
