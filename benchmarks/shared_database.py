"""Measure the PostgreSQL server's processor time for each message through the relay, on Linux.

    python benchmarks/shared_database.py INDEX SERVER_PID

$SPAMGUARD_HOME is a trained state folder on PostgreSQL. SERVER_PID is the first line of postmaster.pid, of
a server on this machine that has no other work. For the daemon's own time there is relay_speed.py.
"""

import sys
import time
from pathlib import Path

from harness import paths_in, relay, with_crlf
from relay_speed import cpu_seconds, messages_per_cpu_second

IDLE_SECONDS = 10


def main(index: Path, server: int) -> None:
    messages = [with_crlf(path.read_bytes()) for path in paths_in(index)]
    with relay() as daemon:
        at_start = cpu_seconds(server)
        messages_per_cpu_second(daemon, messages)
        after_mail = cpu_seconds(server)
        time.sleep(IDLE_SECONDS)
        idle = cpu_seconds(server) - after_mail
    print(f"{len(messages) / (after_mail - at_start):,.0f} messages for each CPU second of the server")
    print(f"{idle / IDLE_SECONDS:.1%} of a processor for a worker with no mail")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), int(sys.argv[2]))
