"""The doors that the daemon can open. The supervisor and the workers know them from this list alone."""

import socket
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple, Protocol

from msgspec import structs

from spamguard.doors.live import LiveEngine
from spamguard.doors.milter import MilterDoor
from spamguard.doors.smtp import RelayDoor
from spamguard.doors.spamd import ReportDoor, SpamdDoor
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.settings.address import listening_address

if TYPE_CHECKING:
    from spamguard.console.door import ConsoleDoor

Overrides = Mapping[tuple[str, str], str | None]  # Values by table and key.


class Door(Protocol):
    async def start(self, listener: socket.socket) -> None:
        """Serve connections from a listening socket, which other workers share."""

    async def stop(self) -> None:
        """Take no more connections, and return once those in flight are done."""


class DoorKind(NamedTuple):
    name: str  # Also its flag.
    table: str  # Its table of settings. It is open if that has a `listen` address.
    make: Callable[[LiveEngine, Home], Door]
    check: Callable[[Settings], None]  # Raises UserError for settings that it must not run with.

    def address(self, settings: Settings) -> str | None:
        listen = getattr(settings, self.table).listen
        return str(listening_address(listen)) if listen else None


def _console_door() -> "type[ConsoleDoor]":
    """A daemon without a console loads none of its code."""
    from spamguard.console.door import ConsoleDoor

    return ConsoleDoor


CONSOLE = DoorKind(
    "console",
    "console",
    lambda live, home: _console_door()(live, home),
    lambda settings: _console_door().check(settings),
)
KINDS = (
    DoorKind("smtp", "relay", RelayDoor, RelayDoor.check),
    DoorKind("milter", "milter", MilterDoor, MilterDoor.check),
    DoorKind("spamd", "spamd", SpamdDoor, SpamdDoor.check),
    DoorKind("reports", "reports", ReportDoor, ReportDoor.check),
    CONSOLE,
)


def open_doors(settings: Settings) -> dict[DoorKind, str]:
    return {kind: address for kind in KINDS if (address := kind.address(settings))}


def fixed_at_start(settings: Settings) -> Overrides:
    """Those that no reload can change: the sockets', and the database."""
    return {("store", "url"): settings.store.url} | {
        (kind.table, key): value
        for kind in KINDS
        for key, value in structs.asdict(getattr(settings, kind.table)).items()
        if key in ("listen", "socket_group", "socket_mode")
    }


def overridden(settings: Settings, overrides: Overrides) -> Settings:
    for (table, key), value in overrides.items():
        changed = structs.replace(getattr(settings, table), **{key: value})
        settings = structs.replace(settings, **{table: changed})
    return settings
