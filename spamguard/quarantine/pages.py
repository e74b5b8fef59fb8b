"""The quarantine a page at a time. Only the copies that are shown are read."""

from collections.abc import Sequence
from dataclasses import dataclass

from spamguard.db.connection import Connection
from spamguard.history import HistoryEntry
from spamguard.quarantine.store import Copy, Quarantine
from spamguard.verdict import Action

_RECORDED_WITHIN_SECONDS = 900  # Of being held: the other recipients' copies are sent in between.
_MAX_NAMESAKES = 20  # Mail for the same recipient that may have been held in between.


@dataclass(frozen=True)
class QuarantineView:
    """What is held for one user, under any of these names, or with None for everybody."""

    connection: Connection
    names: Sequence[str] | None

    def count(self) -> int:
        whose, values = self._whose()
        query = f"SELECT count(*) FROM quarantined_copies WHERE {whose}"
        return int(self.connection.execute(query, values).fetchone()[0])

    def newest(self, limit: int, skipped: int) -> list[Copy]:
        return self._newest("TRUE", [], limit, skipped)

    def id_of(self, entry: HistoryEntry) -> str | None:
        """Of the message whose arrival this entry of the history records, if it is still held."""
        holds = (Action.QUARANTINE, Action.REJECT)  # What cannot be refused may be held instead.
        if recipient := next((to.address for to in entry.recipients if to.action in holds), None):
            values = [recipient, entry.at - _RECORDED_WITHIN_SECONDS, entry.at]
            for copy in self._newest("recipient = ? AND held_at BETWEEN ? AND ?", values, _MAX_NAMESAKES):
                subject = copy.to.verdict.summary.subject  # The history clips a long one.
                if copy.arrival.queue_id == entry.queue_id and subject.startswith(entry.subject):
                    return copy.id
        return None

    def copies(self, message_id: str) -> list[Copy]:
        copies = Quarantine(self.connection).copies
        if self.names is None:
            return copies(message_id)
        return [copy for name in self.names for copy in copies(message_id, name)]

    def _newest(self, condition: str, values: Sequence[object], limit: int, skipped: int = 0) -> list[Copy]:
        whose, names = self._whose()
        # CROSS JOIN makes SQLite begin with the newest messages, instead of sorting everybody's copies.
        join = "CROSS JOIN" if self.names is None else ","
        rows = self.connection.execute(
            f"SELECT id, user_name, recipient FROM quarantined_messages {join} quarantined_copies "
            f"WHERE id = message_id AND {whose} AND {condition} "
            "ORDER BY held_at DESC, id DESC, recipient LIMIT ? OFFSET ?",
            [*names, *values, limit, skipped],
        ).fetchall()
        copies = Quarantine(self.connection).copies
        return [copy for held, user, to in rows for copy in copies(held, user) if copy.to.recipient == to]

    def _whose(self) -> tuple[str, list[str]]:
        if self.names is None:
            return "TRUE", []
        return f"user_name IN ({', '.join('?' * len(self.names))})", [*self.names]
