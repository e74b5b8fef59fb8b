"""The sketch of a message's own text: a MinHash that survives small edits, in any script.

It is one-permutation hashing (Li, Owen and Zhang, 2012): every run of eight bytes is hashed once, the
hashes are dealt into bins, and a byte of each bin's least is kept. The share of places in which two
sketches agree estimates the share of runs that the texts have in common.

Sketches are stored, so nothing here may depend on the process, the machine, the model or the settings.
"""

import re
import string
from typing import Any

import numpy as np

from spamguard.message.record import Message, once_per_message

SKETCH_BYTES = 64
NEAR = 0.6  # The likeness from which two messages are copies of one another.

MAX_CHARACTERS = 3000
MIN_BYTES = 80  # Some 18 English words or 40 Chinese characters. Different people write the same few words.
MIN_BRIEF_BYTES = 24  # Of a brief text, whose copies are sought only for the user who reported it.

_MAX_BRIEF_CHARACTERS = 600  # With its links.
_BRIEF_RUN = np.dtype("<u4")  # Among so few runs, one changed word would spoil most of the longer ones.
_LINK_OR_NUMBER = re.compile(r"(?:https?://|www\.)[!-~]+|\d+")
_ENCODING = "gb18030"  # A run is then eight letters or four Chinese characters: two words of either.
_RUN = np.dtype("<u8")
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing, whose upper bits are the good ones.
_HALF = np.uint64(32)
_BIN_STARTS = np.arange(SKETCH_BYTES, dtype=np.uint32) * np.uint32(2**32 // SKETCH_BYTES)
_LOWER_CASE = bytes(range(256)).lower()
_NOT_IN_WORDS = (string.punctuation + string.whitespace).encode()
_QUOTED_LINE = re.compile(r"\n>.*")
_END_OF_OWN_TEXT = re.compile(
    r"""\n(?: --\ ?\n                                   # A signature (RFC 3676 section 4.3).
            | _{20}                                     # A list's footer.
            | -{20}(?s:.{,150}?)(?i:sponsor|unsubscribe)  # Or its advertisement.
            | -{3,9}\ ?(?:Original|Forwarded|原始|转发)  # Another message, quoted without marks.
            | From:.*\nSent: | 发件人:
            | (?:On\ |在).{,200}(?:wrote|写道):(?!\s*>)
    )""",
    re.VERBOSE,
)


@once_per_message
def own_text(message: Message) -> str:
    """Without quotations and footers, which different messages share."""
    text = message.plain[:MAX_CHARACTERS]
    end = _END_OF_OWN_TEXT.search(text)
    return _QUOTED_LINE.sub("", text[: end.start()] if end else text)


@once_per_message
def sketch_of(message: Message) -> bytes | None:
    """None if there is too little text to tell."""
    letters = _letters(own_text(message))
    return _sketch(letters, _RUN) if len(letters) >= MIN_BYTES else None


@once_per_message
def brief_text(message: Message) -> bytes | None:
    """The letters of a nearly empty message, without links and numbers. None for a reply, or longer mail."""
    if len(text := own_text(message)) > _MAX_BRIEF_CHARACTERS or "in-reply-to" in message.headers:
        return None
    letters = _letters(_LINK_OR_NUMBER.sub("", text))
    return letters if len(letters) < MIN_BYTES else None


@once_per_message
def any_sketch_of(message: Message) -> bytes | None:
    """Of a brief text too."""
    brief = brief_text(message) or b""
    return _sketch(brief, _BRIEF_RUN) if len(brief) >= MIN_BRIEF_BYTES else sketch_of(message)


def _letters(text: str) -> bytes:
    return text.encode("ascii" if text.isascii() else _ENCODING).translate(_LOWER_CASE, _NOT_IN_WORDS)


def _sketch(letters: bytes, run: np.dtype[Any]) -> bytes:
    runs = np.ndarray((len(letters) - run.itemsize + 1,), run, letters, 0, (1,))
    hashes = (runs * _MULTIPLIER >> _HALF).astype(np.uint32)
    hashes.sort()
    # An empty bin borrows from the next.
    least = hashes.take(hashes.searchsorted(_BIN_STARTS), mode="wrap")
    return bytes(least.astype(np.uint8).data)
