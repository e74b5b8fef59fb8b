"""Deleting quarantined mail for good, at somebody's word or once its time is up."""

from collections.abc import Iterable

from spamguard.batches import in_batches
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


def expire(settings: Settings, connection: Connection) -> int:
    """Returns how many copies were past their time."""
    quarantine = Quarantine(connection)
    due = quarantine.past_their_time(settings.quarantine.keep_days)
    for batch in in_batches(due):
        for copy in batch:
            quarantine.remove([copy])  # One at a time, so that arriving mail never waits long.
        record(connection, settings, batch, "expired")
    return len(due)
