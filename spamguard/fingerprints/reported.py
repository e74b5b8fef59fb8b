"""The fingerprints of all reports that stand, held in memory and brought up to date a little at a time."""

from dataclasses import dataclass, field

from spamguard.fingerprints.shelves import ImageShelf, TextShelf
from spamguard.fingerprints.voices import Voice
from spamguard.store import fingerprints as store
from spamguard.store.connection import Connection

MAX_UNMERGED = 2000  # Changes that are kept beside the large shelf, which is slow to index again.


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """As of one revision."""

    revision: int = 0
    texts: TextShelf = field(default_factory=TextShelf.of)
    recent_texts: TextShelf = field(default_factory=TextShelf.of)
    images: ImageShelf = field(default_factory=ImageShelf.of)
    dropped: frozenset[int] = frozenset()  # Still on a shelf, but no longer standing.

    @property
    def has_texts(self) -> bool:
        return bool(self.texts or self.recent_texts)

    @property
    def has_images(self) -> bool:
        return bool(self.images)

    def image_reporters(self) -> set[str]:
        """Who has reported spam with an image."""
        return self.images.spam_reporters

    def near_text(self, sketch: bytes) -> list[Voice]:
        return self.texts.near(sketch, self.dropped) + self.recent_texts.near(sketch, self.dropped)

    def near_image(self, image: int, max_distance: int) -> list[Voice]:
        """The reports of images whose hashes differ from this one in at most so many bits.

        There are none if anybody has had the image in good mail: it is then a logo or the like, which
        says nothing of the message around it. `checks.campaigns.Campaigns` turns voices into findings.
        """
        voices = self.images.near(image, max_distance, self.dropped)
        return [] if any(voice.is_good for voice in voices) else voices

    def refreshed(self, connection: Connection) -> "Fingerprints":
        old, new = self.revision, store.revision(connection)
        if new == old:
            return self
        if not old or not 0 < new - old < store.MAX_LAG:  # A restored database goes backwards.
            texts = TextShelf.of(store.added(connection, "text", 0, new))
            return Fingerprints(new, texts, images=ImageShelf.of(store.added(connection, "image", 0, new)))
        dropped = self.dropped.union(store.dropped(connection, old, new))
        recent = self.recent_texts.joined(TextShelf.of(store.added(connection, "text", old, new)), dropped)
        images = self.images.joined(ImageShelf.of(store.added(connection, "image", old, new)), dropped)
        if len(recent) + len(dropped) > MAX_UNMERGED:
            return Fingerprints(new, self.texts.joined(recent, dropped), images=images)
        return Fingerprints(new, self.texts, recent, images, dropped)
