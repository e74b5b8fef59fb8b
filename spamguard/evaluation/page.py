"""The report as one HTML file, which runs no script and fetches nothing."""

import math
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from spamguard import charts
from spamguard.charts import Chart, LogScale, line, round_ticks
from spamguard.errors import UserError
from spamguard.evaluation import wording
from spamguard.evaluation.measures import Scores
from spamguard.evaluation.report import Evaluation, Scored, scores_of
from spamguard.files import replace_whole

_BINS = 50
_OUTLIERS = 0.005  # At each end, this share of the scores may be put in the last bin.


def check_destination(path: Path) -> None:
    """Find out before the long work whether the page can be written."""
    refusal = f"Cannot write the report to {str(path)!r}"
    try:
        if path.exists():
            # `--html inbox.mbox` is an easy slip for one who takes --html to be a flag, like --json.
            if not path.is_file() or (path.stat().st_size and path.suffix.lower() not in (".html", ".htm")):
                raise UserError(f"{refusal}: it exists and is not an .html file; name another")
            os.close(os.open(path, os.O_WRONLY))
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise UserError(
            f"{refusal}: {error.strerror}; name a file in a folder that you may write to"
        ) from None


def write_page(path: Path, report: Evaluation, outcomes: Sequence[Scored]) -> None:
    ham, spam, unlabelled = (scores_of(outcomes, label) for label in (False, True, None))
    templates = Environment(
        loader=FileSystemLoader([Path(__file__).parent, charts.FOLDER]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html").render(
        summary=wording.summary(report),
        cautions=wording.cautions(report),
        tables=list(wording.tables(report)),
        listings=wording.listings(report),
        tag_at=f"{report.tag_at:g}",
        roc=roc(ham, spam, report.tag_at) if len(ham) and len(spam) else None,
        distribution=distribution({"good": ham, "spam": spam, "unlabelled": unlabelled}, report.tag_at),
    )
    replace_whole(path.resolve(), [page.encode()])


def roc(ham: Scores, spam: Scores, threshold: float) -> Chart:
    """Both kinds of mistake on log scales: on linear ones every usable filter hugs the corner."""
    across = LogScale(-math.ceil(math.log10(len(ham))), 0)
    up = LogScale(-math.ceil(math.log10(len(spam))), 0, is_upright=True)
    cuts = np.append(np.union1d(ham, spam), [np.inf, threshold])
    x, y = across.place(1 - ham.searchsorted(cuts) / len(ham)), up.place(spam.searchsorted(cuts) / len(spam))
    return Chart(across.ticks(100), up.ticks(100), lines={"curve": line(x[:-1], y[:-1])}, dot=(x[-1], y[-1]))


def distribution(scores: dict[str, Scores], threshold: float) -> Chart:
    """A histogram of each class, with counts on a log scale so that a lone mistake shows."""
    low, high = np.quantile(np.concatenate(list(scores.values())), [_OUTLIERS, 1 - _OUTLIERS])
    low, high = min(low, threshold - 1), max(high, threshold + 1)
    # The threshold is an edge, so that no bin holds both flagged and accepted mail.
    width = (high - low) / _BINS
    edges = threshold + width * np.arange((low - threshold) // width, (high - threshold) // width + 2)
    low, high = edges[0], edges[-1]
    counts = {name: np.histogram(one.clip(low, high), edges)[0] for name, one in scores.items() if len(one)}
    tallest = max(2, *(count.max() for count in counts.values()))
    up = LogScale(0, math.ceil(math.log10(tallest)), is_upright=True)
    across = np.repeat(100 * (edges - low) / (high - low), 2)
    lines = {name: line(across, up.place(np.pad(np.repeat(count, 2), 1))) for name, count in counts.items()}
    at = 100 * (threshold - low) / (high - low)
    return Chart(round_ticks(low, high), up.ticks(), lines=lines, threshold=at)
