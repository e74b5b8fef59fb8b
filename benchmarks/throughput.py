"""Messages for each second of processor time, and memory, at each server of each filter.

Both are of all of a filter's processes, Redis included. A server gets its mail over eight connections.
A "bulk" run judges a folder with one command, whose start-up is counted.
"""

from clients import Mail
from harness import TrainingFolders, add_split, arguments, labelled, lay_out, read, scratch, show, split
from peers import OUR_SERVERS, SERVERS, isolate_for, trained
from processes import megabytes, watching

BULK = ["spamguard-bulk", "bogofilter-bulk"]
DEFAULT = [*OUR_SERVERS, "rspamd-lean-milter", *BULK]


def main() -> None:
    parser = arguments(__doc__)
    add_split(parser, train=1000, most=20_000)
    parser.add_argument("--servers", nargs="+", choices=SERVERS + BULK, default=DEFAULT)
    parser.add_argument("--workers", nargs="+", type=int, default=[1], help="a run with each number (1)")
    options = parser.parse_args()
    isolate_for(options.servers)
    earlier, later = split(options.index, options.train, options.most)
    mail = [Mail.of(read(entry)) for entry in later]
    show("server", "workers", "messages", "per CPU second", "per second", "MB")
    with scratch() as work:
        folders, unseen = (
            TrainingFolders.of(labelled(earlier), work),
            lay_out(work / "unseen", map(read, later)),
        )
        for name in options.servers:
            contender, protocol = trained(name, folders, work)
            if name in BULK:
                with watching() as cost:
                    judged = len(contender.score(unseen))
                show(name, "", judged, judged / cost.cpu_seconds, judged / cost.seconds, cost.peak_megabytes)
                continue
            for workers in options.workers:
                with contender.serve(protocol, workers) as server:
                    show(name, workers, len(mail), *server.speed(mail), megabytes(*server.pids))


if __name__ == "__main__":
    main()
