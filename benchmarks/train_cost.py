"""The time and peak memory of training from nothing, on several numbers of messages.

A number within the corpus is an even sample of it. For a larger one the corpus is taken again and again,
each further copy with three random words before its subject, so that it counts as another message and the
vocabulary keeps growing. Real mail varies more. Rspamd may skip such copies: compare within the corpus.
"""

import random
import re
import string
from collections.abc import Iterator

from harness import TrainingFolders, arguments, evenly, labelled, scratch, show, without_separator
from peers import FILTERS, isolate_for
from processes import watching

from spamguard.evaluation.index import IndexLine, read_index

SIZES = [2500, 25_000, 100_000, 250_000]
_SUBJECT = re.compile(rb"^Subject:", re.IGNORECASE | re.MULTILINE)


def messages(entries: list[IndexLine], size: int) -> Iterator[tuple[bytes, bool]]:
    yield from labelled(evenly(entries, size))
    chance = random.Random(0)
    rounds, rest = divmod(max(size - len(entries), 0), len(entries))
    for raw, is_spam in labelled(entries * rounds + evenly(entries, rest)):
        words = ("".join(chance.choices(string.ascii_lowercase, k=7)) for _ in range(3))
        field = f"Subject: {' '.join(words)}".encode()
        copy, has_subject = _SUBJECT.subn(field, raw, count=1)
        yield copy if has_subject else b"%b\n%b" % (field, without_separator(raw)), is_spam


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=SIZES, help="%(default)s")
    parser.add_argument("--filters", nargs="+", choices=FILTERS, default=["spamguard"])
    options = parser.parse_args()
    isolate_for(options.filters)
    entries = read_index(options.index)
    show("filter", "messages", "seconds", "CPU seconds", "peak MB")
    for size in options.sizes:
        with scratch() as work:
            folders = TrainingFolders.of(messages(entries, size), work)
            for name in options.filters:
                contender = FILTERS[name](work / name)
                with watching() as cost:
                    contender.train(folders)
                show(name, size, cost.seconds, cost.cpu_seconds, cost.peak_megabytes)


if __name__ == "__main__":
    main()
