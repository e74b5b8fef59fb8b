"""`python -m tests.soak --messages 100000`. Exits with 1 if mail was lost or anything else is amiss."""

import argparse
import os
import sys
import tempfile
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import pytest

from tests.programs import clamd, postgresql, require
from tests.soak import disk
from tests.soak.run import running, soak
from tests.support.servers.site import LISTENING_SERVERS

DISK_BYTES, DISK_BYTES_A_MESSAGE = 2**27, 10_000
MESSAGES_A_ROUND = 16_000  # For each server.
PROBLEMS_SHOWN = 20


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak")
    parser.add_argument("--messages", type=int, default=100_000, help="for each server")
    parser.add_argument("--seed", type=int, default=0, help="chooses the order of the faults")
    parser.add_argument(
        "--rounds", type=int, help=f"of faults; by default one for {MESSAGES_A_ROUND:,} messages"
    )
    parser.add_argument("--postgresql", action="store_true", help="two daemons that share a database")
    parser.add_argument("--logs", type=Path, help="keep the daemons' logs in this new folder")
    parser.add_argument("--unshared", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.postgresql:
        print("The disk is not filled, since PostgreSQL will not run as the root of our own namespace.")
    elif not options.unshared:
        if not (obstacle := disk.obstacle()):
            os.execvp(disk.UNSHARE[0], [*disk.UNSHARE, sys.executable, *sys.orig_argv[1:], "--unshared"])
        print(f"The disk is not filled, since {obstacle}.")
    os.environ["SPAMGUARD_OFFLINE"] = "1"
    with tempfile.TemporaryDirectory(prefix="spamguard-soak-") as name:
        (folder := Path(name, "disk")).mkdir()
        size = DISK_BYTES + DISK_BYTES_A_MESSAGE * options.messages
        (logs := options.logs or Path(name, "logs")).mkdir()
        with (
            disk.mounted(folder, size) if options.unshared else nullcontext(),
            _clamd_if_installed() as scanner,
            postgresql.serve() if options.postgresql else nullcontext() as database,
            running(folder, logs, options.seed, clamd=scanner, postgresql=database) as site,
        ):
            soak(site, options.messages, options.rounds or options.messages // MESSAGES_A_ROUND)
    return report(site)


def _clamd_if_installed():
    try:
        require("clamd")
    except pytest.skip.Exception as reason:
        print(f"No mail is scanned for viruses, since {reason}.")
        return nullcontext()
    return clamd.serve()


def report(site):
    for title, counts in (("Faults:", site.struck), ("Events:", Counter(site.ledger.events))):
        print(title, ", ".join(f"{name} {count}" for name, count in sorted(counts.items())))
    print("Megabytes after each round:", *(f"{usage.megabytes:.0f}" for usage in site.usages))
    print("Descriptors after each round:", *(usage.descriptors for usage in site.usages))
    problems = site.ledger.problems
    for server in LISTENING_SERVERS:
        account = site.ledger.account(server)
        counts = vars(account) | {"lost": len(account.lost)}
        print(f"{server}:", ", ".join(f"{name} {count}" for name, count in counts.items()))
        problems += [f"message {number} was lost for {recipient}" for number, recipient in account.lost]
    for problem in problems[:PROBLEMS_SHOWN]:
        print("PROBLEM:", problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
