"""The SMTP relay. It has no queue: the client hears 250 only once the next hop has said so.

A session is built up of commands (the loop), greeting (before any mail) and session (transactions).
delivery sends a message's copies on.
"""

import asyncio
import logging
import socket

from spamguard.errors import UserError
from spamguard.servers import Capacity, Service
from spamguard.servers.smtp.commands import Setup
from spamguard.servers.smtp.refusals import HopRefusals
from spamguard.servers.smtp.session import Session
from spamguard.settings import Settings
from spamguard.spool.retry import Retrier
from spamguard.spool.store import Spool

log = logging.getLogger("spamguard")

CLIENT_GRACE_SECONDS = 15.0  # For clients to finish the transactions that they have begun.
HOP_GRACE_SECONDS = 10.0  # After that, for the next hop to answer what it has been sent.


class RelayServer:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._settings = service.pipeline.settings.relay
        self._setup = Setup(self._settings)
        self._sessions: set[Session] = set()
        self._capacity, self._refusals = Capacity(), HopRefusals(service.record)
        self._retrier = Retrier(
            Spool(service.home), lambda: self._current_setup().hop, service.publish, "smtp"
        )

    @staticmethod
    def check(settings: Settings) -> None:
        """Raise UserError if the relay cannot or must not run with these settings."""
        Setup(settings.relay)

    async def start(self, listener: socket.socket) -> None:
        self._server = await asyncio.get_running_loop().create_server(
            lambda: Session(
                self._service, self._current_setup, self._sessions, self._capacity, self._refusals
            ),
            sock=listener,
            backlog=socket.SOMAXCONN,
        )
        self._retrying = asyncio.create_task(self._retrier.run())

    async def stop(self) -> None:
        """Stop accepting, and finish what is under way. Whatever is cut short was never acknowledged."""
        self._server.close()
        self._retrier.stop()
        await asyncio.sleep(0.01)  # Lets a connection that was just accepted join the others.
        tasks = [self._retrying, *(session.task for session in self._sessions)]
        for patiently, seconds in ((True, CLIENT_GRACE_SECONDS), (False, HOP_GRACE_SECONDS)):
            for session in self._sessions:
                session.stop(patiently=patiently)
            await asyncio.wait(tasks, timeout=seconds)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        self._setup.hop.close()

    def _current_setup(self) -> Setup:
        if (settings := self._service.pipeline.settings.relay) is not self._settings:
            self._settings = settings
            try:
                old, self._setup = self._setup, Setup(settings)
                old.hop.close()
            except UserError as error:
                log.error("the relay keeps its old settings: %s", error)
        return self._setup
