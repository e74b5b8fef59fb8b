"""What the status is made of: topics, each with lines that can be put into another language."""

from collections.abc import Callable, Iterable, Mapping
from typing import Literal, NamedTuple

from spamguard.errors import UserError

PROBE_SECONDS = 5  # Someone is waiting, so less patience than the daemon has.


class Line(NamedTuple):
    level: Literal["info", "warning", "problem"]
    text: str  # In English, with places like `{name}`. It is the key into the console's catalogues.
    values: Mapping[str, object]  # One may be a line itself.

    def worded(self, translate: Callable[[str], str] = str) -> str:
        values = {
            name: value.worded(translate) if isinstance(value, Line) else value
            for name, value in self.values.items()
        }
        return translate(self.text).format(**values) if values else translate(self.text)


def fact(text: str, /, **values: object) -> Line:
    return Line("info", text, values)


def doubt(text: str, /, **values: object) -> Line:
    """What only the postmaster can tell from a problem."""
    return Line("warning", text, values)


def problem(text: str, /, **values: object) -> Line:
    """The text says what to do."""
    return Line("problem", text, values)


class Topic(NamedTuple):
    title: str
    lines: list[Line]


def topic(title: str, *parts: Iterable[Line]) -> Topic:
    """A part that cannot be read is a problem of its own, and hides no other."""
    lines: list[Line] = []
    for part in parts:
        try:
            lines += part
        except (UserError, OSError) as error:
            lines.append(problem(str(error)))
    return Topic(title, lines)
