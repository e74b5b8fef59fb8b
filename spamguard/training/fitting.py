"""From examples to a calibrated model: fit the candidates, validate in time order, keep the best."""

import math
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import astuple

from spamguard.classifier.examples import Example
from spamguard.classifier.features import Features
from spamguard.classifier.model import Checked, Model, starter_of
from spamguard.classifier.words import Segmenter
from spamguard.errors import UserError
from spamguard.message.disguises import has_chinese
from spamguard.settings.classifier import ClassifierSettings
from spamguard.training import bayes, linear
from spamguard.training.calibration import (
    CUTS,
    HeldOut,
    allowing_for_reports,
    calibrate,
    score_earliest_mail,
    score_later_mail,
)
from spamguard.training.dataset import Dataset, ExampleGroup, Rows, read_examples
from spamguard.training.reference import reference_mail
from spamguard.training.selection import Selection

KINDS = ("auto", *bayes.LEARNERS, *linear.LEARNERS)

_DICTIONARY_SHARE = 0.05  # Of good mail that is in Chinese.
_SAMPLE = 400  # Good examples that are looked at to find that share.

MIN_EXAMPLES = 3  # Of each class: some to fit and some to check.

_SPAM_OUTLIERS = 0.05  # This share of the spam may be dated before the time that it covers.
_MOST_LEFT_OUT = 0.1  # Of the spam, as mislabelled.
# The starter has less of the say, the more examples the smaller class has.
_STARTER_SHARES, _SHARE_AT_SIZES = (0.4, 0.2), (400, 3000)
_MIN_ERA = 20  # Good examples. Fewer cannot be split in time as a group of their own.
_CHINESE_SHARE = 0.005  # With this much Chinese among the examples, more is sure to come.

_EXAMPLES_TO_SHOW_A_RATE = 3  # No event in 3/p trials shows a rate under p, with 95% confidence.


@dataclass(frozen=True)
class Recipe:
    kind: str = "auto"
    selection: Selection | None = None
    settings: ClassifierSettings = field(default_factory=ClassifierSettings)

    @property
    def candidates(self) -> tuple[str, ...]:
        """The kinds to try. The first is the favourite."""
        return ("svm", "least-squares", "rocchio") if self.kind == "auto" else (self.kind,)

    def segmenter(self, examples: Sequence[Example]) -> Segmenter:
        if self.settings.segmenter == "auto":
            needs_words = self.kind in bayes.LEARNERS or _reads_chinese(examples)
            return Segmenter("rjieba" if needs_words else "characters")
        if not self.settings.dictionary:
            return Segmenter(self.settings.segmenter)
        path = Path(self.settings.dictionary).expanduser()
        try:
            return Segmenter("jieba", path.read_text(encoding="utf-8-sig"))
        except (OSError, UnicodeError) as error:
            raise UserError(
                f"Cannot read classifier.dictionary {path} ({error}): name a UTF-8 file of words"
            ) from error


