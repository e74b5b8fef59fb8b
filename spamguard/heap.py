"""Keeping the daemon's heaps small. Only glibc can be told how, so elsewhere nothing is done."""

import ctypes
import platform
import time

TRIM_SECONDS = 10  # Between returns of free memory to the system, while the process is busy.
_IDLE_SHARE = 0.1  # Of its time, at most, that an idle process works.

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # From malloc.h.
_LARGEST_IN_HEAP = 2**22  # Less than a model, and more than nearly any message needs at once.
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_small() -> None:
    if _glibc:
        # Our threads take turns anyway, and a heap each would cost 4 MB a worker.
        _glibc.mallopt(_M_ARENA_MAX, 1)
        # Left to adjust these itself, glibc moves models into the heap, and keeps the room of replaced ones.
        _glibc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_IN_HEAP)
        _glibc.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_IN_HEAP)


def give_back() -> None:
    """The room that the largest job took. Unasked, glibc returns only what lies at the heap's end."""
    if _glibc:
        _glibc.malloc_trim(0)


class Trimmer:
    """A busy process would need those pages again at once, and each costs a fault."""

    def __init__(self) -> None:
        self._looked_at = self._trimmed_at = time.monotonic()
        self._used = time.thread_time()

    def give_back_if_due(self) -> None:
        now, used = time.monotonic(), time.thread_time()
        is_idle = used - self._used < _IDLE_SHARE * (now - self._looked_at)
        self._looked_at, self._used = now, used
        if is_idle or now > self._trimmed_at + TRIM_SECONDS:
            self._trimmed_at = now
            give_back()
