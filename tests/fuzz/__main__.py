"""Run one target under atheris. An input that fails is saved in the temporary folder, and its path shown."""

import argparse
import os
import random
import sys
import tempfile
from pathlib import Path

import atheris

MAX_INPUT_BYTES = 8192
MAX_SECONDS = 5  # For one input.
MAX_MEGABYTES = 8192  # Under atheris, `engine` grows by some 12 KB an input. Without it, it does not grow.

os.environ["SPAMGUARD_OFFLINE"] = "1"
with atheris.instrument_imports(include=["spamguard"]):
    from tests.fuzz import TARGETS, authentication, containers, files, importing, messages, servers, typed  # noqa: F401

    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("seconds", type=int)
    options = parser.parse_args()
    target = TARGETS[options.target]
    for seed in target.seeds:  # Here, since some modules are imported only at their first use.
        target.check(seed)


def mutated(data, max_size, seed):
    chance = random.Random(seed)
    return target.spliced(data, chance)[:max_size] if seed % 2 else atheris.Mutate(data, max_size)


work = Path(tempfile.mkdtemp(prefix=f"fuzz-{options.target}-"))
(inputs := work / "inputs").mkdir()
for number, seed in enumerate(target.seeds):
    (inputs / str(number)).write_bytes(seed)
flags = {
    "max_total_time": options.seconds,
    "max_len": MAX_INPUT_BYTES,
    "timeout": MAX_SECONDS,
    "rss_limit_mb": MAX_MEGABYTES,
    "artifact_prefix": f"{work}/",
}
arguments = [sys.argv[0], str(inputs), *(f"-{name}={value}" for name, value in flags.items())]
atheris.Setup(arguments, target.check, custom_mutator=mutated)
atheris.Fuzz()
