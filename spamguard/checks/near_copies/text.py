"""The sketch of a message's own text: a MinHash that survives small edits, in any script.

It is one-permutation hashing (Li, Owen and Zhang, 2012): every run of eight bytes is hashed once, the
hashes are dealt into bins, and a byte of each bin's least is kept. The share of places in which two
sketches agree estimates the share of runs that the texts have in common.

Sketches are stored, so nothing here may depend on the process, the machine, the model or the settings.
"""

import re
import string

import numpy as np

from spamguard.message.record import Message, once_per_message

SKETCH_BYTES = 64
NEAR = 0.6  # The likeness from which two messages are copies of one another.

MAX_CHARACTERS = 3000
MIN_BYTES = 80  # Some 18 English words or 40 Chinese characters. Different people write the same few words.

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
    text = own_text(message)
    letters = text.encode("ascii" if text.isascii() else _ENCODING).translate(_LOWER_CASE, _NOT_IN_WORDS)
    if len(letters) < MIN_BYTES:
        return None
    runs = np.ndarray((len(letters) - _RUN.itemsize + 1,), _RUN, letters, 0, (1,))
    hashes = (runs * _MULTIPLIER >> _HALF).astype(np.uint32)
    hashes.sort()
    # An empty bin borrows from the next.
    least = hashes.take(hashes.searchsorted(_BIN_STARTS), mode="wrap")
    return bytes(least.astype(np.uint8).data)
