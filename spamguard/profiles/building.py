"""Making a user's profile anew. Call these inside `writing`, with the change that calls for it."""

import numpy as np

from spamguard.fingerprints.text import SKETCH_BYTES
from spamguard.profiles import terms
from spamguard.profiles.extracts import rated_by
from spamguard.profiles.headings import is_heading
from spamguard.profiles.profile import RATED, Profile, encode, key_of
from spamguard.profiles.topics import topics_of
from spamguard.settings import Settings
from spamguard.store import profiles as store
from spamguard.store.connection import Connection
from spamguard.store.profiles import Stance
from spamguard.store.reports import SITE

_NO_SKETCH = bytes(SKETCH_BYTES)  # No likelier to match than any unrelated one.


def rebuild(connection: Connection, settings: Settings, user: str) -> None:
    """The result does not depend on the clock, nor on any report that has been taken back."""
    rated, named = rated_by(connection, user), store.words(connection, user)
    if not (rated or named):
        store.put(connection, user, None)
        return
    words = {stance: [word for word in named if named[word] is stance] for stance in Stance}
    struck = terms.hashed(terms.SEGMENTER.words(" ".join(words[Stance.STRUCK])))
    # What the postmaster's reports say of similar mail is the model's to learn, within its budget.
    has_topics = user != SITE and len(rated) > 1  # Nor could a single report win a vote.
    topics = topics_of(rated if has_topics else [], struck, settings.preferences.half_life_days)
    sketches = np.frombuffer(b"".join([one.extract.sketch or _NO_SKETCH for one in rated]), np.uint8)
    arrays = (
        np.array(
            [(key_of(one.digest), int(one.at), one.rating, one.extract.is_reply) for one in rated], RATED
        ),
        sketches.reshape(-1, SKETCH_BYTES).T,
        topics,
    )
    rows, columns, vectors = (memoryview(array.tobytes()) for array in arrays)
    has_headings = any(is_heading(one.digest) for one in rated)
    profile = Profile(rows, columns, vectors, words[Stance.WANTED], words[Stance.UNWANTED], has_headings)
    store.put(connection, user, encode(profile))


def erase(connection: Connection, user: str) -> None:
    """Once the user's reports are gone, this leaves nothing of the profile."""
    store.remove_words(connection, user, store.words(connection, user))
    store.drop_stale_extracts(connection, user)
    store.put(connection, user, None)
