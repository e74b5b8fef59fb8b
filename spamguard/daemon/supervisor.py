"""The daemon's first process: opens the sockets, loads the model, and looks after the workers.

It handles no mail, and runs no event loop or thread, so it can fork safely at any time.
"""

import contextlib
import logging
import os
import resource
import select
import signal
import socket
import time
from collections.abc import Sequence
from datetime import datetime
from functools import partial
from importlib import import_module
from pathlib import Path

import uvloop

from spamguard import heap
from spamguard.daemon.counters import PROBLEMS, counters
from spamguard.daemon.health import Health, HealthFile, ServiceManager
from spamguard.daemon.listeners import Overrides, ServerKind, listening, open_servers
from spamguard.daemon.log import capture_logging
from spamguard.daemon.nightly import Nightly
from spamguard.daemon.pool import Pool, ProcessGroup
from spamguard.daemon.reload import Reloader
from spamguard.daemon.worker import Worker
from spamguard.dns import is_offline
from spamguard.files import remove_abandoned_drafts
from spamguard.home import Home
from spamguard.message.sites import suffix_rules

LOOK_SECONDS = 0.25  # Between looks at the files. A change takes two looks.
MAX_STOP_SECONDS = 60  # Servers have shorter limits of their own; this one is for a worker that hangs.
CONSOLE_NICENESS = 10  # Against a busy worker it gets a tenth of the processor.

# Commands load these on demand. Loaded before the fork, they are shared and no message waits for them.
_NEEDED_SOON = ("ada_url", "filetype", "spamguard.child.process", "spamguard.containers.opening")
_NEEDED_ONLINE = ("spamguard.checks.authentication.verify", "dns.resolver", "dns.rdtypes.ANY.TXT")
_STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT}

log = logging.getLogger("spamguard")


class Supervisor:
    def __init__(
        self,
        home: Home,
        named_settings: Path | None,
        flags: Overrides,
        workers: int,
        kinds: Sequence[ServerKind],
    ) -> None:
        capture_logging()
        heap.keep_small()
        self._signals, self._signal_sender = _signal_channel()
        self._home, self._manager = home, ServiceManager()
        self._reloader = Reloader(home, named_settings, flags, kinds)
        settings = self._reloader.pipeline.settings
        servers = open_servers(kinds, settings)
        for_mail = {kind for kind in servers if kind.is_for_mail}
        home.create()
        remove_abandoned_drafts(home.folder)
        _allow_many_connections()
        for name in _NEEDED_SOON if is_offline() else (*_NEEDED_SOON, *_NEEDED_ONLINE):
            import_module(name)
        suffix_rules()
        heap.give_back()
        with contextlib.ExitStack() as sockets:
            self._listeners = {
                kind: sockets.enter_context(listening(kind.name, getattr(settings, kind.table)))
                for kind in servers
            }
            self._sockets = sockets.pop_all()
        addresses = {kind.name: address for kind, address in servers.items()}
        self._health = Health(os.getpid(), time.time(), str(self._reloader.settings_file.path), addresses)
        counters.open(workers if for_mail else 0, has_console=len(for_mail) < len(servers))
        self._workers = ProcessGroup("worker", counters.workers, partial(self._work, for_mail))
        console = ProcessGroup(
            "console process", counters.console, partial(self._serve_console, servers.keys() - for_mail)
        )
        self._pool = Pool([self._workers, console], self._health)
        self._nightly = Nightly(home, named_settings, datetime.now())

    def run(self) -> None:
        """Serve until SIGTERM or SIGINT."""
        with self._sockets, contextlib.closing(HealthFile(self._home)) as health_file:
            self._announce()
            received: set[int] = set()
            while not received & _STOP_SIGNALS:
                if signal.SIGHUP in received:
                    self._manager.reloading()
                self._reloader.refresh(self._pool.publish, forced=signal.SIGHUP in received)
                self._pool.kill_hung()
                self._pool.fill()
                settings, model = self._reloader.pipeline.settings, self._reloader.pipeline.model
                outdated = model.about.version if model and model.is_outdated else ""
                self._nightly.look(settings.upkeep, datetime.now(), outdated)
                health_file.update(self._current_health())
                counters.own[PROBLEMS] = len(self._reloader.problems)
                # Mail does not wait for the console.
                if counters.responsive(counters.workers or counters.console):
                    self._manager.ready(self._summary())
                received = self._wait()
            self._stop()

    def _announce(self) -> None:
        for name, address in self._health.servers.items():
            log.info("serving %s on %s as process %d", name, address, self._health.pid)
        if not self._reloader.pipeline.model:
            log.warning(
                "NO MODEL in %s: mail is delivered UNSCANNED; run `spamguard train`", self._home.folder
            )
        if self._reloader.pipeline.settings.marks.shadow:
            log.warning("shadow mode: verdicts are recorded, and none is acted on")

    def _current_health(self) -> Health:
        self._health.workers = self._pool.pids(self._workers)
        self._health.stalled = self._pool.stalled()
        self._health.relay = self._reloader.pipeline.settings.relay
        self._health.has_model = self._reloader.pipeline.model is not None
        self._health.problems = list(self._reloader.problems.values())
        return self._health

    def _summary(self) -> str:
        health = self._health
        lacks = [] if health.has_model else ["NO MODEL: run `spamguard train`"]
        return "; ".join([f"serving {', '.join(health.servers)}", *lacks, *health.problems])

    def _wait(self) -> set[int]:
        """Attend to the workers until it is time for the next look. Returns the signals that came."""
        readable, _, _ = select.select([self._signals, *self._pool.children], [], [], LOOK_SECONDS)
        for channel in readable:
            if channel is not self._signals:
                self._pool.read(channel)
        return set(self._signals.recv(signal.NSIG)) if self._signals in readable else set()

    def _serve_console(self, kinds: set[ServerKind], channel: socket.socket) -> None:
        os.nice(CONSOLE_NICENESS)
        self._work(kinds, channel)

    def _work(self, kinds: set[ServerKind], channel: socket.socket) -> None:
        """In the child, which must not keep the other group's sockets open."""
        for kind in self._listeners.keys() - kinds:
            self._listeners.pop(kind).close()
        uvloop.run(Worker(self._reloader.pipeline, self._home, channel).run(self._listeners))

    def _stop(self) -> None:
        log.info("stopping; transactions in flight will finish")
        self._manager.stopping()
        self._sockets.close()
        self._pool.stop(signal.SIGTERM)
        self._nightly.stop()
        deadline = time.monotonic() + MAX_STOP_SECONDS
        while self._pool.children:
            if time.monotonic() > deadline:
                self._pool.stop(signal.SIGKILL)
            self._wait()
        log.info("stopped")


def _signal_channel() -> tuple[socket.socket, socket.socket]:
    """From now on a signal is only a byte to read from the first socket, so it interrupts nothing."""
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    signal.set_wakeup_fd(sender.fileno(), warn_on_full_buffer=False)
    for number in (*_STOP_SIGNALS, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If our parent ignored it, waitpid would fail.
    return receiver, sender


def _allow_many_connections() -> None:
    """The usual limit of 1,024 open files is below what max_connections allows, and is ours to raise."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):  # Some systems say "unlimited", and refuse just that.
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
