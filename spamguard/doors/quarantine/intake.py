"""Putting mail into the quarantine, for the doors that can. The database is used off the event loop."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Iterable
from typing import TypeVar

from msgspec.structs import replace

from spamguard.doors import errands
from spamguard.doors.quarantine import passes
from spamguard.engine import Engine
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.policy.marks import enforced
from spamguard.store.connection import Connection
from spamguard.store.quarantine import Addressee, Arrival, Quarantine
from spamguard.verdict import Action, Verdict

LOCKED_SECONDS = 10  # A client is waiting, and Postfix allows 100 for the whole message.

T = TypeVar("T")

log = logging.getLogger("spamguard")


class Intake:
    def __init__(self, home: Home) -> None:
        self._home = home
        # What becomes of mail that cannot be held. A shared database that is away would defer it on every
        # machine at once, and for as long as it stays away.
        self.tags_instead = bool(home.database_url)

    async def honour_pass(self, message: bytes, verdicts: list[Verdict]) -> list[Verdict]:
        if token := passes.token_to_check(message, verdicts):
            return await asyncio.to_thread(passes.at_entrance, self._home, token, verdicts)
        return verdicts

    def wants(self, engine: Engine, recipient: str, verdict: Verdict) -> bool:
        """Whether to hold a message that is not being refused. Worse mail must not fare better."""
        action = enforced(verdict, engine.settings.marks)
        if action is Action.REJECT:
            return engine.policies.of(recipient).quarantine_at < math.inf
        return action is Action.QUARANTINE

    async def hold(
        self,
        engine: Engine,
        arrival: Arrival,
        recipients: Iterable[tuple[str, str, Verdict]],
        text: bytes,
    ) -> str | None:
        """For each (address, path, verdict). The id once the message is on disk, or None if it cannot be."""
        users = engine.policies.users
        addressees = [
            Addressee(address, users.of(address), path, _without_links(verdict))
            for address, path, verdict in recipients
        ]

        def add(connection: Connection) -> str:
            return Quarantine(connection).add(arrival, addressees, text)

        try:
            return await self._run(add, _remove)
        except (UserError, OSError) as error:
            fate = "tagged instead" if self.tags_instead else "deferred"
            log.error("cannot quarantine %s, so it is %s: %s", arrival.queue_id, fate, error)
            return None

    async def withdraw(self, message_id: str) -> None:
        """For a message that we do not accept after all, and so will see again."""
        try:
            await self._run(lambda connection: _remove(connection, message_id))
        except (UserError, OSError) as error:
            log.warning(
                "deferred mail stays in the quarantine as %s, and may be held twice: %s", message_id, error
            )

    async def _run(self, errand: errands.Errand[T], undo: Callable[[Connection, T], None] | None = None) -> T:
        """The wait for a thread counts too, or each message in line would add its wait to the next one's."""
        deadline = time.monotonic() + LOCKED_SECONDS
        return await asyncio.to_thread(
            lambda: errands.run(self._home, errand, undo, max(deadline - time.monotonic(), 0))
        )


def _remove(connection: Connection, message_id: str) -> None:
    quarantine = Quarantine(connection)
    quarantine.remove(quarantine.copies(message_id))


def _without_links(verdict: Verdict) -> Verdict:
    """They are in the text, and would be stored again for each recipient."""
    return replace(verdict, summary=replace(verdict.summary, links=()))
