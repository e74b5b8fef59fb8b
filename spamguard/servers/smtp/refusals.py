"""The senders and recipients that the next hop turns down, for the postmaster who looks for that mail.

A dictionary attack brings any number of them, so only some go into the history. The next hop's log has all.
"""

import time
from collections import Counter

from spamguard.durations import HOUR_SECONDS
from spamguard.envelope import Envelope
from spamguard.outcome import Outcome, Subscriber
from spamguard.smtp.replies import Reply

# For each worker in an hour. One client cannot use up the room of all.
MAX_RECORDED, MAX_RECORDED_OF_CLIENT = 300, 20


class HopRefusals:
    def __init__(self, record: Subscriber) -> None:
        self._record = record
        self._hour = 0.0
        self._by_client: Counter[str] = Counter()

    def note(self, envelope: Envelope, reply: Reply) -> None:
        now, counts, client = time.time(), self._by_client, envelope.client_address
        if (hour := now // HOUR_SECONDS) != self._hour:
            self._hour = hour
            counts.clear()
        if counts[client] < MAX_RECORDED_OF_CLIENT and counts.total() < MAX_RECORDED:
            counts[client] += 1
            result = f"{'refused' if reply.permanent else 'deferred'}: {reply}"
            self._record(Outcome("smtp", envelope, 0, (), result, now))
