"""The daemon under a service manager, which starts it again however it ended."""

import os
import re
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tests.programs import LOOPBACK, PATIENCE, free_port, spamguard, wait_until
from tests.soak import mail
from tests.support.servers.site import LISTENING_SERVERS

WORKERS = 2
HOP_TIMEOUT_SECONDS = 1


class Usage(NamedTuple):
    """Of the process that uses the most."""

    megabytes: float
    descriptors: int


class Service:
    def __init__(self, home, log_file, next_hop, command, more_settings):
        home.create()
        self.home, self.log_file, self._more_settings = home, log_file, more_settings
        self.ports = {server: free_port() for server in LISTENING_SERVERS}
        servers = [f"--{server}={LOOPBACK}:{port}" for server, port in self.ports.items()]
        self._command = [
            *command,
            "serve",
            *servers,
            f"--next-hop={LOOPBACK}:{next_hop}",
            f"--workers={WORKERS}",
        ]
        self._process, self._next_hop = None, next_hop
        self.configure(revision=0)

    def configure(self, revision):
        timeouts = f"next_hop_timeout = {HOP_TIMEOUT_SECONDS}\nnext_hop_data_timeout = {HOP_TIMEOUT_SECONDS}"
        relay = f'[relay]\nhostname = "relay{revision}.example"\n{timeouts}\n'
        milter = f'[milter]\nnext_hop = "{LOOPBACK}:{self._next_hop}"\n'
        draft = self.home.settings.with_suffix(".new")
        draft.write_text(f"{relay}{milter}[upkeep]\nnightly = false\n{mail.SETTINGS}{self._more_settings}")
        draft.replace(self.home.settings)

    def start(self):
        wait_until(self._try_to_start)
        wait_until(lambda: len(self.workers()) == WORKERS)

    def _try_to_start(self):
        """False while the last daemon's workers still have the ports."""
        news = self.follow_log()
        # On most machines, temporary files are on the same disk as the state folder.
        environment = spamguard.environment(self.home) | {"TMPDIR": str(self.home.folder.parent)}
        with self.log_file.open("ab") as log:
            self._process = subprocess.Popen(
                self._command, stdout=log, stderr=log, env=environment, start_new_session=True
            )
        wait_until(lambda: self._process.poll() is not None or "serving spamd" in news())
        assert self._process.poll() is None or "Address already in use" in news(), news()[-500:]
        return self._process.poll() is None

    def follow_log(self):
        """A function that returns what has been logged since now."""
        self.log_file.touch()
        start = self.log_file.stat().st_size

        def news():
            with self.log_file.open("rb") as log:
                log.seek(start)
                return log.read().decode(errors="replace")

        return news

    def workers(self):
        return _children_of(self._process.pid)

    def child_processes(self):
        """The workers' own, which read documents."""
        return [child for worker in self.workers() for child in _children_of(worker)]

    def signal(self, number):
        """To the supervisor alone."""
        self._process.send_signal(number)

    def stop(self, how):
        self.signal(how)
        self._process.wait(PATIENCE)

    def kill(self):
        """Every process at once."""
        if self._process and self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait(PATIENCE)

    def usage(self):
        usages = []
        for pid in (self._process.pid, *self.workers()):
            with suppress(FileNotFoundError):
                status = Path(f"/proc/{pid}/status").read_text()
                kibibytes = int(re.search(r"RssAnon:\s*(\d+)", status)[1])
                usages.append(Usage(kibibytes * 1024 / 1e6, len(list(Path(f"/proc/{pid}/fd").iterdir()))))
        return Usage(*map(max, zip(*usages, strict=True)))


def _children_of(pid):
    children = []
    for thread in Path(f"/proc/{pid}/task").iterdir():
        with suppress(FileNotFoundError, ProcessLookupError):  # The thread has ended.
            children += map(int, (thread / "children").read_text().split())
    return children
