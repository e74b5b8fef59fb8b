"""The history: an entry for each message that a door has finished with.

Writing:   entries (and their expiry); index, which later sums up the full spans with the help of counts.
Reading:   search, tallies (figures over time), senders (who has had mail from whom).
One user:  users (export and erasure).
"""

from spamguard.store.history.entries import (
    MAX_FIELD_CHARACTERS,
    Entry,
    Finished,
    HistoryWriter,
    Recipient,
    expire,
    expire_some,
)

__all__ = ["MAX_FIELD_CHARACTERS", "Entry", "Finished", "HistoryWriter", "Recipient", "expire", "expire_some"]
