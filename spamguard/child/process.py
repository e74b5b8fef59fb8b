"""Starting the child process, asking it, and replacing it. Nothing that it answers is unpickled."""

import atexit
import logging
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from multiprocessing.connection import Connection
from typing import TypeVar

from msgspec import DecodeError, msgpack

from spamguard.child import DONE, OUT_OF_TIME, REFUSED, ChildError, CostlyFileError, DamagedFileError

COMMAND = (sys.executable, "-P", "-m", "spamguard.child")  # -P: no code from the current folder.
MAX_ANSWER_BYTES = 2**26
MAX_SEND_SECONDS = 5  # A child that has frozen takes no more of a file.
FAILED = "the reader failed"

# The timer's, and those of a crash. Any other end is no fault of the file.
_SIGNALS_OF_A_FILE = (
    signal.SIGPROF,
    signal.SIGSEGV,
    signal.SIGBUS,
    signal.SIGABRT,
    signal.SIGILL,
    signal.SIGFPE,
    signal.SIGTRAP,
)

log = logging.getLogger("spamguard")

Result = TypeVar("Result")


class Child:
    """Its process starts at the first job, and is kept. Calls block, and take turns."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None
        atexit.register(self.stop)

    def run(
        self, job: str, file: bytes, *arguments: object, gives: type[Result], seconds: float, deadline: float
    ) -> tuple[Result, float]:
        """What the function `job` makes of the file, and the processor time that it took.

        It may take `seconds` of that, which no other load changes. The deadline is by `time.monotonic`.
        If the child is killed or does not start, a new one gets the job, once.
        """
        if (wait := deadline - time.monotonic()) <= 0 or not self._lock.acquire(timeout=wait):
            raise ChildError(OUT_OF_TIME)
        try:
            answer = self._ask(msgpack.encode((job, arguments, seconds)), file, deadline)
        finally:
            self._lock.release()
        try:
            status, spent, result = msgpack.decode(answer, type=tuple[int, float, memoryview])
            if status == DONE:
                return msgpack.decode(result, type=gives), spent
        except DecodeError as error:
            raise ChildError(FAILED) from error
        raise DamagedFileError(FAILED, spent) if status == REFUSED else CostlyFileError(FAILED, spent)

    def stop(self) -> int:
        """Returns its exit status."""
        running, self._running = self._running, None
        if not running:
            return 0
        process, channel = running
        process.kill()
        channel.close()
        return process.wait()

    def _ask(self, request: bytes, file: bytes, deadline: float, may_retry: bool = True) -> bytes:
        channel = None
        try:
            channel = self._channel()
            channel.send_bytes(request)
            channel.send_bytes(file)
            if channel.poll(deadline - time.monotonic()):
                return channel.recv_bytes(MAX_ANSWER_BYTES)
        except (OSError, EOFError) as error:
            is_too_long = channel and not channel.readable  # As `recv_bytes` leaves it then.
            if -(status := self.stop()) in _SIGNALS_OF_A_FILE or is_too_long:
                raise CostlyFileError(FAILED) from error
            log.warning("the child process that reads files failed, with status %d: %r", status, error)
            if may_retry and time.monotonic() < deadline:
                return self._ask(request, file, deadline, may_retry=False)
            raise ChildError(FAILED) from error
        self.stop()
        raise ChildError(OUT_OF_TIME)

    def _channel(self) -> Connection:
        # To a forked copy of this process, too, the child seems to have ended, so it starts its own.
        if self._running and self._running[0].poll() is None:
            return self._running[1]
        self.stop()
        ours, theirs = socket.socketpair()
        with ours, theirs:
            ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", MAX_SEND_SECONDS, 0))
            process = subprocess.Popen(
                COMMAND, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            self._running = process, Connection(ours.detach())
        return self._running[1]


CHILD = Child()
