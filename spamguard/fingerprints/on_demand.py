"""For a command, which judges one message: fingerprints that are read only if that message is in doubt."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

from spamguard.fingerprints.reported import Fingerprints
from spamguard.fingerprints.voices import Voice
from spamguard.home import Home
from spamguard.store import fingerprints as store
from spamguard.store.connection import Connection
from spamguard.store.database import connect


@dataclass(frozen=True, eq=False, kw_only=True)
class OnDemand(Fingerprints):
    home: Home
    kinds: Collection[store.Kind] = ()

    @property
    def has_texts(self) -> bool:
        return "text" in self.kinds

    @property
    def has_images(self) -> bool:
        return "image" in self.kinds

    def image_reporters(self) -> set[str]:
        return self._read.image_reporters()

    def near_text(self, sketch: bytes) -> list[Voice]:
        return self._read.near_text(sketch)

    def near_image(self, image: int, max_distance: int) -> list[Voice]:
        return self._read.near_image(image, max_distance)

    def refreshed(self, connection: Connection) -> Fingerprints:
        return replace(self, kinds=store.kinds(connection))

    @cached_property
    def _read(self) -> Fingerprints:
        with connect(self.home) as connection:
            return Fingerprints().refreshed(connection)
