"""Fingerprints in arrays that are never changed, and the search for those near a given one."""

import sys
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from spamguard.checks.near_copies.text import NEAR, SKETCH_BYTES
from spamguard.checks.near_copies.voices import Voice

MAX_PER_BAND = 200  # Bounds a search, however often a campaign was reported. The newest are taken.

_HEAD = [("id", "<i8"), ("reported_at", "<f8"), ("is_good", "?")]  # As in store.fingerprints.HEAD.
_BAND = np.dtype("<u4")
_HALF = np.uint64(32)
_GOOD = np.uint64(2**31)
_BAND_ENDS = np.array([[0], [2**32 - 1]], np.uint64)


class Shelf:
    ENTRY: ClassVar[np.dtype[np.void]]

    def __init__(self, users: NDArray[np.object_], entries: NDArray[np.void]) -> None:
        self._users, self._entries = users, entries

    @classmethod
    def of(cls, rows: Iterable[tuple[str, bytes]] = ()) -> Self:
        users, entries = [], bytearray()
        for user, entry in rows:
            users.append(sys.intern(user))
            entries += entry
        return cls(np.array(users, object), np.frombuffer(entries, cls.ENTRY))

    def __len__(self) -> int:
        return len(self._entries)

    def joined(self, newer: Self, dropped: Collection[int]) -> Self:
        entries = np.concatenate([self._entries, newer._entries])
        stands = np.isin(entries["id"], list(dropped), invert=True)
        entries = entries[stands]
        return type(self)(np.concatenate([self._users, newer._users])[stands], entries)

    def _voices(self, places: NDArray[Any], dropped: Collection[int]) -> list[Voice]:
        heads = self._entries[places][["id", "reported_at", "is_good"]].tolist()
        return [
            Voice(reported_at, user, is_good)
            for user, (number, reported_at, is_good) in zip(self._users[places], heads, strict=True)
            if number not in dropped
        ]


class ImageShelf(Shelf):
    ENTRY = np.dtype([*_HEAD, ("hash", "<u8")])

    @cached_property
    def spam_reporters(self) -> set[str]:
        return set(self._users[~self._entries["is_good"]])

    def near(self, image: int, max_distance: int, dropped: Collection[int]) -> list[Voice]:
        distances = np.bitwise_count(self._entries["hash"] ^ np.uint64(image))
        return self._voices(np.flatnonzero(distances <= max_distance), dropped)


class TextShelf(Shelf):
    """Only sketches that agree in a whole band of four bytes are compared.

    Of 16 bands, one does so for 9 in 10 sketches at a likeness of 0.6, and for 99 in 100 at 0.7.
    """

    ENTRY = np.dtype([*_HEAD, ("sketch", "u1", SKETCH_BYTES)])

    def __init__(self, users: NDArray[np.object_], entries: NDArray[np.void]) -> None:
        super().__init__(users, entries)
        # A key is a band and then its entry's place. Good reports sort last, so none is crowded out.
        keys = entries["sketch"].view(_BAND).astype(np.uint64)
        keys <<= _HALF
        keys |= (np.arange(len(entries), dtype=np.uint64) | entries["is_good"] * _GOOD)[:, np.newaxis]
        self._keys = keys.ravel()
        self._keys.sort()

    def near(self, sketch: bytes, dropped: Collection[int]) -> list[Voice]:
        if not len(self):
            return []
        bands = np.frombuffer(sketch, _BAND).astype(np.uint64) << _HALF
        starts, ends = self._keys.searchsorted(bands | _BAND_ENDS).tolist()
        if starts == ends:
            return []
        spans = zip(starts, ends, strict=True)
        keys = np.concatenate([self._keys[start:end][-MAX_PER_BAND:] for start, end in spans])
        places = np.unique(keys % _GOOD)
        agreeing = (self._entries["sketch"][places] == np.frombuffer(sketch, np.uint8)).sum(axis=1)
        return self._voices(places[agreeing >= NEAR * SKETCH_BYTES], dropped)
