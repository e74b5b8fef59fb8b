"""The [relay], [milter], [spamd] and [reports] tables."""

import ipaddress
import re
from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta, Struct

from spamguard.durations import DAY_SECONDS
from spamguard.settings.address import LOOPBACK_NETWORKS, Address, listening_address

DOMAIN = re.compile(r"[\w-]+(?:\.[\w-]+)*")

Seconds = Annotated[float, Meta(gt=0, le=DAY_SECONDS)]  # The upper bound keeps out TOML's `inf`.

_IDLE_TIMEOUT = Meta(description="Seconds that a client may stay silent, or leave a reply unread.")


def check_domains(key: str, domains: Iterable[str]) -> None:
    for domain in domains:
        if not DOMAIN.fullmatch(domain):
            raise ValueError(
                f"{key} has {domain!r}, which is not a domain; list each in full, like example.com"
            )


def check_networks(networks: Iterable[str]) -> None:
    for network in networks:
        ipaddress.ip_network(network, strict=False)


class RelaySettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The SMTP relay."""

    listen: Annotated[
        str | None,
        Meta(description="HOST:PORT to take mail on; `--smtp` overrides it."),
    ] = None
    next_hop: Annotated[
        str | None, Meta(description="HOST:PORT of the server that gets the mail; `--next-hop` overrides it.")
    ] = None
    accept_domains: Annotated[
        tuple[str, ...],
        Meta(description="The only domains to take mail for. Required before listening beyond loopback."),
    ] = ()
    trusted_networks: Annotated[
        tuple[str, ...],
        Meta(
            description="Our own servers. They may send XFORWARD or PROXY, and we believe their `Received`."
        ),
    ] = LOOPBACK_NETWORKS
    after_queue: Annotated[
        bool, Meta(description="The mail is already queued (`content_filter`), so tag instead of rejecting.")
    ] = False
    proxy_protocol: Annotated[
        bool,
        Meta(
            description="Every connection starts with a PROXY header, and must come from a trusted network."
        ),
    ] = False
    hostname: Annotated[
        str | None,
        Meta(description="Our name in greetings and `Received`. Absent: this machine's host name."),
    ] = None
    tls_certificate: Annotated[
        str | None,
        Meta(description="A PEM file with the certificate chain. With it, clients are offered STARTTLS."),
    ] = None
    tls_key: Annotated[
        str | None, Meta(description="A PEM file with the private key, if that is not in `tls_certificate`.")
    ] = None
    next_hop_tls: Annotated[
        Literal["none", "encrypt", "verify"],
        Meta(description="Require STARTTLS of the next hop; `verify` also checks its certificate and name."),
    ] = "none"
    next_hop_ca: Annotated[
        str | None,
        Meta(description="A PEM file of the authorities that `verify` trusts. Absent: the system's."),
    ] = None
    max_message_bytes: Annotated[
        int, Meta(ge=2**16, description="Larger mail is refused. Keep it above the mail server's own limit.")
    ] = 64 * 2**20
    max_recipients: Annotated[
        int,
        Meta(ge=1, description="Recipients of one message; the sender is told to send the rest separately."),
    ] = 1000
    max_connections: Annotated[
        int, Meta(ge=1, description="Clients at one time, for each worker: see [limits](limits.md).")
    ] = 200
    max_connections_per_client: Annotated[
        int, Meta(ge=1, description="How many of those may come from one address outside `trusted_networks`.")
    ] = 50
    client_timeout: Annotated[
        Seconds, Meta(description="Seconds that a client may take for a command, or for 64 KiB of a message.")
    ] = 300.0
    next_hop_timeout: Annotated[
        Seconds, Meta(description="Seconds that the next hop may take to connect or to answer a command.")
    ] = 60.0
    next_hop_data_timeout: Annotated[
        Seconds, Meta(description="Seconds that the next hop may take to accept a message's text.")
    ] = 540.0

    def __post_init__(self) -> None:
        for address in (self.listen, self.next_hop):
            if address is not None:
                Address.parse(address)
        check_networks(self.trusted_networks)
        check_domains("accept_domains", self.accept_domains)
        if self.hostname is not None and not (self.hostname.isascii() and DOMAIN.fullmatch(self.hostname)):
            raise ValueError(f"{self.hostname!r} is not a host name; write it like mx.example.com")
        if self.tls_key and not self.tls_certificate:
            raise ValueError("tls_key needs tls_certificate")
        if self.next_hop_ca and self.next_hop_tls != "verify":
            raise ValueError('next_hop_ca needs next_hop_tls = "verify"')


class ListenerSettings(Struct, frozen=True, forbid_unknown_fields=True):
    listen: Annotated[str | None, Meta(description="HOST:PORT, or the full path of a Unix socket.")] = None
    socket_group: Annotated[
        str | None, Meta(description="The group, by name or number, whose members may use the Unix socket.")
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
        int, Meta(ge=1, description="Clients at one time, for each worker: see [limits](limits.md).")
    ] = 1000
    idle_timeout: Annotated[Seconds, _IDLE_TIMEOUT] = 300.0

    def __post_init__(self) -> None:
        if self.listen is not None:
            listening_address(self.listen)
        if self.socket_mode is not None and not re.fullmatch(r"0?[0-7]{3}", self.socket_mode):
            raise ValueError(f'{self.socket_mode!r} is not a mode; write it like socket_mode = "0660"')
        check_networks(self.allowed_networks)


class MilterSettings(ListenerSettings, frozen=True, forbid_unknown_fields=True):
    """The milter, for Postfix and Sendmail. `--milter` overrides `listen`."""

    # The mail server says nothing to us for as long as its own client takes to upload a message.
    idle_timeout: Annotated[Seconds, _IDLE_TIMEOUT] = 7200.0
    max_message_bytes: Annotated[
        int,
        Meta(
            ge=2**16,
            description="A larger message is judged on this much of its start, and cannot be quarantined.",
        ),
    ] = 64 * 2**20
    next_hop: Annotated[
        str | None,
        Meta(
            description="HOST:PORT of the server for [separate copies](protocols.md#separate-copies). "
            "Absent: a message's recipients share one copy."
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.next_hop is not None:
            Address.parse(self.next_hop)


class SpamdSettings(ListenerSettings, frozen=True, forbid_unknown_fields=True):
    """The spamd protocol, for Exim and spamc. `--spamd` overrides `listen`."""

    max_message_bytes: Annotated[
        int, Meta(ge=2**16, description="A larger request fails. Keep it above the mail server's own limit.")
    ] = 64 * 2**20
    tell_over_tcp: Annotated[
        bool, Meta(description="Take reports over TCP, where any allowed client can speak for any user.")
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
