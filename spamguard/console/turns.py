"""One account's changes are made one at a time, with rests, so that its script cannot keep the write lock."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

MAX_REST_SECONDS = 0.1  # A writer that waits for SQLite tries again at least this often.

_turns: dict[str, threading.Lock] = defaultdict(threading.Lock)  # Only of those who have logged in.


@contextmanager
def turn_of(login: str) -> Iterator[None]:
    with _turns[login]:
        start = time.monotonic()
        try:
            yield
        finally:
            time.sleep(min(2 * (time.monotonic() - start), MAX_REST_SECONDS))
