"""The search for near copies among fingerprints, which are sketches of texts or hashes of images.

Campaigns search an index of the whole site's reports. A profile has few, so compares with them all.
"""

import math
import struct
import sys
from collections.abc import Collection, Iterable
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from spamguard.checks.near_copies.text import NEAR, SKETCH_BYTES
from spamguard.reports import Report

Medium = Literal["text", "image"]

MAX_SKETCH_DISTANCE = SKETCH_BYTES - math.ceil(NEAR * SKETCH_BYTES)  # Bytes that differ.
MAX_IMAGE_DISTANCE = 4  # Bits of 64. Copies stay within it, and other words in the same layout come to 8.
MAX_PER_BAND = 200  # Bounds a search, however often a campaign was reported. The newest are taken.

_HEAD = [("id", "<i8"), ("reported_at", "<f8"), ("is_good", "?")]
_ENTRIES = {
    "text": np.dtype([*_HEAD, ("fingerprint", "u1", (SKETCH_BYTES,))]),
    "image": np.dtype([*_HEAD, ("fingerprint", "<u8", (1,))]),
}
_BAND = np.dtype("<u4")
_HALF = np.uint64(32)
_GOOD = np.uint64(2**31)
_BAND_ENDS = np.array([[0], [2**32 - 1]], np.uint64)


class ReportedCopy(NamedTuple):
    reported_at: float
    user: str
    is_good: bool


def entry_of(number: int, report: Report, fingerprint: bytes) -> bytes:
    """One value, so that many can be laid end to end as an array."""
    return struct.pack("<qd?", number, report.reported_at, report.is_good) + fingerprint


def near_copies(medium: Medium, columns: NDArray[Any], fingerprint: bytes) -> NDArray[np.intp]:
    """The places of the fingerprints that are near this one, with the equal ones first.

    Each is a column, since NumPy adds long rows much faster than short ones.
    """
    own = np.ndarray((len(columns), 1), columns.dtype, fingerprint)
    if medium == "text":
        differences, most = (columns != own).view(np.uint8), MAX_SKETCH_DISTANCE
    else:
        differences, most = np.bitwise_count(columns ^ own), MAX_IMAGE_DISTANCE
    distances: NDArray[np.uint8] = np.add.reduce(differences, 0, np.uint8)
    (near,) = (distances <= most).nonzero()
    return near[np.argsort(distances[near] > 0, kind="stable")] if len(near) else near


class FingerprintIndex:
    """Never changed. All images are compared, but only the sketches that agree in a band of four bytes.

    Of 16 bands, one does so for 9 in 10 sketches at a likeness of 0.6, and for 99 in 100 at 0.7.
    """

    def __init__(self, medium: Medium, users: NDArray[np.object_], entries: NDArray[np.void]) -> None:
        self._medium, self._users, self._entries = medium, users, entries
        if medium == "text":
            # A key is a band and then its entry's place. Good reports sort last, so none is crowded out.
            keys = entries["fingerprint"].view(_BAND).astype(np.uint64)
            keys <<= _HALF
            keys |= (np.arange(len(entries), dtype=np.uint64) | entries["is_good"] * _GOOD)[:, np.newaxis]
            self._keys = keys.ravel()
            self._keys.sort()

    @classmethod
    def of(cls, medium: Medium, rows: Iterable[tuple[str, bytes]] = ()) -> Self:
        users, entries = [], bytearray()
        for user, entry in rows:
            users.append(sys.intern(user))
            entries += entry
        return cls(medium, np.array(users, object), np.frombuffer(entries, _ENTRIES[medium]))

    def __len__(self) -> int:
        return len(self._entries)

    def joined(self, newer: Self, dropped: Collection[int]) -> Self:
        entries = np.concatenate([self._entries, newer._entries])
        stands = np.isin(entries["id"], list(dropped), invert=True)
        entries = entries[stands]
        return type(self)(self._medium, np.concatenate([self._users, newer._users])[stands], entries)

    def spam_reporters(self, dropped: Collection[int]) -> set[str]:
        return set(self._users[~(self._entries["is_good"] | np.isin(self._entries["id"], list(dropped)))])

    def near(self, fingerprint: bytes, dropped: Collection[int]) -> list[ReportedCopy]:
        if not len(self):
            return []
        users, entries = self._users, self._entries
        if self._medium == "text":
            if (candidates := self._sharing_a_band(fingerprint)) is None:
                return []
            users, entries = users[candidates], entries[candidates]
        places = near_copies(self._medium, entries["fingerprint"].T, fingerprint)
        heads = entries[places][["id", "reported_at", "is_good"]].tolist()
        return [
            ReportedCopy(reported_at, user, is_good)
            for user, (number, reported_at, is_good) in zip(users[places], heads, strict=True)
            if number not in dropped
        ]

    def _sharing_a_band(self, sketch: bytes) -> NDArray[Any] | None:
        bands = np.frombuffer(sketch, _BAND).astype(np.uint64) << _HALF
        starts, ends = self._keys.searchsorted(bands | _BAND_ENDS).tolist()
        if starts == ends:
            return None
        spans = zip(starts, ends, strict=True)
        return np.unique(
            np.concatenate([self._keys[start:end][-MAX_PER_BAND:] for start, end in spans]) % _GOOD
        )
