"""What a section of the report is made of."""

from typing import NamedTuple

PROBE_SECONDS = 5  # Someone is waiting, so less patience than the daemon has.


class Line(NamedTuple):
    text: str
    is_problem: bool = False  # If so, the text says what to do.


def problem(text: str) -> Line:
    return Line(text, is_problem=True)
