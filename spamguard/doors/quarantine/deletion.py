"""Deleting quarantined mail for good, at somebody's word."""

from collections.abc import Iterable

from spamguard.doors.quarantine.history import record
from spamguard.settings import Settings
from spamguard.store.connection import Connection
from spamguard.store.quarantine import Copy, Quarantine

DELETING_SECONDS = 60


def delete(settings: Settings, connection: Connection, copies: Iterable[Copy]) -> list[Copy]:
    """Returns those that were deleted: a copy that is being released is left alone."""
    quarantine = Quarantine(connection)
    quarantine.remove(claimed := quarantine.claim(copies, DELETING_SECONDS))
    record(connection, settings, claimed, "deleted")
    return claimed
