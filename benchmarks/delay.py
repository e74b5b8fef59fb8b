"""How long a client waits at each server of one worker, from a message's first byte to its final answer.

The time includes the client's own work and, for the relay, the next hop's. At a fixed rate, it counts
from when the message fell due, so a stall shows in every message that it holds up.
"""

import statistics
from collections.abc import Iterator

from clients import Mail
from harness import (
    TrainingFolders,
    add_split,
    arguments,
    labelled,
    read,
    scratch,
    show,
    split,
    with_attachment,
)
from peers import OUR_SERVERS, SERVERS, isolate_for, trained
from processes import wait_until_idle
from traffic import CONNECTIONS, Answer, Server

LARGE_MESSAGES = 5
ENOUGH_FOR_A_PERCENTILE = 100


def trials(
    server: Server, mail: list[Mail], rate: float, megabytes: int
) -> Iterator[tuple[str, list[Answer]]]:
    yield "a lone client", server.deliver(mail, connections=1)
    yield f"{rate:g} a second", server.deliver(mail, rate=rate)
    yield f"{CONNECTIONS} busy connections", server.deliver(mail)
    large = [Mail.of(with_attachment(megabytes))] * LARGE_MESSAGES
    yield f"a {megabytes} MB attachment", server.deliver(large, connections=1)


def main() -> None:
    parser = arguments(__doc__)
    add_split(parser, train=1000, most=5000)
    parser.add_argument("--servers", nargs="+", choices=SERVERS, default=OUR_SERVERS)
    parser.add_argument("--rate", type=float, default=500, help="keep it below the server's speed (500)")
    parser.add_argument("--attachment", type=int, default=25, metavar="MB", help="before encoding (25)")
    options = parser.parse_args()
    isolate_for(options.servers)
    earlier, later = split(options.index, options.train, options.most)
    mail = [Mail.of(read(entry)) for entry in later]
    show("server", "traffic", "median ms", "99th percentile", "slowest")
    with scratch() as work:
        folders = TrainingFolders.of(labelled(earlier), work)
        for name in options.servers:
            contender, protocol = trained(name, folders, work)
            with contender.serve(protocol) as server:
                wait_until_idle(*server.pids)
                for traffic, answers in trials(server, mail, options.rate, options.attachment):
                    delays = sorted(answer.seconds * 1000 for answer in answers)
                    tail = delays[len(delays) * 99 // 100] if len(delays) >= ENOUGH_FOR_A_PERCENTILE else ""
                    show(name, traffic, statistics.median(delays), tail, delays[-1])


if __name__ == "__main__":
    main()
