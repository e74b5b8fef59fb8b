"""What the mail server knows about a message besides its bytes: its client, its sender and its recipients."""

import ipaddress
from enum import Enum, auto
from functools import lru_cache

from msgspec import Struct

IPAddress = ipaddress.IPv4Address | ipaddress.IPv6Address
MAX_REMEMBERED_CLIENTS = 1024


class Via(Enum):
    """How a message reached us, which tells how much of its header the site's own servers wrote."""

    DELIVERY = auto()  # By spamd, the pipe or a command. Only the Received fields name the client.
    MILTER = auto()  # The mail server's Received field is not shown, but earlier milters' fields are.
    FRONT_SERVER = auto()  # To the relay, from a trusted network.
    STRANGER = auto()  # To the relay, from anywhere else. The sender wrote all of the header.


class Direction(Enum):
    INCOMING = auto()
    OUTGOING = auto()  # From one of the site's own users. To come from a trusted relay is not enough.


class Envelope(Struct, frozen=True):
    """Addresses have no angle brackets. A field that the server cannot know is empty."""

    sender: str = ""
    recipients: tuple[str, ...] = ()
    client_address: str = ""
    helo: str = ""
    queue_id: str = ""
    login: str = ""  # With which the client authenticated (SASL).
    via: Via = Via.DELIVERY
    direction: Direction = Direction.INCOMING  # The pipeline settles it.


def client_address(text: str) -> IPAddress:
    """An IPv4 client of an IPv6 socket is still an IPv4 client."""
    address = ipaddress.ip_address(text.partition("%")[0])
    return getattr(address, "ipv4_mapped", None) or address


@lru_cache(MAX_REMEMBERED_CLIENTS)  # The same few mail servers connect again for every message.
def is_within(host: str, networks: tuple[str, ...]) -> bool:
    address = client_address(host)
    return any(address in ipaddress.ip_network(network, strict=False) for network in networks)
