"""The [relay] settings made ready for use, or refused if the relay cannot or must not run with them."""

import ssl

from spamguard.errors import UserError
from spamguard.settings.address import Address
from spamguard.settings.relay import RelaySettings
from spamguard.smtp.next_hop import next_hop, own_name, reading_pem
from spamguard.smtp.paths import Access
from spamguard.smtp.wire import server_context

EVERY_INTERFACE = ("0.0.0.0", "::")


class Setup:
    def __init__(self, settings: RelaySettings) -> None:
        _check_addresses(settings)
        self.settings = settings
        self.hostname = own_name(settings)
        self.access = Access(settings)
        self.tls = _server_tls(settings)
        self.hop = next_hop(settings)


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


def _server_tls(settings: RelaySettings) -> ssl.SSLContext | None:
    if not settings.tls_certificate:
        return None
    with reading_pem(" and ".join(filter(None, (settings.tls_certificate, settings.tls_key)))):
        return server_context(settings.tls_certificate, settings.tls_key)
