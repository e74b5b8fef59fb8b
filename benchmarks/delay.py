"""How long a client waits at each door of one worker, from a message's first byte to its final answer.

The time includes the client's own work and, for the relay, the next hop's. At a fixed rate, it counts
from when the message fell due, so a stall shows in every message that it holds up.
"""

import statistics
from collections.abc import Iterator

from clients import Mail
from harness import Lesson, add_split, arguments, labelled, read, scratch, show, split, with_attachment
from peers import DOORS, OUR_DOORS, isolate_for, trained
from processes import wait_until_idle
from traffic import CONNECTIONS, Answer, Door

LARGE_MESSAGES = 5
ENOUGH_FOR_A_PERCENTILE = 100


def trials(door: Door, mail: list[Mail], rate: float, megabytes: int) -> Iterator[tuple[str, list[Answer]]]:
    yield "a lone client", door.deliver(mail, connections=1)
    yield f"{rate:g} a second", door.deliver(mail, rate=rate)
    yield f"{CONNECTIONS} busy connections", door.deliver(mail)
    large = [Mail.of(with_attachment(megabytes))] * LARGE_MESSAGES
    yield f"a {megabytes} MB attachment", door.deliver(large, connections=1)


def main() -> None:
    parser = arguments(__doc__)
    add_split(parser, train=1000, most=5000)
    parser.add_argument("--doors", nargs="+", choices=DOORS, default=OUR_DOORS)
    parser.add_argument("--rate", type=float, default=500, help="keep it below the door's speed (500)")
    parser.add_argument("--attachment", type=int, default=25, metavar="MB", help="before encoding (25)")
    options = parser.parse_args()
    isolate_for(options.doors)
    earlier, later = split(options.index, options.train, options.most)
    mail = [Mail.of(read(entry)) for entry in later]
    show("door", "traffic", "median ms", "99th percentile", "slowest")
    with scratch() as work:
        lesson = Lesson.of(labelled(earlier), work)
        for name in options.doors:
            contender, protocol = trained(name, lesson, work)
            with contender.serve(protocol) as door:
                wait_until_idle(*door.pids)
                for traffic, answers in trials(door, mail, options.rate, options.attachment):
                    delays = sorted(answer.seconds * 1000 for answer in answers)
                    tail = delays[len(delays) * 99 // 100] if len(delays) >= ENOUGH_FOR_A_PERCENTILE else ""
                    show(name, traffic, statistics.median(delays), tail, delays[-1])


if __name__ == "__main__":
    main()
