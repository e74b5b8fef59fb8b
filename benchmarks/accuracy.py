"""Train each filter on the earliest mail of each class, and let it judge the rest, without feedback.

The figures are percentages, as in docs/measurements.md. The first two are at the filter's default threshold.
"""

from pathlib import Path

import numpy as np
from filters import Verdict
from harness import (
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
)
from peers import FILTERS, isolate_for

from spamguard.evaluation.index import read_index
from spamguard.evaluation.measures import misranked, missed_at

DEFAULT = ["spamguard", "bogofilter", "spamassassin", "rspamd-bayes"]


def measures(ham: list[Verdict], spam: list[Verdict]) -> list[float | str]:
    flagged = 100 * sum(one.is_flagged for one in ham) / len(ham) if ham else ""
    missed = 100 * sum(not one.is_flagged for one in spam) / len(spam) if spam else ""
    if not (ham and spam):
        return [flagged, missed]
    good, bad = (np.sort([float(one.score) for one in verdicts]) for verdicts in (ham, spam))
    return [flagged, missed, misranked(good, bad).value, missed_at(good, bad, 0.001).value]


def main() -> None:
    parser = arguments(__doc__)
    add_split(parser, train=0.5, most=1_000_000)
    parser.add_argument("--test", type=Path, metavar="INDEX", help="judge this mail, not the later mail")
    parser.add_argument("--filters", nargs="+", choices=FILTERS, default=DEFAULT)
    options = parser.parse_args()
    isolate_for(options.filters)
    earlier, later = split(options.index, options.train, options.most)
    if options.test:
        later = evenly(read_index(options.test), options.most)
    show("filter", "learned", "judged", "ham_flagged%", "spam_missed%", "1-AUC%", "missed%@0.1")
    with scratch() as work:
        folders, unseen = (
            TrainingFolders.of(labelled(earlier), work),
            lay_out(work / "unseen", map(read, later)),
        )
        for name in options.filters:
            contender = FILTERS[name](work / name)
            contender.train(folders)
            by_class: tuple[list[Verdict], list[Verdict]] = [], []
            for entry, verdict in zip(later, contender.score(unseen), strict=True):
                by_class[entry.is_spam].append(verdict)
            show(name, len(earlier), len(later), *measures(*by_class))


if __name__ == "__main__":
    main()
