"""What many users and rules cost, in CPU time: `python benchmarks/rules.py`."""

import gc
import random
import string
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import msgspec
from harness import SAMPLE

from spamguard.envelope import Envelope
from spamguard.home import Home
from spamguard.pipeline import Pipeline
from spamguard.site import load_settings, settings_type

ENVELOPE = Envelope(recipients=("u0@example.com",))
USER = """
[user."u{0}@example.com"]
tag_at = 6
[rule.r{0}]
user = "u{0}@example.com"
any = ["{1}", "{2} offer"]
none = ["receipt"]
points = 2
"""


def word() -> str:
    return "".join(random.choices(string.ascii_lowercase, k=8))


def cpu_seconds(job: Callable[[], object], repeat: int = 3) -> float:
    return min(timeit.repeat(job, gc.enable, time.process_time, repeat, number=1))


def measure(users: int, path: Path, mail: list[bytes]) -> None:
    path.write_text("".join(USER.format(number, word(), word()) for number in range(users)))
    settings = load_settings(Home.find(), path)
    engine, snapshot = Pipeline(settings, None), msgspec.json.encode(settings)
    load = cpu_seconds(lambda: load_settings(Home.find(), path))
    reload = cpu_seconds(lambda: Pipeline(msgspec.json.decode(snapshot, type=settings_type()), None))
    scan = cpu_seconds(lambda: [engine.scan(ENVELOPE, raw) for raw in mail], repeat=30) / len(mail)
    print(f"{users:6} rules: load {load:.2f} s, reload in a worker {reload:.2f} s, scan {scan * 1e6:.0f} µs")


if __name__ == "__main__":
    random.seed(0)
    sample = [path.read_bytes() for path in sorted(SAMPLE.glob("*/*"))]
    with tempfile.NamedTemporaryFile() as file:
        for count in (0, 1, 10_000):
            measure(count, Path(file.name), sample)
