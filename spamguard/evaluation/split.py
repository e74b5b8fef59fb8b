"""Dividing labelled mail in time: a filter learns from the past, and a shuffle would hide that."""

from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

from spamguard.classifier.examples import Example
from spamguard.errors import UserError
from spamguard.evaluation.index import Entry
from spamguard.training.training import MIN_EXAMPLES

T = TypeVar("T", Entry, Example)


def split(mail: Sequence[T], train: float) -> tuple[list[T], list[T]]:
    """The earliest part of each class, and the rest. `train` is a fraction or, from 1 up, a number."""
    sizes = Counter(one.is_spam for one in mail)
    if len(sizes) < 2:
        lacking = "good mail" if sizes[True] else "spam"
        raise UserError(f"There is no {lacking} in this mail: give both kinds, or use --live")
    left = {is_spam: _to_learn(size, train, is_spam) for is_spam, size in sizes.items()}
    earlier: list[T] = []
    later: list[T] = []
    for one in mail:
        (earlier if left[one.is_spam] > 0 else later).append(one)
        left[one.is_spam] -= 1
    return earlier, later


def _to_learn(size: int, train: float, is_spam: bool) -> int:
    count = int(train if train >= 1 else train * size)
    if not MIN_EXAMPLES <= count < size:
        change = "raise" if count < MIN_EXAMPLES else "lower"
        raise UserError(
            f"--train {train:g} takes {count:,} of the {size:,} {'spam' if is_spam else 'good'} messages, "
            f"but a split needs {MIN_EXAMPLES} to learn from and 1 to test on: "
            f"give more mail{f', or {change} --train' if size > MIN_EXAMPLES else ''}"
        )
    return count
