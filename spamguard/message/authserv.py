"""Whose name an Authentication-Results field claims, however it is spelled (RFC 8601 section 2.2)."""

import re
import unicodedata
from collections.abc import Collection

from spamguard.message.asides import without_asides
from spamguard.message.headers import readable

FIELD = "Authentication-Results"
MAX_BYTES_TO_NAME = 1024  # Honest fields begin with the name.
MAX_FIELDS_READ = 100  # Each server on the way may add a few. Any beyond these count as forged.

_PLAIN = re.compile(rb"\s*+([A-Za-z0-9_.-]{1,254}+)[;\s]")
_NAME = re.compile(r"[\s;)]*+([\w.-]*)")


def is_forged(value: bytes, number: int, names: Collection[str]) -> bool:
    """`number` is the field's place among its like, from 1."""
    return number > MAX_FIELDS_READ or claims(value, names)


def claims(value: bytes, names: Collection[str]) -> bool:
    """Whether some reader could take the field for one of `names`, which are in lower case."""
    name = claimed_name(value)
    return name in names or (not name and len(value) > MAX_BYTES_TO_NAME)


def claimed_name(value: bytes) -> str:
    """Empty if there is none within reach."""
    if plain := _PLAIN.match(value):
        return plain[1].decode().lower().rstrip(".")
    text = unicodedata.normalize("NFKC", readable(value[:MAX_BYTES_TO_NAME].decode("latin_1"), ""))
    outside = without_asides(text.replace('"', " ")).replace("\\", "")  # Quoting hides no name.
    name = _NAME.match(outside)
    assert name  # All its parts are optional.
    is_cut = len(value) > MAX_BYTES_TO_NAME and name.end() == len(outside)
    return "" if is_cut else name[1].lower().rstrip(".")
