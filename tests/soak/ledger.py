"""What was acknowledged, what has turned up, and the difference between them."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial

import dkim

from spamguard.quarantine.store import Quarantine
from spamguard.site import connect
from spamguard.spool.store import Spool
from tests.programs import wait_until
from tests.soak import mail


@dataclass
class Account:
    """One server's. A copy is one message for one recipient."""

    messages: int = 0
    rejected: int = 0
    retries: int = 0
    copies: int = 0
    delivered: int = 0
    quarantined: int = 0
    held: int = 0
    duplicates: int = 0
    by_next_hop: int = 0  # Of those delivered.
    lost: list = field(default_factory=list)


class Ledger:
    """Any thread may write to it, since each entry is one append to a list."""

    def __init__(self, has_clamd=False):
        self.acknowledged, self.rejected, self.retried, self.problems = [], [], [], []
        self._found, self.relayed = [], []
        self.events = []  # Each by its name, to show which paths the mail has taken.
        self.key_record, self._has_clamd = b"", has_clamd

    def refuse(self, number, reply):
        if self._is_known_virus(number):
            self.events.append("viruses refused")
        elif mail.recipients_of(number) != mail.REJECTING:
            self.problems.append(f"message {number} was refused for good: {reply}")
        self.rejected.append(number)

    def find(self, place, text, recipients):
        number = mail.number_if_whole(text)
        if number is None:
            self.problems.append(f"a damaged message was {place}: {text[:400]!r}")
        elif not set(recipients) <= set(mail.recipients_of(number)):
            self.problems.append(f"message {number} was {place} for {recipients}")
        else:
            self._found.extend([(place, number, recipient) for recipient in recipients])
            self._inspect(place, number, text)

    def _inspect(self, place, number, text):
        kind, marks = mail.kind_of(number), text.partition(b"X-Number:")[0]
        if kind == mail.OUTGOING:
            if dkim.verify(text, dnsfunc=lambda *_, **__: self.key_record):
                self.events.append("signatures verified")
            else:
                self.problems.append(f"message {number} was {place} without a valid signature: {marks!r}")
        elif kind == mail.WITH_DOCUMENT and place == "delivered":
            self.events.append("documents read" if b"RULE_POINTS" in marks else "documents unread")
        # spamd can only say so.
        elif self._is_known_virus(number) and not (mail.server_of(number) == "spamd" and b"VIRUS" in marks):
            self.problems.append(f"message {number} was {place} with its virus: {marks!r}")

    def _is_known_virus(self, number):
        return self._has_clamd and mail.kind_of(number) == mail.INFECTED

    def find_at_next_hop(self, text, recipients):
        self.find("delivered", text, recipients)
        if (number := mail.number_if_whole(text)) is not None:
            self.relayed.extend([number] * len(recipients))

    def search_spool(self, home):
        """Once, when its daemon has stopped."""
        held = Spool(home)

        def has_searched(name):
            """A killed worker may hold its claim a moment longer than its supervisor lives."""
            with held.claim(name) as claimed:
                if claimed:
                    copy, text = claimed
                    self.find("held", text, [mail.address_in(one.path) for one in copy.recipients])
                return claimed or name not in held.list()

        for name in held.list():
            wait_until(partial(has_searched, name))

    def search_quarantine(self, home):
        with connect(home) as connection:
            if not home.database_url and (
                state := connection.execute("PRAGMA integrity_check").fetchall()
            ) != [("ok",)]:
                self.problems.append(f"the database is damaged: {state}")
            quarantine = Quarantine(connection)
            for copy in quarantine.copies():
                self.find("quarantined", quarantine.text(copy.id), [copy.to.recipient])

    def account(self, server):
        def ours(numbers):
            return [number for number in numbers if mail.server_of(number) == server]

        found = [entry for entry in self._found if mail.server_of(entry[1]) == server]
        times = Counter((number, recipient) for _, number, recipient in found)
        acknowledged, rejected = ours(self.acknowledged), ours(self.rejected)
        owed = [(number, recipient) for number in acknowledged for recipient in mail.recipients_of(number)]
        return Account(
            messages=len(acknowledged) + len(rejected),
            rejected=len(rejected),
            retries=len(ours(self.retried)),
            copies=len(owed),
            **Counter(place for place, _, _ in found),
            duplicates=len(found) - len(times),
            by_next_hop=len(ours(self.relayed)),
            lost=[copy for copy in owed if copy not in times],
        )
