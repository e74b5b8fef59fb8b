"""The daemon's daily run of `spamguard maintain`, in a process of its own that gives way to mail."""

import logging
import os
import subprocess
import sys
import tempfile
from datetime import date, datetime, time
from pathlib import Path
from typing import IO

from spamguard.files import locked
from spamguard.home import Home
from spamguard.settings import UpkeepSettings

_LOWEST_PRIORITY = 19

log = logging.getLogger("spamguard")


class Nightly:
    def __init__(self, home: Home, named_settings: Path | None, now: datetime) -> None:
        self._home, self._last_look = home, now
        # -P: no module in the working directory may stand in for one of ours.
        self._command = [sys.executable, "-P", "-m", "spamguard", "maintain"]
        if named_settings:
            self._command += ["--config", str(named_settings)]
        self._run: tuple[subprocess.Popen[bytes], IO[bytes]] | None = None
        self._tried = ""  # The outdated model, so that a rebuild which fails is not repeated.

    def look(self, settings: UpkeepSettings, now: datetime, outdated_model: str = "") -> None:
        """Start a run if the local clock has passed the hour since the last look, so never at start-up.

        A model that an upgrade has outdated, named by its version, is rebuilt without waiting for that.
        """
        has_struck = self._last_look < datetime.combine(now, time(settings.hour)) <= now
        self._last_look = now
        if not outdated_model:
            self._tried = ""  # A restore may bring the same one back.
        if self._run and self._run[0].poll() is not None:
            self._finish()
        try:
            if has_struck and settings.nightly and not self._run and self._claim(now.date()):
                self._start("--nightly")
            elif outdated_model and outdated_model != self._tried and not self._run:
                self._tried = outdated_model
                self._start("--model")
        except OSError as error:
            log.error("upkeep could not start: %s", error)

    def stop(self) -> None:
        """Each step of a run is all or nothing, so the next run makes up for this one."""
        if self._run:
            self._run[0].kill()
            self._finish()

    def _claim(self, day: date) -> bool:
        """True for one of the daemons that share the state folder, once a day."""
        with locked(self._home.folder / "nightly") as stamp:
            if stamp.read() == (today := day.isoformat().encode()):
                return False
            stamp.seek(0)
            stamp.write(today)
            stamp.truncate()
            return True

    def _start(self, option: str) -> None:
        output = tempfile.TemporaryFile(dir=self._home.folder)  # noqa: SIM115 - it lasts as long as the run.
        process = subprocess.Popen(
            [*self._command, option],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=os.environ | {"SPAMGUARD_HOME": str(self._home.folder)},
        )
        self._run = process, output
        os.setpriority(os.PRIO_PROCESS, process.pid, _LOWEST_PRIORITY)
        log.info("upkeep started as process %d", process.pid)

    def _finish(self) -> None:
        assert self._run
        (process, output), self._run = self._run, None
        status = process.wait()
        level = logging.ERROR if status else logging.INFO
        with output:
            output.seek(0)
            for line in output:
                log.log(level, "upkeep: %s", line.decode(errors="replace").rstrip())
        log.log(level, "upkeep %s", "was cut short" if status < 0 else "failed" if status else "finished")