def _reads_chinese(examples: Sequence[Example]) -> bool:
    """Only then is a dictionary worth its 30 MB. Elsewhere single characters tell as much as words."""
    ham = [example for example in examples if not example.is_spam]
    sample = ham[:: 1 + len(ham) // _SAMPLE]
    return sum(has_chinese(example.message().text) for example in sample) >= _DICTIONARY_SHARE * len(sample)


@dataclass(frozen=True)
class Training:
    model: Model
    trials: dict[str, float]  # For each candidate, 1 - AUC on the latest mail.
    held_out: HeldOut
    suspects: list[Example]


def train(
    examples: Sequence[Example],
    recipe: Recipe,
    announce: Callable[[str], None] = lambda _: None,
    reported: Sequence[Example] = (),
) -> Training:
    """The same examples in the same order give the same model.

    Reported mail is mostly the last model's mistakes, so it is no sample of the site's mail: as one, it
    would set the line by the oddest good mail and the faintest spam. It is in every fit and in no check.
    """
    ham, spam = class_sizes(examples)
    if min(ham, spam) < MIN_EXAMPLES:
        raise UserError(
            f"Training needs at least {MIN_EXAMPLES} different good messages and as many spam, "
            f"and has {ham} and {spam}: add {'--ham' if ham < spam else '--spam'} PATH"
        )
    examples = sorted(examples, key=lambda example: example.received_at)
    announce(f"Finding the features of {len(examples) + len(reported):,} examples")
    data = _dataset(examples, reported, recipe)

    announce("Checking on later mail")
    latest = _on_latest_mail(data, recipe)
    best = _best_of(latest)

    def fit(rows: Rows) -> Model:
        return _fit([best], data, recipe, rows)[best]

    held_out = score_later_mail(data, fit, CUTS[:-1]) + latest[best]
    suspects = (score_earliest_mail(data, fit) + held_out).suspects()

    announce(f"Fitting {best}")
    # Good mail filed as spam would get its like flagged. The reverse mistake only costs misses, and what
    # looks like it may be the very newsletter that a user wants.
    left_out = suspects[data.is_spam[suspects]][: int(_MOST_LEFT_OUT * spam)]
    model = fit(np.setdiff1d(data.between(0, 1), left_out))
    reported_ham, reported_spam = class_sizes(reported)
    # Naive Bayes is sure of itself on any long message, so its outliers say little about the labels.
    scale = calibrate(held_out, ham, recipe.settings, model, doubt_labels=best in linear.LEARNERS)
    scale = allowing_for_reports(scale, reported_spam / (spam + reported_spam))
    flagged, missed = int((held_out.ham >= scale.line).sum()), int((held_out.spam < scale.line).sum())
    about = msgspec.structs.replace(
        model.about,
        scale=scale,
        checked=Checked(len(held_out.ham), flagged, len(held_out.spam), missed),
        expects_chinese=sum(data.has_chinese[: len(examples)]) >= _CHINESE_SHARE * len(examples),
        ham=ham + reported_ham,
        spam=spam + reported_spam,
    )
    version = blake2b(msgspec.json.encode(about, order="deterministic"), digest_size=6)
    version.update(model.table.tobytes())
    about = msgspec.structs.replace(about, version=version.hexdigest(), trained_at=time.time())
    trials = {kind: trial.misranked() for kind, trial in latest.items()}
    model = Model(about, model.table, starter_of(recipe.settings))
    return Training(model, trials, held_out, [examples[row] for row in suspects])


def fit_once(examples: Sequence[Example], reported: Sequence[Example], recipe: Recipe) -> Model:
    """The recipe's favourite kind, neither validated nor calibrated."""
    data, kind = _dataset(examples, reported, recipe), recipe.candidates[0]
    return _fit([kind], data, recipe, data.between(0, 1))[kind]


def class_sizes(examples: Collection[Example]) -> tuple[int, int]:
    """Of good mail and of spam."""
    spam = sum(example.is_spam for example in examples)
    return len(examples) - spam, spam


def _fit(kinds: Sequence[str], data: Dataset, recipe: Recipe, rows: Rows) -> dict[str, Model]:
    rows = np.append(rows, data.reported)
    if recipe.kind in bayes.LEARNERS:
        return {kind: bayes.fit(kind, data, rows, recipe.selection) for kind in kinds}
    return linear.fit(kinds, data, rows, recipe.selection)


def _dataset(examples: Sequence[Example], reported: Sequence[Example], recipe: Recipe) -> Dataset:
    family = bayes if recipe.kind in bayes.LEARNERS else linear
    features = Features(family.VIEW_NAMES, recipe.segmenter(examples))
    starter = starter_of(recipe.settings) if family is linear else None
    written = [*reference_mail(is_spam=False), *reference_mail(is_spam=True)] if family is linear else []
    reference = read_examples(features, written, None)
    readings = [*read_examples(features, [*examples, *reported], starter), *reference]
    groups = _groups(examples) + [ExampleGroup.SPAM if one.is_spam else ExampleGroup.HAM for one in reported]
    groups += [ExampleGroup.REFERENCE_SPAM if one.is_spam else ExampleGroup.REFERENCE for one in written]
    data = Dataset(features, readings, groups, starter)
    data.reported = len(examples) + np.arange(len(reported))
    if starter:
        smaller_class = math.log(min(class_sizes(examples)))
        data.starter_share = float(np.interp(smaller_class, np.log(_SHARE_AT_SIZES), _STARTER_SHARES))
    return data


def _groups(examples: Sequence[Example]) -> list[ExampleGroup]:
    spam_since = np.quantile([example.received_at for example in examples if example.is_spam], _SPAM_OUTLIERS)
    eras = Counter(bool(example.received_at < spam_since) for example in examples if not example.is_spam)
    older = ExampleGroup.OLDER_HAM if min(eras[False], eras[True]) >= _MIN_ERA else ExampleGroup.HAM

    def group_of(example: Example) -> ExampleGroup:
        if example.is_spam:
            return ExampleGroup.SPAM
        return older if example.received_at < spam_since else ExampleGroup.HAM

    return list(map(group_of, examples))


def _on_latest_mail(data: Dataset, recipe: Recipe) -> dict[str, HeldOut]:
    """Each candidate, fitted on all that came before the last stretch."""
    models = _fit(recipe.candidates, data, recipe, data.between(0, CUTS[-2]))
    return {kind: HeldOut.of(data, model, data.between(*CUTS[-2:])) for kind, model in models.items()}


def _best_of(trials: dict[str, HeldOut]) -> str:
    """A lead on a few hundred messages is mostly luck, so a rival must halve the favourite's errors,
    and by more than one message could account for.
    """
    favourite = next(iter(trials))
    best = min(trials, key=lambda kind: trials[kind].misranked())
    one_message = 1 / min(len(trials[best].ham), len(trials[best].spam))
    return best if 2 * trials[best].misranked() + one_message < trials[favourite].misranked() else favourite


def describe(training: Training, ham_budget: float) -> Iterator[str]:
    from scipy.special import betaincinv

    assert training.model.about.checked
    ham, flagged, spam, missed = astuple(training.model.about.checked)
    most = float(betaincinv(flagged + 1, ham - flagged, 0.95)) if flagged < ham else 1.0
    yield "At 5 points, on later mail than it had been fitted on:"
    rate = f"{flagged / ham:.2%}; under {most:.2%} with 95% confidence"
    yield f"  good mail flagged  {flagged:,} of {ham:,} ({rate})"
    yield f"  spam missed        {missed:,} of {spam:,} ({missed / spam:.1%})"
    needed = math.ceil(_EXAMPLES_TO_SHOW_A_RATE / ham_budget)
    if ham < needed:
        yield (
            f"Showing the budget of 1 in {1 / ham_budget:,.0f} takes {needed:,} good messages to check on.\n"
            "Until there are, the line is set with caution, and more good mail will let it catch more."
        )
