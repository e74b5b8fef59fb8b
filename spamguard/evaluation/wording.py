"""A report in sentences, tables and lists, which the terminal and the HTML page both show."""

from collections.abc import Iterator
from typing import NamedTuple

from spamguard.evaluation.report import Confusion, Evaluation, Scored

_HAM_TO_CHECK_A_THOUSANDTH = 3000  # None flagged out of n shows a rate below about 3/n.
_MEASURES = {
    "ham_flagged%": "Good mail flagged",
    "spam_missed%": "Spam missed",
    "precision%": "Precision",
    "recall%": "Recall",
    "1-AUC%": "1-AUC",
    "missed%@0.1": "Missed at 0.1% flagged",
    "missed%@1": "Missed at 1% flagged",
}


class TextTable(NamedTuple):
    title: str
    head: list[str]
    rows: list[list[str]]


class MessageList(NamedTuple):
    title: str
    outcomes: list[Scored]
    more: int


def summary(report: Evaluation) -> Iterator[str]:
    model, tested = report.model, report.tested
    yield (
        f"{'The live' if report.live else 'A trial'} model ({model.kind}, {model.version}) learned from "
        f"{model.ham:,} good messages and {model.spam:,} spam."
    )
    if not tested.unlabelled:
        later = "" if report.live else "later "
        yield f"It was tested on {tested.ham:,} {later}good messages and {tested.spam:,} {later}spam."
    if report.online:
        learning = report.online.learning
        yield (
            f"Meanwhile {learning.user or 'the postmaster'} corrected {learning.corrections:,} mistakes. "
            f"Upkeep ran every {learning.refit_every:,} messages, with {learning.new_models:,} new models."
        )
    flagged = report.confusion.flagged
    yield f"At {report.tag_at:g} points it would have flagged {flagged:,} of {tested.total:,}."


def cautions(report: Evaluation) -> Iterator[str]:
    tested = report.tested
    if tested.learned is None:
        yield "There is no database to tell which of these the model was trained on. Any such flatter it."
    elif tested.learned:
        yield f"The model was trained on {tested.learned:,} of these {tested.total:,}, and those flatter it."
    elif report.live:
        yield "The model was trained on none of these."
    if 0 < tested.ham < _HAM_TO_CHECK_A_THOUSANDTH:
        yield (
            f"Checking that 0.1% of good mail is flagged takes about {_HAM_TO_CHECK_A_THOUSANDTH:,} "
            f"good messages, and this test has {tested.ham:,}."
        )


def tables(report: Evaluation) -> Iterator[TextTable]:
    if report.online:
        yield TextTable(
            "What learning changed",
            ["", "Good mail flagged", "Spam missed", "Mistakes"],
            [
                [
                    name,
                    f"{one.ham_flagged:,}",
                    f"{one.spam_missed:,}",
                    f"{one.ham_flagged + one.spam_missed:,}",
                ]
                for name, one in (("Frozen model", report.online.frozen), ("Corrected", report.confusion))
            ],
        )
    if report.measures:
        cells = report.confusion
        yield TextTable(
            "Confusion matrix",
            ["", "Accepted", "Flagged"],
            [
                ["Good mail", f"{cells.ham_accepted:,}", f"{cells.ham_flagged:,}"],
                ["Spam", f"{cells.spam_missed:,}", f"{cells.spam_caught:,}"],
            ],
        )
        rows = [
            [name, _percent(found.value), f"{_percent(found.low)} to {_percent(found.high)}"]
            for key, name in _MEASURES.items()
            if (found := report.measures.get(key))
        ]
        yield TextTable("Measures", ["", "Found", "95% interval"], rows)
    yield _thresholds(report)


def listings(report: Evaluation) -> Iterator[MessageList]:
    cells = report.confusion
    for title, outcomes, count in (
        ("Good mail flagged, worst first", report.flagged_ham, cells.ham_flagged),
        ("Spam missed, worst first", report.missed_spam, cells.spam_missed),
        ("Would have been flagged, most doubtful first", report.flagged_unlabelled, cells.flagged),
    ):
        if outcomes:
            yield MessageList(title, outcomes, count - len(outcomes))


def _thresholds(report: Evaluation) -> TextTable:
    tested = report.tested
    in_force = {report.reject_at: " (reject)", report.tag_at: " (tag)"}

    def columns(row: Confusion) -> dict[str, str]:
        shares = (
            ("Good mail flagged", row.ham_flagged, tested.ham),
            ("Spam missed", row.spam_missed, tested.spam),
            ("Flagged", row.flagged, tested.unlabelled),
        )
        return {"Points": f"{row.threshold:g}{in_force.get(row.threshold, '')}"} | {
            name: f"{count:,} ({_percent(100 * count / total)})" for name, count, total in shares if total
        }

    rows = [list(columns(row).values()) for row in report.thresholds]
    return TextTable("What each threshold would do", list(columns(report.confusion)), rows)


def _percent(value: float) -> str:
    """More decimals near either end, where filters differ, so that a few are never shown as none."""
    gap = min(value, 100 - value)
    decimals = 0 if gap == 0 else 2 if gap >= 0.1 else 3 if gap >= 0.01 else 5
    return f"{value:.{decimals}f}%"
