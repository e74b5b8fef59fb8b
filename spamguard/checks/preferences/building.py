"""Making a user's profile anew. Call these inside `writing`, with the change that calls for it."""

from collections.abc import Iterator

import numpy as np

from spamguard import reports
from spamguard.checks.near_copies.text import SKETCH_BYTES
from spamguard.checks.preferences import store, terms
from spamguard.checks.preferences.extracts import rated_by
from spamguard.checks.preferences.headings import is_heading
from spamguard.checks.preferences.profile import RATED, Profile, encode, key_of
from spamguard.checks.preferences.settings import PREFERENCES
from spamguard.checks.preferences.store import Stance
from spamguard.checks.preferences.topics import topics_of
from spamguard.db.connection import Connection
from spamguard.db.database import writing
from spamguard.db.store import Record, Store
from spamguard.reports import SITE
from spamguard.settings import Settings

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
    topics = topics_of(rated if has_topics else [], struck, PREFERENCES.of(settings).half_life_days)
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


def _rebuild_all(connection: Connection, settings: Settings) -> str:
    """This is how a change of settings reaches them. A user at a time, so that others can write."""
    users = reports.users(connection)
    for user in users:
        with writing(connection):
            rebuild(connection, settings, user)
    return f"{len(users):,} rebuilt"


def _export(connection: Connection, user: str) -> Iterator[Record]:
    for word, stance in store.words(connection, user).items():
        yield "profile word", {"word": word, "stance": stance}


def _erase(connection: Connection, user: str) -> dict[str, int]:
    """Once the user's reports are gone, this leaves nothing of the profile."""
    store.remove_words(connection, user, words := store.words(connection, user))
    store.drop_stale_extracts(connection, user)
    store.put(connection, user, None)
    return {"profile words": len(words)}


STORE = Store(store.MIGRATIONS, {"Profiles": _rebuild_all}, _export, _erase)
