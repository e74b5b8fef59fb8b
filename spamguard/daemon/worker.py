"""A worker process: runs the servers until it is told to stop, or until its supervisor is gone.

The supervisor sends new settings and models down the channel. The worker sends back a line for failed scans.
"""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import socket
import time
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import msgspec

from spamguard import heap, site
from spamguard.checks.lists.store import Lists
from spamguard.checks.registry import CHECKS
from spamguard.daemon import reload
from spamguard.daemon.counters import DATABASE_READ_AT, PULSES, counters
from spamguard.daemon.health import ListNotes
from spamguard.daemon.listeners import ServerKind
from spamguard.daemon.log import follow_log_settings, log_outcome
from spamguard.daemon.notices import StopNotices
from spamguard.db.background import Poller, Task
from spamguard.db.connection import Connection
from spamguard.history import HistoryWriter, expire_some
from spamguard.history.backlog import Backlog
from spamguard.home import Home
from spamguard.outcome import Outcome
from spamguard.pipeline import Pipeline, local_copies
from spamguard.pipeline.local_copies import SharedModel
from spamguard.pipeline.stages import FAILED
from spamguard.servers import Service

REPORT_SECONDS = 0.5

log = logging.getLogger("spamguard")


class Worker:
    def __init__(self, pipeline: Pipeline, home: Home, channel: socket.socket) -> None:
        pipeline = local_copies.for_worker(home, pipeline).online().live(home)
        self._backlog = Backlog([HistoryWriter(), *(check.learn for check in CHECKS)])
        subscribers = (self._backlog.add, counters.count, self._count_failed_scan, log_outcome)
        self._service = Service(home, pipeline, subscribers, self._backlog.add)
        self._home, self._channel = home, channel
        self._failed_scans: Counter[str] = Counter()  # By reason, until they are reported.
        self._has_started = False
        self._stopping = asyncio.Event()
        self._loaded, self._stored = pipeline, pipeline.stored
        self._loader = ThreadPoolExecutor(1)  # One, so that reloads take effect in order.

    async def run(self, listeners: Mapping[ServerKind, socket.socket]) -> None:
        """Starts with signals blocked, so that none is lost between the fork and its handler."""
        self._loop = loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, self._stopping.set)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        self._pulse()
        self._channel.setblocking(False)
        loop.add_reader(self._channel, self._receive)
        notes = ListNotes(self._home, lambda: self._service.pipeline.settings)
        copying: list[Task] = [SharedModel(self._home).follow, self._copy_lists]
        tasks = [self._look_for_changes, *copying, self._write_outcomes, self._expire_history, notes.update]
        tasks.append(StopNotices(self._service).send_due)
        poller = Poller(site.database(self._home), tasks, _note_database_in_use)
        await asyncio.to_thread(poller.start)
        self._has_started = True
        servers = [kind.make(self._service) for kind in listeners]
        for server, listener in zip(servers, listeners.values(), strict=True):
            await server.start(listener)
        trimmer = heap.Trimmer()
        while not self._stopping.is_set():
            counters.beat()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), REPORT_SECONDS)
            self._report_incidents()
            trimmer.give_back_if_due()
        await asyncio.gather(*(server.stop() for server in servers))
        await asyncio.to_thread(poller.stop)
        self._backlog.close()

    def _pulse(self) -> None:
        """Tells the supervisor that we do not hang, even while we wait for a long migration."""
        counters.own[PULSES] += 1
        self._loop.call_later(REPORT_SECONDS, self._pulse)

    def _copy_lists(self, connection: Connection) -> None:
        local_copies.fetch(self._home, connection, self._stored[Lists])

    def _write_outcomes(self, connection: Connection) -> None:
        self._backlog.write(connection, self._service.pipeline.settings)

    def _expire_history(self, connection: Connection) -> None:
        if self._has_started:  # The servers wait for the first round, so that must not wait for a lock.
            expire_some(connection, self._service.pipeline.settings)

    def _count_failed_scan(self, outcome: Outcome) -> None:
        """The lack of a model is reported as such, and ends when one comes."""
        if outcome.verdicts and outcome.verdicts[0].unscanned == FAILED and outcome.is_arrival:
            self._failed_scans[FAILED] += 1

    def _look_for_changes(self, connection: Connection) -> None:
        """On the poller's thread. Only the event loop replaces the pipeline."""
        stored = self._stored.refreshed(connection)
        if stored is not self._stored:
            self._stored = stored
            self._loop.call_soon_threadsafe(self._adopt)

    def _adopt(self) -> None:
        self._service.pipeline = self._loaded.with_stored(self._stored)
        follow_log_settings(self._loaded.settings.log)

    def _receive(self) -> None:
        try:
            content, descriptors, _, _ = socket.recv_fds(self._channel, 1, 1)
        except ConnectionError:
            content = b""
        if not content:
            log.error("the supervisor is gone; worker %d is stopping", os.getpid())
            asyncio.get_running_loop().remove_reader(self._channel)
            self._stopping.set()
            return
        self._loop.run_in_executor(self._loader, self._load, content, descriptors[0])

    def _load(self, content: bytes, descriptor: int) -> None:
        """On the loader's thread, since the settings of ten thousand users would hold up mail."""
        settings, model = self._loaded.settings, self._loaded.model
        try:
            if content == reload.SETTINGS:
                settings = site.with_alias_tables(self._home, reload.settings_in(descriptor))
            else:
                model = reload.model_in(descriptor, self._home.model)
            self._loaded = reload.pipeline_of(settings, model).online(self._loaded).live(self._home)
        except Exception:
            log.exception("worker %d could not reload, and makes way for one that has", os.getpid())
            self._loop.call_soon_threadsafe(self._stopping.set)
        finally:
            os.close(descriptor)
        self._loop.call_soon_threadsafe(self._adopt)
        # A failed query's traceback forms a cycle that holds the old model, and collections are rare.
        self._loop.call_soon_threadsafe(gc.collect)

    def _report_incidents(self) -> None:
        """Each kind by its name in `Health`, with only its last reason."""
        kinds = {"failed_scans": self._failed_scans, "refused_reports": self._service.refused_reports}
        for kind, reasons in kinds.items():
            if reasons:
                with contextlib.suppress(OSError):
                    self._channel.send(msgspec.json.encode((kind, [*reasons][-1], reasons.total())) + b"\n")
                reasons.clear()


def _note_database_in_use() -> None:
    counters.own[DATABASE_READ_AT] = time.monotonic()
