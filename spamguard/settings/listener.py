"""The [milter], [spamd] and [reports] tables."""

import ipaddress
import re
from typing import Annotated

from msgspec import Meta, Struct

from spamguard.settings.address import LOOPBACK_NETWORKS, listening_address
from spamguard.settings.relay import Seconds

_IDLE_TIMEOUT = Meta(description="Seconds that a client may stay silent, or leave a reply unread.")


class ListenerSettings(Struct, frozen=True, forbid_unknown_fields=True):
    listen: Annotated[
        str | None,
        Meta(description="HOST:PORT, or the full path of a Unix socket."),
    ] = None
    socket_group: Annotated[
        str | None,
        Meta(description="The group, by name or number, whose members may use the Unix socket."),
    ] = None
    socket_mode: Annotated[
        str | None,
        Meta(description='The Unix socket\'s mode. Absent: `"0660"` with `socket_group`, else `"0600"`.'),
    ] = None
    allowed_networks: Annotated[
        tuple[str, ...],
        Meta(description="The only clients served over TCP. Must be set before listening beyond loopback."),
    ] = LOOPBACK_NETWORKS
    max_connections: Annotated[
        int,
        Meta(ge=1, description="Clients at one time, for each worker: see [limits](limits.md)."),
    ] = 1000
    idle_timeout: Annotated[Seconds, _IDLE_TIMEOUT] = 300.0

    def __post_init__(self) -> None:
        if self.listen is not None:
            listening_address(self.listen)
        if self.socket_mode is not None and not re.fullmatch(r"0?[0-7]{3}", self.socket_mode):
            raise ValueError(f'{self.socket_mode!r} is not a mode; write it like socket_mode = "0660"')
        for network in self.allowed_networks:
            ipaddress.ip_network(network, strict=False)


class MilterSettings(ListenerSettings, frozen=True, forbid_unknown_fields=True):
    """The milter, for Postfix and Sendmail. `--milter` overrides `listen`."""

    # The mail server says nothing to us for as long as its own client takes to upload a message.
    idle_timeout: Annotated[Seconds, _IDLE_TIMEOUT] = 7200.0


class SpamdSettings(ListenerSettings, frozen=True, forbid_unknown_fields=True):
    """The spamd protocol, for Exim and spamc. `--spamd` overrides `listen`."""

    max_message_bytes: Annotated[
        int,
        Meta(ge=2**16, description="A larger request fails. Keep it above the mail server's own limit."),
    ] = 64 * 2**20
    tell_over_tcp: Annotated[
        bool,
        Meta(description="Take reports over TCP, where any allowed client can speak for any user."),
    ] = False


class ReportSettings(SpamdSettings, frozen=True, forbid_unknown_fields=True):
    """What users [report](learning.md), and the socket that takes reports. `--reports` overrides `listen`."""

    trusted_accounts: Annotated[
        tuple[str, ...],
        Meta(
            description="Accounts, by name or number, that may report for any user through a Unix socket. "
            "So may root and spamguard's own account. Any other speaks only for itself."
        ),
    ] = ("vmail",)
    keep_days: Annotated[int, Meta(ge=1, le=36_500, description="How long a report stands.")] = 365
    max_per_user: Annotated[
        int,
        Meta(ge=1, le=100_000, description="The reports kept of one user. One more displaces the oldest."),
    ] = 2000
