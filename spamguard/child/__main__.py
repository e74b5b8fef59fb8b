"""The child process. It does the jobs that arrive on standard input, a socket, until that closes."""

import contextlib
import resource
import signal
import sys
import time
from multiprocessing.connection import Connection
from pkgutil import resolve_name

from msgspec import msgpack

from spamguard.child import DONE, OUT_OF_MEMORY, REFUSED

MAX_MEMORY_BYTES = 2**29  # The largest image allowed takes about half of this.


def main() -> None:
    with contextlib.suppress(ValueError):  # A lower limit is in force already.
        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    channel = Connection(sys.stdin.fileno())
    while True:
        channel.send_bytes(_answer(channel.recv_bytes(), channel.recv_bytes()))


def _answer(request: bytes, file: bytes) -> bytes:
    name, arguments, seconds = msgpack.decode(request)
    job, began = resolve_name(name), time.process_time()
    signal.setitimer(signal.ITIMER_PROF, seconds)  # Its signal ends the process, also inside a library.
    try:
        status, result = DONE, msgpack.encode(job(file, *arguments))
    except MemoryError:
        status, result = OUT_OF_MEMORY, b""
    except Exception:  # The libraries have no one type for a damaged file.
        status, result = REFUSED, b""
    signal.setitimer(signal.ITIMER_PROF, 0)
    return msgpack.encode((status, time.process_time() - began, result))


if __name__ == "__main__":
    main()
