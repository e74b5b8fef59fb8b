"""Compare the relay's processor time and memory on several state folders.

Each HOME is trained, with whatever settings and lists are to be measured. They take turns, several times
over, so that a busy machine slows them alike. Memory is then read from each running alone.
"""

from contextlib import ExitStack
from pathlib import Path
from statistics import median

from clients import Mail
from filters import Spamguard
from harness import arguments, evenly, read, show
from processes import megabytes

from spamguard.evaluation.index import IndexLine, read_index

USERS = 10_000


def to_many_users(entries: list[IndexLine]) -> list[Mail]:
    return [
        Mail.of(read(entry))._replace(recipient=f"user{number * 7 % USERS}@example.com")
        for number, entry in enumerate(entries)
    ]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("homes", nargs="+", type=Path, metavar="HOME")
    parser.add_argument("--most", type=int, default=4000, help="messages in a round (%(default)s)")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    mail = to_many_users(evenly(read_index(options.index), options.most))
    with ExitStack() as stack:
        servers = [stack.enter_context(Spamguard(home).serve("smtp")) for home in options.homes]
        rounds = [[server.speed(mail).per_cpu_second for server in servers] for _ in range(options.rounds)]
    show("per CPU second", "MB", "home")
    for home, speeds in zip(options.homes, zip(*rounds, strict=True), strict=True):
        with Spamguard(home).serve("smtp") as server:
            server.deliver(mail)
            show(median(speeds), megabytes(*server.pids), home)


if __name__ == "__main__":
    main()
