"""Which messages the live model has learned, found without writing to the state folder."""

from spamguard.classifier.live_models import origin_of
from spamguard.db.database import has_database
from spamguard.home import Home
from spamguard.site import database
from spamguard.training.lessons import digest_in, unpacked_keys


def learned_digests(home: Home, version: str) -> set[bytes] | None:
    """None if the model came without the database that it was made from."""
    if not has_database(home):
        return None
    with database(home).look() as connection:
        origin = origin_of(connection, version)
    return {digest_in(key) for key in unpacked_keys(origin.lessons)} if origin else None
