"""Tables as CSV (RFC 4180) that a spreadsheet opens as they are, and in which text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence

# Whoever sends mail chooses its addresses, and a spreadsheet runs a cell that begins with one of these.
_BEGIN_A_FORMULA = tuple("=+-@＝＋－＠")
# Where the list separator is a semicolon, Excel would begin a new cell after one, in spite of the quotes.
_SEPARATORS = str.maketrans(";", "；")


def as_csv(rows: Iterable[Sequence[object]]) -> bytes:
    """With a byte-order mark, without which Excel reads Chinese in the system's old code page."""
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
