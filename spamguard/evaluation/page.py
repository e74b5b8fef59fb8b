"""The report as one HTML file, which runs no script and fetches nothing."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from spamguard.errors import UserError
from spamguard.evaluation import plots, wording
from spamguard.evaluation.outcomes import Scored, scores_of
from spamguard.evaluation.report import Report
from spamguard.files import replace_whole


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


def write_page(path: Path, report: Report, outcomes: Sequence[Scored]) -> None:
    ham, spam, unlabelled = (scores_of(outcomes, label) for label in (False, True, None))
    templates = Environment(
        loader=PackageLoader(__package__, "."),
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
        roc=plots.roc(ham, spam, report.tag_at) if len(ham) and len(spam) else None,
        distribution=plots.distribution({"good": ham, "spam": spam, "unlabelled": unlabelled}, report.tag_at),
        width=plots.WIDTH,
        height=plots.HEIGHT,
    )
    replace_whole(path.resolve(), [page.encode()])
