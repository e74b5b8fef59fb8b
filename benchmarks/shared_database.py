"""Measure the PostgreSQL server's processor time for each message through the relay, on Linux.

    python benchmarks/shared_database.py INDEX SERVER_PID

$SPAMGUARD_HOME is a trained state folder on PostgreSQL. SERVER_PID is the first line of postmaster.pid, of
a server on this machine that has no other work. For the daemon's own time there is relay_speed.py.
"""

import sys
import time
from pathlib import Path

from filters import Spamguard
from processes import cpu_seconds
from relay_speed import to_many_users

from spamguard.evaluation.index import read_index
from spamguard.home import Home

IDLE_SECONDS = 10


def main(index: Path, server: int) -> None:
    messages = to_many_users(read_index(index))
    with Spamguard(Home.find().folder).serve("smtp") as door:
        at_start = cpu_seconds(server)
        door.speed(messages)
        after_mail = cpu_seconds(server)
        time.sleep(IDLE_SECONDS)
        idle = cpu_seconds(server) - after_mail
    print(f"{len(messages) / (after_mail - at_start):,.0f} messages for each CPU second of the server")
    print(f"{idle / IDLE_SECONDS:.1%} of a processor for a worker with no mail")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), int(sys.argv[2]))
