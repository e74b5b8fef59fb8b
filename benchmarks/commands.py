"""The time and peak memory of each command, from its start to its exit.

Start-up is `COMMAND --help`, which loads the command and does nothing. The quick jobs follow, as medians.
The jobs on many messages run once.
"""

import re
import shutil
import statistics
import sys
from collections.abc import Iterable
from pathlib import Path

from crowd import ENTRIES, block_entries
from filters import Spamguard
from harness import (
    SAMPLE,
    TrainingFolders,
    add_split,
    arguments,
    evenly,
    labelled,
    lay_out,
    read,
    scratch,
    show,
    split,
    with_attachment,
    without_separator,
)
from processes import run, wait_until_idle

from spamguard.cli import COMMANDS
from spamguard.evaluation.index import IndexLine
from spamguard.settings import Settings

USER = "bob@example.com"
ENGLISH, CHINESE = SAMPLE / "ham/02-en.eml", SAMPLE / "ham/01-zh.eml"
QUICK_JOBS = ("status", "history", "config check", "model list", "quarantine list", "block list")

# Linux starts a process's peak memory at its parent's, so a command is started from a small one.
_STOPWATCH = """
import os, sys, time
began, quiet = time.perf_counter(), [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, used = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(time.perf_counter() - began, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def measure(title: str, command: list[object], inputs: Iterable[bytes] = (b"",)) -> None:
    """The median of a run with each standard input."""
    runs = [run(sys.executable, "-S", "-c", _STOPWATCH, *command, stdin=each).split() for each in inputs]
    show(title, *(statistics.median(map(float, column)) for column in zip(*runs, strict=True)))


def quick_jobs(site: Spamguard, repeats: int, megabytes: int) -> None:
    english = [ENGLISH.read_bytes()] * repeats
    for job in ("score -", "explain -", "filter"):
        measure(f"{job}: English", site.command(*job.split()), english)
    measure("filter: Chinese", site.command("filter"), [CHINESE.read_bytes()] * repeats)
    measure(
        f"filter: {megabytes} MB attached", site.command("filter"), [with_attachment(megabytes)] * repeats
    )
    with site.serve("spamd") as server:  # `status` fails without a daemon.
        wait_until_idle(*server.pids)
        for job in QUICK_JOBS:
            measure(job, site.command(*job.split()), [b""] * repeats)


def reports(site: Spamguard, spam: list[IndexLine], repeats: int, work: Path) -> None:
    """One user reports as much as is kept, and then single messages that are new."""
    many = evenly(spam, Settings().reports.max_per_user)
    learn = site.command("learn", "--spam", "--user", USER)
    measure(f"learn: {len(many)} messages", [*learn, lay_out(work / "reported", map(read, many))])

    def new_copies(path: Path, name: str) -> list[bytes]:
        return [
            f"Message-ID: <{name}{n}@client.example>\n".encode() + path.read_bytes() for n in range(repeats)
        ]

    measure("learn: one more, English", [*learn, "-"], new_copies(ENGLISH, "learn"))
    measure("learn: one more, Chinese", [*learn, "-"], new_copies(CHINESE, "learn"))
    if shutil.which("spamc"):
        with site.serve("spamd", 1, "--reports", work / "reports") as server:
            wait_until_idle(*server.pids)
            spamc = ["spamc", "-x", "-U", work / "reports", "-u", USER, "-L", "spam"]
            measure("spamc -L: one more", spamc, new_copies(ENGLISH, "spamc"))


def write_mbox(path: Path, entries: list[IndexLine]) -> Path:
    with path.open("wb") as mbox:
        for entry in entries:
            quoted = re.sub(rb"(?m)^(>*From )", rb">\1", without_separator(read(entry)))
            mbox.write(b"From ann@client.example Mon Jan  2 12:00:00 2006\n%b\n\n" % quoted.rstrip(b"\n"))
    return path


def main() -> None:
    parser = arguments(__doc__)
    add_split(parser, train=0.25, most=25_000)
    parser.add_argument("--repeats", type=int, default=7, help="of each quick job (%(default)s)")
    parser.add_argument("--attachment", type=int, default=25, metavar="MB", help="before encoding (25)")
    parser.add_argument("--entries", type=int, default=ENTRIES, help="of a block list (%(default)s)")
    parser.add_argument("--quick", action="store_true", help="only training and the quick jobs")
    options = parser.parse_args()
    earlier, later = split(options.index, options.train, options.most)
    show("job", "seconds", "CPU seconds", "peak MB")
    with scratch() as work:
        site, (ham, spam) = Spamguard(work / "home"), TrainingFolders.of(labelled(earlier), work)
        for name in () if options.quick else COMMANDS:
            measure(f"{name} --help", site.command(name, "--help"), [b""] * options.repeats)
        measure(f"train: {len(earlier)} messages", site.command("train", "--ham", ham, "--spam", spam))
        quick_jobs(site, options.repeats, options.attachment)
        if options.quick:
            return
        mbox = write_mbox(work / "mbox", later)
        size = f"{len(later)} messages, {mbox.stat().st_size / 1e6:.0f} MB"
        measure(f"score: an mbox of {size}", site.command("score", mbox))
        evaluate = site.command("evaluate", "--index", options.index, "--train", options.train)
        measure("evaluate: the whole corpus", evaluate)
        reports(site, [entry for entry in later if entry.is_spam], options.repeats, work)
        measure("maintain: with a refit", site.command("maintain"))
        measure("maintain: nothing new", site.command("maintain"))
        entries = "\n".join(block_entries(options.entries)).encode()
        measure(f"block import: {options.entries} entries", site.command("block", "import", "-"), [entries])
        measure("filter: with those", site.command("filter"), [ENGLISH.read_bytes()] * options.repeats)


if __name__ == "__main__":
    main()
