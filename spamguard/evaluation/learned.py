"""Which messages the live model has learned, found without writing to the state folder."""

from spamguard.home import Home
from spamguard.learning.lessons import digest_in, unpacked_keys
from spamguard.store.database import has_database, looking
from spamguard.store.models import origin_of


def learned_digests(home: Home, version: str) -> set[bytes] | None:
    """None if the model came without the database that it was made from."""
    if not has_database(home):
        return None
    with looking(home) as connection:
        origin = origin_of(connection, version)
    return {digest_in(key) for key in unpacked_keys(origin.lessons)} if origin else None
