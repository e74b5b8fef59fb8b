"""Fuzz targets for the parsers and codecs: `python -m tests.fuzz TARGET SECONDS`, with atheris installed.

A target takes any bytes, and asserts what must hold for them. The suite runs each on a few seeded inputs.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tests.programs.spamguard import HAM, SPAM

MAIL = [path.read_bytes() for folder in (HAM, SPAM) for path in sorted(folder.iterdir())]
ODD_TEXT = "\ufeff|\u00ad|\u2028|İ|ß|K|。|²|٣| #|#|=| |\t".encode()


class Target(NamedTuple):
    check: Callable[[bytes], None]
    seeds: Sequence[bytes]
    words: Sequence[bytes]  # To splice in, since coverage shows nothing of what a pattern looks for.

    def spliced(self, data, chance):
        at = chance.randint(0, len(data))
        return data[:at] + chance.choice(self.words) + data[at + chance.choice((0, 0, 1, 8)) :]


TARGETS: dict[str, Target] = {}


def target(seeds, words=b""):
    """`words` has a | between them."""

    def register(check):
        TARGETS[check.__name__] = Target(check, seeds, [b"\r", b"\n", b"\r\n", b"\0", *words.split(b"|")])
        return check

    return register


def cuts_of(data):
    """Whole, byte by byte, and in sevens."""
    return [[data], *([data[at : at + size] for at in range(0, len(data), size)] for size in (1, 7))]


def agreed(read, data):
    """What `read` makes of the chunks of `data`, which must not depend on where they are cut."""
    whole, *others = map(read, cuts_of(data))
    assert all(other == whole for other in others), (whole, others)
    return whole
