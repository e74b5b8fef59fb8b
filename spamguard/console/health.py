"""The site's status for a page, which must come quickly even while the next hop or the database hangs."""

import math
import os
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from spamguard.console.language import phrase
from spamguard.daemon.health import daemons
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.status import Probe, probes
from spamguard.status.lines import Topic, doubt

WAIT_SECONDS = 1.0  # For all probes together. One that takes longer goes on, for the next look at the page.
KEEP_SECONDS = 60.0  # So long does a slow probe's last answer stand in for its next.

_THREADS = ThreadPoolExecutor(16)  # More than there are probes, so that none waits for another.
_NO_ANSWER = doubt(phrase("no answer yet, so it may hang; load this page again in a few seconds"))


class _Answer(NamedTuple):
    topics: list[Topic]
    stands_until: float


class Monitor:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: dict[str, Future[_Answer]] = {}  # By title. Each probe runs only once at a time.
        self._earlier: dict[str, _Answer] = {}

    def topics(self, home: Home, settings: Settings) -> list[Topic]:
        found = probes(home, _named_settings(home), settings)
        with self._lock:
            runs = {title: self._start(title, probe) for title, probe in found.items()}
        wait(runs.values(), WAIT_SECONDS)
        return [topic for title, run in runs.items() for topic in self._best_known(title, run)]

    def _start(self, title: str, probe: Probe) -> Future[_Answer]:
        if last := self._running.get(title):
            if not last.done():
                return last
            if not last.exception():
                self._earlier[title] = last.result()
        self._running[title] = run = _THREADS.submit(_ask, probe)
        return run

    def _best_known(self, title: str, run: Future[_Answer]) -> list[Topic]:
        if run.done():
            return run.result().topics
        earlier = self._earlier.get(title)
        if earlier and time.monotonic() < earlier.stands_until:
            return earlier.topics
        return [Topic(title, [_NO_ANSWER])]


def _ask(probe: Probe) -> _Answer:
    """A quick answer stands in for nothing: that the next is slow is news."""
    start, topics, end = time.monotonic(), probe(), time.monotonic()
    return _Answer(topics, end + KEEP_SECONDS if end - start > WAIT_SECONDS else -math.inf)


def _named_settings(home: Home) -> Path | None:
    """The file that our daemon was given, if any."""
    with suppress(OSError):
        for health, _ in daemons(home):
            if health.pid == os.getppid() and Path(health.settings_file) != home.settings:
                return Path(health.settings_file)
    return None
