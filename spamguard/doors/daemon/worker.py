"""A worker process: runs the doors until it is told to stop, or until its supervisor is gone.

The supervisor sends snapshots down the channel. The worker sends back a line for scans that failed.
"""

import asyncio
import contextlib
import logging
import os
import signal
import socket
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import msgspec

from spamguard.doors.board import DATABASE_READ_AT, board
from spamguard.doors.daemon import heap, snapshot
from spamguard.doors.daemon.kinds import DoorKind
from spamguard.doors.following import SharedModel, with_list_copy
from spamguard.doors.health import ListNotes
from spamguard.doors.keeper import Chore, Keeper
from spamguard.doors.live import LiveEngine
from spamguard.doors.log import follow_log_settings, unscanned
from spamguard.doors.recorder import Recorder, backlog
from spamguard.engine import Engine
from spamguard.home import Home
from spamguard.learning.correspondents import learn_correspondents
from spamguard.learning.link_hosts import learn_from_traffic
from spamguard.store import list_copy
from spamguard.store.connection import Connection

REPORT_SECONDS = 0.5

log = logging.getLogger("spamguard")


class Worker:
    def __init__(self, engine: Engine, home: Home, channel: socket.socket) -> None:
        engine = with_list_copy(home, engine).online()
        self._live, self._home, self._channel = LiveEngine(engine), home, channel
        self._stopping = asyncio.Event()
        self._loaded, self._stored = engine, engine.stored
        self._loader = ThreadPoolExecutor(1)  # One, so that snapshots take effect in order.

    async def run(self, listeners: Mapping[DoorKind, socket.socket]) -> None:
        """Starts with signals blocked, so that none is lost between the fork and its handler."""
        self._loop = loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, self._stopping.set)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        self._channel.setblocking(False)
        loop.add_reader(self._channel, self._receive)
        recorder = Recorder(lambda: self._live.current.settings, [learn_from_traffic, learn_correspondents])
        notes = ListNotes(self._home, lambda: self._live.current.settings)
        copying: list[Chore] = [SharedModel(self._home).follow, partial(list_copy.fetch, self._home)]
        chores = [self._look_for_changes, *copying, recorder.write, recorder.expire, notes.update]
        keeper = Keeper(self._home, chores, _note_database_in_use)
        await asyncio.to_thread(keeper.start)
        doors = [kind.make(self._live, self._home) for kind in listeners]
        for door, listener in zip(doors, listeners.values(), strict=True):
            await door.start(listener)
        while not self._stopping.is_set():
            board.beat()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), REPORT_SECONDS)
            self._report_failed_scans()
            heap.give_back()
        await asyncio.gather(*(door.stop() for door in doors))
        await asyncio.to_thread(keeper.stop)
        backlog.close()

    def _look_for_changes(self, connection: Connection) -> None:
        """On the keeper's thread. Only the event loop replaces the engine."""
        stored = self._stored.refreshed(connection)
        if stored != self._stored:
            self._stored = stored
            self._loop.call_soon_threadsafe(self._adopt)

    def _adopt(self) -> None:
        self._live.current = self._loaded.with_stored(self._stored)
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
            if content == snapshot.SETTINGS:
                settings = snapshot.settings_in(descriptor)
            else:
                model = snapshot.model_in(descriptor, self._home.model)
            self._loaded = Engine(settings, model).online(self._loaded)
        except Exception:
            log.exception("worker %d could not reload, and makes way for one that has", os.getpid())
            self._loop.call_soon_threadsafe(self._stopping.set)
        finally:
            os.close(descriptor)
        self._loop.call_soon_threadsafe(self._adopt)

    def _report_failed_scans(self) -> None:
        for reason_and_count in unscanned.items():
            with contextlib.suppress(OSError):
                self._channel.send(msgspec.json.encode(reason_and_count) + b"\n")
        unscanned.clear()


def _note_database_in_use() -> None:
    board.own[DATABASE_READ_AT] = time.monotonic()
