"""The [dns] table."""

import ipaddress
from contextlib import suppress
from typing import Annotated

from msgspec import Meta, Struct

from spamguard.settings.address import Address

MAX_RESOLVERS = 3  # As in resolv.conf(5).

_PORT = 53


class DnsSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """How [DNS](dns.md) is asked. `SPAMGUARD_OFFLINE=1` turns every look-up off."""

    resolvers: Annotated[
        tuple[str, ...],
        Meta(
            max_length=MAX_RESOLVERS,
            description='Addresses such as `"127.0.0.1"` or `"[::1]:5353"`. With none, the system\'s.',
        ),
    ] = ()
    max_seconds: Annotated[
        float, Meta(ge=0.1, le=30, description="The longest that a message waits, for all its look-ups.")
    ] = 3.0
    max_queries: Annotated[
        int, Meta(ge=1, le=1000, description="The most look-ups that one message may cause.")
    ] = 100
    max_list_points: Annotated[
        float,
        Meta(gt=0, le=1000, description="The most that all DNS lists together move a score, up or down."),
    ] = 6.0

    def __post_init__(self) -> None:
        for resolver in self.resolvers:
            resolver_address(resolver)


def resolver_address(text: str) -> Address:
    with suppress(ValueError):
        return Address(str(ipaddress.ip_address(text.strip())), _PORT)
    with suppress(ValueError):
        ipaddress.ip_address((address := Address.parse(text)).host)
        return address
    raise ValueError(f"the resolver {text!r} is not an IP address; write it like 127.0.0.1 or [::1]:5353")
