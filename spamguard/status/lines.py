"""What the status is made of: topics, each with lines that can be put into another language."""

from collections.abc import Callable, Iterable, Mapping
from typing import Literal, NamedTuple

from spamguard.errors import UserError

PROBE_SECONDS = 5  # Someone is waiting, so less patience than the daemon has.

# The places that are filled with finished English.
_FINISHED = ("cause", "error", "failure", "fault", "reason", "servers")


class StatusLine(NamedTuple):
    level: Literal["info", "warning", "problem"]
    text: str  # In English, with places like `{name}`. It is the key into the console's catalogues.
    values: Mapping[str, object]  # One may be a line itself.

    def worded(self, say: Callable[[str], str] = str, translate: Callable[[str], str] = str) -> str:
        """`say` is for our own texts, and `translate` for those that other parts have finished."""
        if not self.values:
            return translate(say(self.text))
        values = {
            name: value.worded(say, translate) if isinstance(value, StatusLine) else value
            for name, value in self.values.items()
        }
        finished = {name: translate(str(values[name])) for name in _FINISHED if name in values}
        return say(self.text).format_map(values | finished)


def fact(text: str, /, **values: object) -> StatusLine:
    return StatusLine("info", text, values)


def doubt(text: str, /, **values: object) -> StatusLine:
    """What only the postmaster can tell from a problem."""
    return StatusLine("warning", text, values)


def problem(text: str, /, **values: object) -> StatusLine:
    """The text says what to do."""
    return StatusLine("problem", text, values)


class Topic(NamedTuple):
    title: str
    lines: list[StatusLine]


def topic(title: str, *parts: Iterable[StatusLine]) -> Topic:
    """A part that cannot be read is a problem of its own, and hides no other."""
    lines: list[StatusLine] = []
    for part in parts:
        try:
            lines += part
        except (UserError, OSError) as error:
            lines.append(problem(str(error)))
    return Topic(title, lines)
