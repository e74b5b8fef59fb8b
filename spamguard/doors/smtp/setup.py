"""The [relay] settings made ready for use, or refused if the relay cannot or must not run with them."""

import contextlib
import re
import socket
import ssl
from collections.abc import Iterator

from spamguard.doors.smtp.access import Access
from spamguard.doors.smtp.hop import HopError
from spamguard.doors.smtp.pool import NextHop
from spamguard.doors.tls import server_context
from spamguard.errors import UserError
from spamguard.settings.address import Address
from spamguard.settings.relay import RelaySettings

EVERY_INTERFACE = ("0.0.0.0", "::")


class Setup:
    def __init__(self, settings: RelaySettings) -> None:
        _check_addresses(settings)
        self.settings = settings
        self.hostname = _hostname(settings)
        self.access = Access(settings)
        self.tls = _server_tls(settings)
        self.hop = next_hop(settings)


async def probe_next_hop(settings: RelaySettings) -> str:
    """Say hello to the next hop as the relay would, and return its greeting. UserError if that fails."""
    hop = next_hop(settings)
    try:
        connection = await hop.connect()
    except HopError as error:
        raise UserError(f"next hop {hop.address}: {error}") from error
    connection.close()
    return connection.greeting


def _check_addresses(settings: RelaySettings) -> None:
    if not settings.next_hop:
        raise UserError("The relay has no next hop: give --next-hop HOST:PORT, or set next_hop in [relay].")
    if not settings.listen:
        return
    listen, hop = Address.parse(settings.listen), Address.parse(settings.next_hop)
    if not settings.accept_domains and (settings.proxy_protocol or not listen.is_loopback):
        raise UserError(
            f"Other machines could send mail anywhere through {listen}: "
            'list your domains in [relay], as in accept_domains = ["example.com"].'
        )
    hosts = {address.host.replace("localhost", "127.0.0.1") for address in (listen, hop)}
    if listen.port == hop.port and (len(hosts) == 1 or (listen.host in EVERY_INTERFACE and hop.is_loopback)):
        raise UserError(f"The next hop {hop} is the relay itself: give the mail server's address.")


def _hostname(settings: RelaySettings) -> str:
    return settings.hostname or re.sub(r"[^A-Za-z0-9.-]", "-", socket.gethostname())


def _server_tls(settings: RelaySettings) -> ssl.SSLContext | None:
    if not settings.tls_certificate:
        return None
    with _reading(" and ".join(filter(None, (settings.tls_certificate, settings.tls_key)))):
        return server_context(settings.tls_certificate, settings.tls_key)


def next_hop(settings: RelaySettings) -> NextHop:
    context = None
    if settings.next_hop_tls == "verify":
        with _reading(settings.next_hop_ca or "the system's certificates"):
            context = ssl.create_default_context(cafile=settings.next_hop_ca)
    elif settings.next_hop_tls == "encrypt":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return NextHop(settings, _hostname(settings), context)


@contextlib.contextmanager
def _reading(files: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Cannot use {files} for TLS ({error.strerror}): [relay] needs readable, unencrypted PEM files."
        ) from error
