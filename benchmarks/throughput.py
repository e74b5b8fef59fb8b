"""Messages for each second of processor time, and memory, at each door of each filter.

Both are of all of a filter's processes, Redis included. A door gets its mail over eight connections.
A "bulk" run judges a folder with one command, whose start-up is counted.
"""

from clients import Mail
from harness import Lesson, add_split, arguments, labelled, lay_out, read, scratch, show, split
from peers import DOORS, OUR_DOORS, isolate_for, trained
from processes import megabytes, watching

BULK = ["spamguard-bulk", "bogofilter-bulk"]
DEFAULT = [*OUR_DOORS, "rspamd-lean-milter", *BULK]


def main() -> None:
    parser = arguments(__doc__)
    add_split(parser, train=1000, most=20_000)
    parser.add_argument("--doors", nargs="+", choices=DOORS + BULK, default=DEFAULT)
    parser.add_argument("--workers", nargs="+", type=int, default=[1], help="a run with each number (1)")
    options = parser.parse_args()
    isolate_for(options.doors)
    earlier, later = split(options.index, options.train, options.most)
    mail = [Mail.of(read(entry)) for entry in later]
    show("door", "workers", "messages", "per CPU second", "per second", "MB")
    with scratch() as work:
        lesson, unseen = Lesson.of(labelled(earlier), work), lay_out(work / "unseen", map(read, later))
        for name in options.doors:
            contender, protocol = trained(name, lesson, work)
            if name in BULK:
                with watching() as cost:
                    judged = len(contender.score(unseen))
                show(name, "", judged, judged / cost.cpu_seconds, judged / cost.seconds, cost.peak_megabytes)
                continue
            for workers in options.workers:
                with contender.serve(protocol, workers) as door:
                    show(name, workers, len(mail), *door.speed(mail), megabytes(*door.pids))


if __name__ == "__main__":
    main()
