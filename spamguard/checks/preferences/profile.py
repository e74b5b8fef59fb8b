"""The form of a profile: a few arrays, each of which a message is compared with in one step."""

import msgspec
import numpy as np

from spamguard.checks.preferences.terms import TERM

TOPIC_TERMS = 32
FULL_WEIGHT = 255  # Weights are kept in a byte.

RATED = np.dtype([("key", "<u8"), ("at", "<u4"), ("rating", "u1"), ("is_reply", "?")])

# A topic is the mail from one sender, or through one list, that the user has rated the same way.
TOPIC = np.dtype(
    [
        ("terms", TERM, TOPIC_TERMS),
        ("weights", "u1", TOPIC_TERMS),  # TF-IDF, scaled to a vector of length FULL_WEIGHT.
        ("source", "<u8"),
        ("at", "<u4"),  # Of its newest report.
        ("strength", "<f4"),  # How many firm reports it was worth then.
        ("side", "i1"),  # -1 unwanted, 0 neither, 1 wanted.
        ("is_list", "?"),
        ("has_replies", "?"),
    ]
)


class Profile(msgspec.Struct, frozen=True, array_like=True):
    rated: memoryview  # RATED for each report, newest first.
    sketches: memoryview  # A column for each report: NumPy adds long rows much faster than short ones.
    topics: memoryview  # TOPIC for each.
    wanted_words: list[str]  # Those that the user added.
    unwanted_words: list[str]
    has_headings: bool = False  # Whether any report is of a sender and subject alone.


encode = msgspec.msgpack.encode
decode = msgspec.msgpack.Decoder(Profile).decode


def key_of(digest: bytes) -> int:
    return int.from_bytes(digest[:8])
