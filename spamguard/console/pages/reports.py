"""What became of each user's and each domain's mail between two dates, as a page and as CSV."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from starlette.responses import Response

from spamguard.console import charts
from spamguard.console.browsing import day_sought, paged, sought, whole_days
from spamguard.console.language import phrase
from spamguard.console.request import PageRequest
from spamguard.console.routing import Who, page
from spamguard.errors import UserError
from spamguard.history import tallies, totals
from spamguard.history.tallies import Counts
from spamguard.settings.users import canonical_domain

DEFAULT_DAYS = 30

# The columns of both the page and the file, by their names in `Counts`. The share of spam follows them.
_FIGURES = {
    "total": phrase("Messages"),
    "accept": phrase("Accepted"),
    "tag": phrase("Tagged"),
    "quarantine": phrase("Quarantined"),
    "reject": phrase("Rejected"),
    "undelivered": phrase("Not delivered"),
}

# Whoever sends mail chooses its addresses, and a spreadsheet runs a cell that begins with one of these.
_BEGIN_A_FORMULA = tuple("=+-@＝＋－＠")
# Where the list separator is a semicolon, Excel would begin a new cell after one, in spite of the quotes.
_SEPARATORS = str.maketrans(";", "；")


class PeriodReport(NamedTuple):
    by: str  # "user" or "domain".
    first: date
    last: date
    rows: list[tuple[str, Counts]]  # The busiest first.
    is_complete: bool


def show(request: PageRequest) -> Response:
    table = _table(request)
    return request.render(
        "reports.html",
        table=table,
        paged=paged(request, lambda wanted: wanted.cut(table.rows)),
        totals=charts.summed(counts for _, counts in table.rows),
        segments=charts.bar,
        figures=_FIGURES,
        has_undelivered=True,
        known_from=totals.first_day(request.connection),
        months=totals.KEEP_MONTHS,
    )


def download(request: PageRequest) -> Response:
    table = _table(request)
    if not table.is_complete:  # A file would outlive the page's warning.
        raise UserError(request.say("The history is still being indexed. Download the report in a minute."))
    head = [phrase("User") if table.by == "user" else phrase("Domain"), *_FIGURES.values(), phrase("Spam")]
    rows = (
        [name, *(getattr(counts, figure) for figure in _FIGURES), f"{counts.spam / counts.total:.1%}"]
        for name, counts in table.rows
    )
    file_name = f"spamguard-{table.by}s-{table.first}-to-{table.last}.csv"
    return Response(
        as_csv([list(map(request.say, head)), *rows]),
        headers={"Content-Disposition": f'attachment; filename="{file_name}"'},
        media_type="text/csv",
    )


def _table(request: PageRequest) -> PeriodReport:
    last = day_sought(request, "until", date.today())
    first, last = sorted([day_sought(request, "since", last - timedelta(DEFAULT_DAYS - 1)), last])
    since, until = whole_days(first, last)
    report, text = tallies.report(request.connection, since, until), sought(request).casefold()
    by, counts = ("domain", report.domains) if request.query.get("by") == "domain" else ("user", report.users)
    rows = [(name, own) for name, own in counts.items() if own.total and _matches(name, text)]
    return PeriodReport(by, first, last, rows, report.is_complete)


def _matches(name: str, text: str) -> bool:
    """By any part of it, but "@example.com" is that domain alone, and not example.com.cn."""
    if text.startswith("@"):
        return name.rpartition("@")[2] == canonical_domain(text[1:])
    return text in name


def as_csv(rows: Iterable[Sequence[object]]) -> bytes:
    """RFC 4180. With a byte-order mark, without which Excel reads Chinese in the system's old code page."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [_inert(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue().encode("utf-8-sig")


def _inert(text: str) -> str:
    if not text.isprintable():
        text = "".join(one if one.isprintable() else "\N{REPLACEMENT CHARACTER}" for one in text)
    text = text.translate(_SEPARATORS)
    return f"'{text}" if text.lstrip().startswith(_BEGIN_A_FORMULA) else text


ROUTES = [
    page("/reports", show, Who.POSTMASTER, menu=phrase("Reports")),
    page("/reports.csv", download, Who.POSTMASTER),
]
