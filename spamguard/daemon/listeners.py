"""The servers that the daemon can run, and the sockets that the supervisor opens for its workers."""

import contextlib
import errno
import grp
import os
import socket
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec import structs

from spamguard.errors import UserError
from spamguard.servers import Service
from spamguard.servers.milter import MilterServer
from spamguard.servers.smtp import RelayServer
from spamguard.servers.spamd import ReportServer, SpamdServer
from spamguard.settings import Settings
from spamguard.settings.address import Address, listening_address
from spamguard.settings.servers import ListenerSettings, RelaySettings

Overrides = Mapping[tuple[str, str], str | None]  # Values by table and key.

BACKLOG = 1024  # Connections that can wait while a worker is busy or being replaced.
_TCP_ADVICE = {
    errno.EADDRINUSE: "stop the program that uses it, or choose another port",
    errno.EACCES: "ports below 1024 need root or CAP_NET_BIND_SERVICE",
}
_UNIX_ADVICE = {
    errno.EADDRINUSE: "stop the program that uses it, or choose another path",
    errno.EEXIST: "it is not a socket, so move it away or choose another path",
    errno.ENOENT: "make its folder first",
    errno.EPERM: "this account must own the folder and be a member of socket_group",
    0: "choose a shorter one",  # Python's own refusal of a long path has no number.
}


class RunningServer(Protocol):
    async def start(self, listener: socket.socket) -> None:
        """Serve connections from a listening socket, which other workers share."""

    async def stop(self) -> None:
        """Take no more connections, and return once those in flight are done."""


class ServerKind(NamedTuple):
    name: str  # Also its flag.
    table: str  # Its table of settings. It is open if that has a `listen` address.
    make: Callable[[Service], RunningServer]
    check: Callable[[Settings], None]  # Raises UserError for settings that it must not run with.

    is_for_mail: bool = True  # If not, it runs in a process of its own, which gives way to mail.

    def address(self, settings: Settings) -> str | None:
        listen = getattr(settings, self.table).listen
        return str(listening_address(listen)) if listen else None


MAIL_SERVERS = (
    ServerKind("smtp", "relay", RelayServer, RelayServer.check),
    ServerKind("milter", "milter", MilterServer, MilterServer.check),
    ServerKind("spamd", "spamd", SpamdServer, SpamdServer.check),
    ServerKind("reports", "reports", ReportServer, ReportServer.check),
)


def open_servers(kinds: Sequence[ServerKind], settings: Settings) -> dict[ServerKind, str]:
    return {kind: address for kind in kinds if (address := kind.address(settings))}


def fixed_at_start(kinds: Sequence[ServerKind], settings: Settings) -> Overrides:
    """Those that no reload can change: the sockets', and the database."""
    return {("store", "url"): settings.store.url} | {
        (kind.table, key): value
        for kind in kinds
        for key, value in structs.asdict(getattr(settings, kind.table)).items()
        if key in ("listen", "socket_group", "socket_mode")
    }


def overridden(settings: Settings, overrides: Overrides) -> Settings:
    for (table, key), value in overrides.items():
        changed = structs.replace(getattr(settings, table), **{key: value})
        settings = structs.replace(settings, **{table: changed})
    return settings


@contextlib.contextmanager
def listening(server: str, settings: RelaySettings | ListenerSettings) -> Iterator[socket.socket]:
    address = listening_address(settings.listen or "")
    with contextlib.ExitStack() as stack:
        try:
            if isinstance(address, Address):
                advice, otherwise = _TCP_ADVICE.get, "give an address of this machine"
                listener = stack.enter_context(_tcp(address))
            else:
                assert isinstance(settings, ListenerSettings)  # The relay's settings allow no path.
                advice, otherwise = _UNIX_ADVICE.get, "choose a folder that this account may write to"
                listener = stack.enter_context(_unix(address, settings))
        except OSError as error:
            cause = (error.strerror or str(error)).partition(" (while")[0]
            raise UserError(
                f"cannot listen for {server} on {address}: {cause}; {advice(error.errno or 0, otherwise)}"
            ) from error
        yield listener


def _tcp(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    return socket.create_server(address, family=family, backlog=BACKLOG)


@contextlib.contextmanager
def _unix(path: Path, settings: ListenerSettings) -> Iterator[socket.socket]:
    group = _group_number(settings.socket_group) if settings.socket_group else -1
    mode = settings.socket_mode or ("0660" if settings.socket_group else "0600")
    _remove_if_stale(path)
    with socket.socket(socket.AF_UNIX) as listener:
        umask = os.umask(0o777)  # Nobody has any right to the file until it has its group.
        try:
            listener.bind(str(path))
        finally:
            os.umask(umask)
        ours = path.lstat()
        try:
            os.lchown(path, -1, group)
            path.chmod(int(mode, 8))
            listener.listen(BACKLOG)
            yield listener
        finally:
            with contextlib.suppress(OSError):
                if os.path.samestat(path.lstat(), ours):  # Another daemon's may be there by now.
                    path.unlink()


def _group_number(group: str) -> int:
    try:
        return grp.getgrnam(group).gr_gid
    except (KeyError, ValueError):
        if group.isdecimal() and int(group) < 2**31:
            return int(group)
        raise UserError(f"there is no group {group!r}; correct socket_group") from None


def _remove_if_stale(path: Path) -> None:
    """A daemon that was killed leaves its socket behind. Anything else at the path is not ours to remove."""
    if not os.path.lexists(path):
        return
    if not stat.S_ISSOCK(path.lstat().st_mode):
        raise OSError(errno.EEXIST, os.strerror(errno.EEXIST))
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)  # A live socket with a full backlog would keep us waiting.
        if probe.connect_ex(str(path)) == errno.ECONNREFUSED:
            path.unlink()
