"""Running programs, and accounting for their processor time and memory, on Linux."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from harness import LOOPBACK

PATIENCE_SECONDS = 120  # For a server to start, to settle or to stop.
SAMPLING_SECONDS = 0.1
_ISOLATED = "SPAMGUARD_BENCHMARK_ISOLATED"


def isolate() -> None:
    """Start this script again, in a network namespace that has nothing but loopback."""
    if _ISOLATED in os.environ:
        run("ip", "link", "set", "lo", "up")
    elif os.geteuid():
        sys.exit("Other filters run in a network namespace of their own, which needs root: use sudo")
    else:
        os.execvpe("unshare", ["unshare", "--net", *sys.orig_argv], os.environ | {_ISOLATED: "1"})


def run(*command: object, stdin: bytes = b"", ok: tuple[int, ...] = (0,)) -> str:
    done = subprocess.run(list(map(str, command)), input=stdin, capture_output=True)
    if done.returncode not in ok:
        sys.exit(f"{done.args} exited with {done.returncode}: {done.stderr[-600:].decode(errors='replace')}")
    return done.stdout.decode(errors="replace")


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def running(port: int, log: Path, *command: object) -> Iterator[int]:
    """Gives its process id once it listens."""
    with log.open("ab") as out:
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=out, start_new_session=True)
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not _is_listening(port):
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"{process.args!r} did not start: {log.read_text(errors='replace')[-600:]}")
            time.sleep(SAMPLING_SECONDS)
        yield process.pid
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(PATIENCE_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def cpu_seconds(*pids: int) -> float:
    """Of these processes and all below them, running or ended."""
    stats = (_about(pid, "stat").rpartition(")")[2].split() for pid in _families(*pids))
    return sum(int(ticks) for fields in stats for ticks in fields[11:15]) / os.sysconf("SC_CLK_TCK")


def megabytes(*pids: int) -> float:
    """Their proportional set size, in which a shared page counts once."""
    return sum(_megabytes_in(pid, "smaps_rollup", "Pss") for pid in _families(*pids))


def peak_megabytes(*pids: int) -> float:
    """The most that any one of them has ever had in memory."""
    return max(_megabytes_in(pid, "status", "VmHWM") for pid in _families(*pids))


def wait_until_idle(*pids: int, seconds: float = 0.5) -> None:
    """Such as for Rspamd to compile its patterns, or for a worker to write its last batch of history."""
    for _ in range(int(PATIENCE_SECONDS / seconds)):
        before = cpu_seconds(*pids)
        time.sleep(seconds)
        if cpu_seconds(*pids) - before < seconds / 20:
            return
    sys.exit("The server stays busy without mail")


@dataclass
class Cost:
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    peak_megabytes: float = 0.0


@contextmanager
def watching() -> Iterator[Cost]:
    """The cost of the programs that start and end within the block. Their memory is sampled."""
    cost, is_over = Cost(), threading.Event()

    def sample() -> None:
        while not is_over.wait(SAMPLING_SECONDS):
            started = _children(os.getpid())
            # The kernel's high-water mark shows a peak of one process that fell between two samples.
            marks = [_megabytes_in(pid, "status", "VmHWM") for pid in _families(*started)]
            together = megabytes(*started) if len(marks) > 1 else 0.0  # Reading it slows a large process.
            cost.peak_megabytes = max(cost.peak_megabytes, together, *marks)

    threading.Thread(target=sample, daemon=True).start()
    began, used = time.perf_counter(), sum(os.times()[2:4])
    try:
        yield cost
    finally:
        is_over.set()
    cost.seconds, cost.cpu_seconds = time.perf_counter() - began, sum(os.times()[2:4]) - used


def _families(*pids: int) -> list[int]:
    return [member for pid in pids for member in (pid, *_families(*_children(pid)))]


def _children(pid: int) -> list[int]:
    with suppress(FileNotFoundError, ProcessLookupError):
        tasks = [task.name for task in Path(f"/proc/{pid}/task").iterdir()]
        return [int(child) for task in tasks for child in _about(pid, f"task/{task}/children").split()]
    return []


def _megabytes_in(pid: int, file: str, field: str) -> float:
    kilobytes = _about(pid, file).partition(f"\n{field}:")[2].split(maxsplit=1)
    return int(kilobytes[0]) / 1024 if kilobytes else 0.0


def _about(pid: int, file: str) -> str:
    """Empty if the process has ended meanwhile."""
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/{file}").read_text()
    return ""
