"""What became of each user's and each domain's mail between two dates, as a page and as CSV."""

from datetime import date, timedelta
from typing import NamedTuple

from msgspec.structs import astuple
from starlette.responses import Response

from spamguard.console import charts
from spamguard.console.browsing import day_sought, leaf, sought, whole_days
from spamguard.console.language import phrase
from spamguard.console.routing import Who, page
from spamguard.console.spreadsheet import as_csv
from spamguard.console.visit import Visit
from spamguard.errors import UserError
from spamguard.history import tallies
from spamguard.history.tallies import Counts
from spamguard.verdict import FINAL_ACTIONS

DEFAULT_DAYS = 30

_FIGURES = (
    phrase("Messages"),
    phrase("Accepted"),
    phrase("Tagged"),
    phrase("Quarantined"),
    phrase("Rejected"),
)


class Table(NamedTuple):
    by: str  # "user" or "domain".
    first: date
    last: date
    rows: list[tuple[str, Counts]]  # The busiest first.
    is_complete: bool


def show(visit: Visit) -> Response:
    table = _table(visit)
    return visit.render(
        "reports.html",
        table=table,
        leaf=leaf(visit, lambda wanted: wanted.cut(table.rows)),
        totals=charts.summed(counts for _, counts in table.rows),
        segments=charts.bar,
    )


def download(visit: Visit) -> Response:
    table = _table(visit)
    if not table.is_complete:  # A file would outlive the page's warning.
        raise UserError(visit.say("The history is still being indexed. Download the report in a minute."))
    head = [phrase("User") if table.by == "user" else phrase("Domain"), *_FIGURES]
    rows = ([name, counts.total, *astuple(counts)[: len(FINAL_ACTIONS)]] for name, counts in table.rows)
    file_name = f"spamguard-{table.by}s-{table.first}-to-{table.last}.csv"
    return Response(
        as_csv([list(map(visit.say, head)), *rows]),
        headers={"Content-Disposition": f'attachment; filename="{file_name}"'},
        media_type="text/csv",
    )


def _table(visit: Visit) -> Table:
    last = day_sought(visit, "until", date.today())
    first, last = sorted([day_sought(visit, "since", last - timedelta(DEFAULT_DAYS - 1)), last])
    since, until = whole_days(first, last)
    report, text = tallies.report(visit.connection, since, until), sought(visit).casefold()
    by, counts = ("domain", report.domains) if visit.query.get("by") == "domain" else ("user", report.users)
    return Table(by, first, last, [row for row in counts.items() if text in row[0]], report.is_complete)


ROUTES = [
    page("/reports", show, Who.POSTMASTER, menu=phrase("Reports")),
    page("/reports.csv", download, Who.POSTMASTER),
]
