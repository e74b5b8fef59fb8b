"""The fingerprints of all reports that stand, held in memory and brought up to date a little at a time."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from spamguard.checks.near_copies import store
from spamguard.checks.near_copies.shelves import ImageShelf, TextShelf
from spamguard.checks.near_copies.voices import Voice
from spamguard.db.connection import Connection
from spamguard.db.database import Database
from spamguard.db.revisions import Snapshot

MAX_UNMERGED = 2000  # Changes that are kept beside the large shelf, which is slow to index again.


@dataclass(frozen=True, eq=False)
class Fingerprints(Snapshot):
    """As of one revision."""

    revision: int = 0
    texts: TextShelf = field(default_factory=TextShelf.of)
    recent_texts: TextShelf = field(default_factory=TextShelf.of)
    images: ImageShelf = field(default_factory=ImageShelf.of)
    dropped: frozenset[int] = frozenset()  # Still on a shelf, but no longer standing.
    unread_in: Database | None = None  # A command reads them only if a message is in doubt,
    unread_kinds: Collection[store.Kind] = ()  # and until then knows only this.

    @classmethod
    def for_command(cls, database: Database, user: str | None) -> Self:
        return cls(unread_in=database)

    @cached_property
    def whole(self) -> "Fingerprints":
        if not self.unread_in:
            return self
        with self.unread_in.connect() as connection:
            return Fingerprints().refreshed(connection)

    @property
    def has_texts(self) -> bool:
        return bool(self.texts or self.recent_texts) or "text" in self.unread_kinds

    @property
    def has_images(self) -> bool:
        return bool(self.images) or "image" in self.unread_kinds

    def image_reporters(self) -> set[str]:
        """Who has reported spam with an image."""
        return self.images.spam_reporters

    def near_text(self, sketch: bytes) -> list[Voice]:
        return self.texts.near(sketch, self.dropped) + self.recent_texts.near(sketch, self.dropped)

    def near_image(self, image: int, max_distance: int) -> list[Voice]:
        """The reports of images whose hashes differ from this one in at most so many bits.

        There are none if anybody has had the image in good mail: it is then a logo or the like, which
        says nothing of the message around it.
        """
        voices = self.images.near(image, max_distance, self.dropped)
        return [] if any(voice.is_good for voice in voices) else voices

    def refreshed(self, connection: Connection) -> Self:
        if self.unread_in:
            return replace(self, unread_kinds=store.kinds(connection))
        old, new = self.revision, store.revision(connection)
        if new == old:
            return self
        if not old or not 0 < new - old < store.MAX_LAG:  # A restored database goes backwards.
            texts = TextShelf.of(store.added(connection, "text", 0, new))
            return type(self)(new, texts, images=ImageShelf.of(store.added(connection, "image", 0, new)))
        dropped = self.dropped.union(store.dropped(connection, old, new))
        recent = self.recent_texts.joined(TextShelf.of(store.added(connection, "text", old, new)), dropped)
        images = self.images.joined(ImageShelf.of(store.added(connection, "image", old, new)), dropped)
        if len(recent) + len(dropped) > MAX_UNMERGED:
            return type(self)(new, self.texts.joined(recent, dropped), images=images)
        return type(self)(new, self.texts, recent, images, dropped)
