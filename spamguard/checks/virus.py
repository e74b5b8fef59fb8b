"""Viruses, as clamd finds them. It is the first check, so no allow list, rule or pass comes before it.

Mail that clamd has not seen whole is deferred. The protocol is that of clamd(8).
"""

import logging
import re
import socket
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from spamguard.checks.check import Check, Found, Judgement, OnFailure, Pending, Scan, Title
from spamguard.db.revisions import Snapshots
from spamguard.errors import UserError
from spamguard.settings import table
from spamguard.settings.address import listening_address
from spamguard.settings.servers import Seconds
from spamguard.verdict import VIRUS, Action, Finding, Tier

MAX_SCANS = 8  # At one time in a worker; the rest wait their turn. Debian's clamd has 12 threads.
CHUNK_BYTES = 2**18
MAX_REPLY_BYTES = 1024
MAX_NAME_CHARACTERS = 100

NOT_SCANNED = "VIRUS_SCAN_FAILED"
_TRY_LATER = "4.7.1 The message could not be scanned for viruses, please retry"
_FOUND = re.compile(r"stream: (.+) FOUND")
_NOT_IN_A_NAME = re.compile(r"[^\w.:/-]", re.ASCII)

log = logging.getLogger("spamguard")

# Its own, so that a slow clamd keeps no query waiting. It has no thread until the first scan.
_scanning = ThreadPoolExecutor(MAX_SCANS, "clamd")


class VirusSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """Scanning for [viruses](content.md#viruses)."""

    clamd: Annotated[
        str | None,
        Meta(description="clamd's HOST:PORT, or the full path of its socket. Absent: nothing is scanned."),
    ] = None
    max_seconds: Annotated[
        Seconds, Meta(description="How long a message waits for clamd before it is deferred.")
    ] = 45.0

    def __post_init__(self) -> None:
        if self.clamd is not None:
            listening_address(self.clamd)


VIRUS_SCANNING = table("virus", VirusSettings)


class VirusCheck(Check):
    tier = Tier.RULES
    on_failure = OnFailure.DEFER
    sections = (VIRUS_SCANNING,)
    titles = (
        Title(VIRUS, "Contains a virus", "含有病毒"),
        Title(NOT_SCANNED, "Could not be scanned for viruses", "未能进行病毒扫描"),
    )

    def is_needed(self, stored: Snapshots) -> bool:
        return VIRUS_SCANNING.of(self.settings).clamd is not None

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Pending:
        return self._scanned(scan, len(judgements)) if scan.database else ()  # Only mail on its way.

    async def _scanned(self, scan: Scan, recipients: int) -> Found:
        own = VIRUS_SCANNING.of(self.settings)
        work = partial(Clamd(own.clamd or "", own.max_seconds).virus_in, scan.whole)
        try:
            if scan.is_cut:
                raise UserError("it is over max_message_bytes, or other large mail has taken its room")
            name = await scan.wait_for(work, _scanning)
        except UserError as error:
            log.warning("a message could not be scanned for viruses: %s", error)
            return [[Finding(NOT_SCANNED, 0.0, str(error), Action.DEFER, reply=_TRY_LATER)]] * recipients
        if not name:
            return ()
        reply = f"5.7.1 The message contains a virus: {name}"
        return [[Finding(VIRUS, 0.0, f"clamd found {name}", Action.REJECT, reply=reply)]] * recipients


class Clamd:
    """Its time runs from when it is made, for all that it is asked. Every failure is a UserError."""

    def __init__(self, address: str, seconds: float) -> None:
        self._address, self._seconds = listening_address(address), seconds
        self._deadline = time.monotonic() + seconds

    def version(self) -> str:
        return self._ask([b"zVERSION\0"])

    def virus_in(self, message: bytes) -> str:
        """Its name, fit for a reply, or "" if there is none."""
        reply = self._ask(_stream(message))
        if reply == "stream: OK":
            return ""
        if found := _FOUND.fullmatch(reply):
            return _NOT_IN_A_NAME.sub("_", found[1][:MAX_NAME_CHARACTERS])
        advice = "; raise StreamMaxLength in clamd.conf" * ("size limit" in reply)
        raise UserError(f"clamd at {self._address} answered {reply!r}{advice}")

    def _ask(self, request: Iterable[bytes]) -> str:
        try:
            with self._connect() as connection:
                with suppress(ConnectionError):  # It hangs up on too long a stream, and has said why.
                    for piece in request:
                        connection.settimeout(self._left())
                        connection.sendall(piece)
                return self._reply(connection)
        except TimeoutError:
            raise UserError(f"clamd at {self._address} gave no answer in {self._seconds:g} s") from None
        except OSError as error:
            raise UserError(f"clamd at {self._address}: {error.strerror or error}") from error

    def _connect(self) -> socket.socket:
        if not isinstance(self._address, Path):
            connection = socket.create_connection(self._address, self._left())
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return connection
        connection = socket.socket(socket.AF_UNIX)
        try:
            connection.settimeout(self._left())
            connection.connect(str(self._address))
        except OSError:
            connection.close()
            raise
        return connection

    def _reply(self, connection: socket.socket) -> str:
        reply = b""
        while b"\0" not in reply and len(reply) < MAX_REPLY_BYTES:
            connection.settimeout(self._left())
            if not (more := connection.recv(MAX_REPLY_BYTES)):
                raise ConnectionError("it hung up without an answer")
            reply += more
        return reply.partition(b"\0")[0].decode(errors="replace")

    def _left(self) -> float:
        if (seconds := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return seconds


def _stream(message: bytes) -> Iterator[bytes]:
    yield b"zINSTREAM\0"
    for start in range(0, len(message), CHUNK_BYTES):
        chunk = message[start : start + CHUNK_BYTES]
        yield len(chunk).to_bytes(4) + chunk
    yield bytes(4)
