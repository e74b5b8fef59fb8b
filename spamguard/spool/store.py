"""Copies that we have acknowledged and the next hop has not yet taken.

Each is one file: a line of JSON with the envelope, then the message. Only a delivery or the postmaster
removes one. Whoever works on a copy locks its file, and the kernel unlocks it if that process dies.
"""

import contextlib
import fcntl
import json
import os
import re
import secrets
import time
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from spamguard.files import make_folder, replace_whole, sync_folder
from spamguard.home import Home
from spamguard.verdict import Verdict

HANDOVER_SECONDS = 10.0  # For which a new copy of the milter's is left to the worker that made it.
MAX_DELAY_SECONDS = 900.0  # Between attempts.

_NAME = re.compile(r"[0-9a-f]{16}")


class SpooledRecipient(Struct, frozen=True):
    path: str  # As in RCPT: the address in angle brackets, then any parameters.
    reply: str  # The next hop's latest word.
    refused: bool  # For good, so it is not tried again until the postmaster says so.


class SpooledCopy(Struct, frozen=True):
    queue_id: str
    sender: str  # As in MAIL.
    recipients: tuple[SpooledRecipient, ...]
    origin: dict[str, str]  # The client, as XFORWARD attributes.
    held_at: float
    retry_at: float
    attempts: int = 1
    verdict: Verdict | None = None  # For the history.
    server: str = "smtp"  # Whose next hop it is for.

    @property
    def refused(self) -> bool:
        return any(recipient.refused for recipient in self.recipients)

    @property
    def is_due(self) -> bool:
        # A longer wait than we ever ask for was set by a clock that has been put back since.
        is_waiting = 0 < self.retry_at - time.time() <= MAX_DELAY_SECONDS
        return not is_waiting and not all(recipient.refused for recipient in self.recipients)

    @property
    def is_new(self) -> bool:
        """It is on its way for the first time, which is no cause for alarm."""
        return not self.attempts and not self.is_due


class Spool:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._folder = home.spool

    def list(self) -> dict[str, SpooledCopy | None]:
        """Every copy by name, oldest first. None stands for a file that cannot be read."""
        copies: dict[str, SpooledCopy | None] = {}
        for path in sorted(self._folder.iterdir()) if self._folder.exists() else ():
            if _NAME.fullmatch(path.name):
                try:
                    with path.open("rb") as file:
                        copies[path.name] = _decode(file.readline())
                except FileNotFoundError:
                    continue  # Delivered a moment ago.
                except (OSError, ValueError):
                    copies[path.name] = None
        return copies

    def count_waiting(self) -> int:
        return sum(not (copy and copy.is_new) for copy in self.list().values())

    def add(self, copy: SpooledCopy, text: bytes) -> str:
        """Returns the copy's name, once it would survive a power cut."""
        self._home.create()
        make_folder(self._folder)
        sync_folder(self._home.folder)
        name = f"{int(copy.held_at):08x}{secrets.token_hex(4)}"
        self.write(name, copy, text)
        return name

    @contextlib.contextmanager
    def claim(self, name: str) -> Iterator[tuple[SpooledCopy, bytes] | None]:
        """The copy and its text, ours alone until we write or remove it. None if it is gone or taken."""
        path = self._folder / name
        with contextlib.ExitStack() as stack:
            claimed = None
            with contextlib.suppress(FileNotFoundError, BlockingIOError):
                file = stack.enter_context(path.open("rb"))
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # The last holder may have replaced or removed the file between our opening and locking it.
                if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                    claimed = _decode(file.readline()), file.read()
            yield claimed

    def write(self, name: str, copy: SpooledCopy, text: bytes) -> None:
        # The standard encoder, because an address that is not UTF-8 holds lone surrogates.
        replace_whole(self._folder / name, [json.dumps(msgspec.to_builtins(copy)).encode(), b"\n", text])

    def remove(self, name: str) -> None:
        (self._folder / name).unlink()
        sync_folder(self._folder)


def _decode(line: bytes) -> SpooledCopy:
    return msgspec.convert(json.loads(line), SpooledCopy)
