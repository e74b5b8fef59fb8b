"""Compare spamguard's models with other learners, and show what feature selection does to them.

    python training/compare.py CORPUS/index --train 0.5

Each learns from the earliest mail of each class and is tested on the rest. The tables are Markdown.
"""

import math
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import click
import numpy as np
from scipy.sparse import csr_array, hstack
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import normalize
from sklearn.tree import DecisionTreeClassifier

from spamguard.classifier.features import Features
from spamguard.classifier.words import Segmenter
from spamguard.errors import UserError
from spamguard.evaluation.index import indexed_mail, read_index
from spamguard.evaluation.measures import misranked, missed_at
from spamguard.evaluation.trial import split
from spamguard.message.parse import parse
from spamguard.settings import Settings
from spamguard.training import bayes, linear
from spamguard.training.calibration import HeldOut
from spamguard.training.dataset import Columns, Dataset, ExampleGroup, FeatureCounts, Floats, Rows
from spamguard.training.reference import reference_mail
from spamguard.training.selection import MEASURES, Selection
from spamguard.training.training_set import gather

# Scikit-learn's learners would take hours on every feature, so they get the best of them.
RIVALS_SELECTION = Selection("ig", 10_000)
RIVALS: dict[str, Callable[[int], ClassifierMixin]] = {
    "k-nearest neighbours": lambda examples: KNeighborsClassifier(min(15, examples), weights="distance"),
    "entropy decision tree": lambda _: DecisionTreeClassifier(
        criterion="entropy", min_samples_leaf=5, random_state=0
    ),
    "neural network": lambda _: MLPClassifier((32,), max_iter=30, random_state=0),
}
SELECTED_MODELS = ("bernoulli", "svm")
SIZES = (1000, 10_000, 100_000)

_HEAD = ("Model", "Features", "1-AUC", "Spam missed at 0.1% flagged", "Fit (CPU s)")

Scorer = Callable[[Rows], Floats]


@dataclass(frozen=True)
class Comparison:
    """The same messages in the same rows, as naive Bayes sees them and as the other models do."""

    words: Dataset
    views: Dataset
    earlier: Rows
    later: Rows

    @classmethod
    def of(cls, index: Path, train: float) -> "Comparison":
        earlier, later = split(read_index(index), train)
        # As in service: training drops duplicates, and every message that arrives later is judged.
        examples = gather(indexed_mail(earlier), Settings()).examples.values()
        labelled = [(example.message(), example.is_spam) for example in examples]
        labelled += [
            (parse(mail.raw[: Settings().scan.max_bytes]), is_spam) for mail, is_spam in indexed_mail(later)
        ]
        grouped = [
            (message, ExampleGroup.SPAM if is_spam else ExampleGroup.HAM) for message, is_spam in labelled
        ]
        if len({example.is_spam for example in examples}) < 2:
            raise UserError("All the earlier spam is also listed as good mail: check the index")
        reference = ((one.message(), ExampleGroup.REFERENCE) for one in reference_mail(is_spam=False))
        return cls(
            Dataset.of(Features(bayes.VIEW_NAMES, Segmenter()), grouped),
            Dataset.of(Features(linear.VIEW_NAMES, Segmenter()), [*grouped, *reference]),
            np.arange(len(examples)),
            np.arange(len(examples), len(grouped)),
        )

    def row(self, name: str, selection: Selection | None) -> tuple[str, ...]:
        started = time.process_time()
        score = self._fit_rival(name, selection) if name in RIVALS else self._fit_own(name, selection)
        seconds = time.process_time() - started
        scores, is_spam = score(self.later), self.views.is_spam[self.later]
        ham, spam = np.sort(scores[~is_spam]), np.sort(scores[is_spam])
        return (
            name,
            _features(name, selection),
            f"{misranked(ham, spam).value:.3f}%",
            f"{missed_at(ham, spam, 0.001).value:.1f}%",
            f"{seconds:.2f}",
        )

    def _fit_own(self, kind: str, selection: Selection | None) -> Scorer:
        if kind in bayes.LEARNERS:
            data, model = self.words, bayes.fit(kind, self.words, self.earlier, selection)
        else:
            data, model = self.views, linear.fit([kind], self.views, self.earlier, selection)[kind]
        return lambda rows: HeldOut.of(data, model, rows).margins

    def _fit_rival(self, name: str, selection: Selection | None) -> Scorer:
        data = self.views
        fitted = np.append(self.earlier, data.members(ExampleGroup.REFERENCE))
        counted = FeatureCounts.of(data, fitted)
        chosen = selection.choose(counted) if selection else counted.seen()
        by_view = [
            Columns(data, view, np.flatnonzero(chosen[data.span(view)]))
            for view in range(len(data.features.views))
        ]

        def vectors(rows: Rows) -> csr_array:
            parts = [columns.matrix(rows) for columns in by_view]
            present = hstack(parts, format="csr", dtype=np.float32)
            # A tree asks only whether a feature is there. For the others, length must not count.
            return present if isinstance(rival, DecisionTreeClassifier) else normalize(present)

        rival = RIVALS[name](len(fitted))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            rival.fit(vectors(fitted), data.is_spam[fitted])
        return lambda rows: np.asarray(rival.predict_proba(vectors(rows))[:, 1], np.float64)


def _features(name: str, selection: Selection | None) -> str:
    among = "words" if name in bayes.LEARNERS else "all views"
    return f"{among}, {selection.count:,} by {selection.measure}" if selection else among


def _table(title: str, rows: Iterable[Sequence[str]]) -> Iterator[str]:
    yield f"\n## {title}\n"
    for cells in chain([_HEAD, ("---", "---", "--:", "--:", "--:")], rows):
        yield f"| {' | '.join(cells)} |"


def report(compare: Comparison, sizes: Sequence[int]) -> Iterator[str]:
    for verb, rows in (("Learned from", compare.earlier), ("Tested on", compare.later)):
        spam = int(compare.views.is_spam[rows].sum())
        yield f"{verb} {len(rows) - spam:,} good messages and {spam:,} spam."
    models = dict.fromkeys([*bayes.LEARNERS, *linear.LEARNERS]) | dict.fromkeys(RIVALS, RIVALS_SELECTION)
    yield from _table("Models", (compare.row(name, selection) for name, selection in models.items()))
    selections = [*(Selection(measure, size) for size in sizes for measure in MEASURES), None]
    yield from _table(
        "Feature selection",
        (compare.row(name, selection) for name in SELECTED_MODELS for selection in selections),
    )


@click.command()
@click.argument("index", type=click.Path(path_type=Path))
@click.option(
    "--train",
    default=0.5,
    show_default=True,
    help="How much of each class to learn from: a fraction or, from 1 up, a number.",
)
@click.option(
    "--features",
    "sizes",
    type=click.IntRange(1),
    multiple=True,
    default=SIZES,
    show_default=True,
    help="How many features to select. May be repeated.",
)
def main(index: Path, train: float, sizes: tuple[int, ...]) -> None:
    """Compare models on a corpus. INDEX has `ham PATH` or `spam PATH` on each line, in order of arrival."""
    if not 0 < train < math.inf:
        raise click.UsageError("--train needs a fraction such as 0.5, or a number of messages")
    try:
        for line in report(Comparison.of(index, train), sizes):
            click.echo(line)
    except UserError as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
