"""What the benchmarks ask of any filter, and how spamguard does it."""

import json
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple

from harness import LOOPBACK, TrainingFolders, scratch
from processes import free_port, run, running
from traffic import Server


class Verdict(NamedTuple):
    score: float
    is_flagged: bool  # At the filter's default threshold.


class Filter:
    def __init__(self, home: Path) -> None:
        self.home = home
        home.mkdir(exist_ok=True)

    def train(self, folders: TrainingFolders) -> None:
        raise NotImplementedError

    def score(self, folder: Path) -> list[Verdict]:
        """In the order of the files' names."""
        raise NotImplementedError

    def serve(self, protocol: str, workers: int = 1) -> AbstractContextManager[Server]:
        raise NotImplementedError


class Spamguard(Filter):
    def command(self, *words: object) -> list[object]:
        return ["env", f"SPAMGUARD_HOME={self.home}", sys.executable, "-m", "spamguard", *words]

    def train(self, folders: TrainingFolders) -> None:
        run(*self.command("train", "--ham", folders.ham, "--spam", folders.spam))

    def score(self, folder: Path) -> list[Verdict]:
        rows = map(json.loads, run(*self.command("score", "--json", folder)).splitlines())
        in_order = sorted(rows, key=lambda row: row["source"])
        return [Verdict(row["score"], row["action"] != "accept") for row in in_order]

    @contextmanager
    def serve(self, protocol: str, workers: int = 1, *options: object) -> Iterator[Server]:
        """What it logs above the level of information is shown at the end."""
        port, sink_port = free_port(), free_port()
        options += ("--workers", workers, f"--{protocol}", f"{LOOPBACK}:{port}")
        if protocol == "smtp":
            options += ("--next-hop", f"{LOOPBACK}:{sink_port}")
        with scratch() as work:
            with running(port, work / "log", *self.command("serve", *options)) as pid:
                yield Server(protocol, port, (pid,), sink_port)
            with (work / "log").open(errors="replace") as log:
                sys.stderr.writelines(line for line in log if line.split()[1:2] != ["info"])
