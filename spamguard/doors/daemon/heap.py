"""Keeping the C library's heap small. Only glibc can be told, so elsewhere this does nothing."""

import ctypes
import platform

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
    """The room that the largest messages took. Unasked, glibc returns only what lies at the heap's end."""
    if _glibc:
        _glibc.malloc_trim(0)
