"""Who is sending: the direction of a message, and the client that handed it to the site.

Received fields are read as Postfix, Exim, Sendmail, Dovecot and our relay write them.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from spamguard.envelope import Direction, Envelope, Via, client_address, is_within
from spamguard.message.edit import Fields
from spamguard.settings.address import LOOPBACK_NETWORKS

MAX_FIELD_BYTES = 2048  # What we need comes before the recipient and the date.

_ADDRESS = r"\[(?i:IPv6:)?(?P<address>[0-9A-Fa-f:.]+)\]"
# The client chooses its greeting, which may look like an address, so the place tells which is which.
_CLIENTS = (
    re.compile(rf"from (?P<name>\S+) \((?:[^\s()=\[]+ )?{_ADDRESS}"),  # RFC 5321 section 4.4.
    re.compile(rf"from (?P<name>{_ADDRESS})"),  # Exim, for a client without a name.
)
_EXIM_HELO = re.compile(r"[( ]helo=([^\s)]+)")
_COMMENT = re.compile(r"\([^()]*\)")
_PROTOCOL = re.compile(r"from \S+ +by \S+ +with (\w+)")
_AUTHENTICATED = re.compile(r"(?:ESMTP|UTF8SMTP)S?A")  # RFC 3848, and RFC 6531 section 4.3.
# Postfix's, with smtpd_sasl_authenticated_header. It begins a line, as nothing that a client chooses can.
_LOGIN = re.compile(rb"\n\t\(Authenticated sender: ([^\r\n]+)\)\r?\n\tby ")

MAX_OWN_HOPS = 20  # Inside one site.
# RFC 1918, 6598, 3927, 4193 and 4291. No domain's SPF record and no public list can speak of them.
PRIVATE_NETWORKS = (
    *LOOPBACK_NETWORKS,
    *"0.0.0.0/8 10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 169.254.0.0/16".split(),
    *"::/128 fc00::/7 fe80::/10".split(),
)
_HINT_OF_LOGIN = re.compile(rb"smtps?a")  # Quicker to rule out than a field is to read.
_RECEIVED = Fields(b"received")
_RECEIVED_OR_SENDER = Fields(b"received|return-path|x-envelope-from")
_RECEIVED_OR_VERDICT = Fields(b"received|x-spam(?:guard)?-status")
_PATH = re.compile(rb"\s*+<?([^\s<>]{0,254})>?\s*")  # RFC 5321 section 4.5.3.1.3.


class Hop(NamedTuple):
    address: str  # Empty if the field names none.
    helo: str
    protocol: str
    login: str = ""

    @property
    def is_authenticated(self) -> bool:
        return bool(_AUTHENTICATED.fullmatch(self.protocol))


class Border(NamedTuple):
    """Where a message entered the site."""

    client: str  # Empty if it is unknown.
    public_client: str  # The same, but empty for our own users and for trusted and private addresses.
    spf_envelope: Envelope


def read_hop(value: bytes) -> Hop:
    """`value` is undecoded: an encoded word in the greeting could spell anything."""
    text = " ".join(value[:MAX_FIELD_BYTES].decode("ascii", "replace").split())
    way = _PROTOCOL.match(_COMMENT.sub("", _COMMENT.sub("", text)))
    protocol = way[1].upper() if way else ""
    if client := _CLIENTS[0].match(text) or _CLIENTS[1].match(text):
        helo = _EXIM_HELO.search(text)
        named = _LOGIN.search(value, 0, MAX_FIELD_BYTES)
        login = named[1].decode(errors="replace") if named else ""
        try:
            address = str(client_address(client["address"]))
            return Hop(address, helo[1] if helo else client["name"], protocol, login)
        except ValueError:
            pass
    return Hop("", "", protocol)


_NO_HOP = Hop("", "", "")


def with_direction(envelope: Envelope, raw: bytes = b"", networks: tuple[str, ...] = ()) -> Envelope:
    """`networks` are those whose mail is outgoing without a login."""
    if envelope.login:
        return replace(envelope, direction=Direction.OUTGOING)
    # XFORWARD has no word for a login, but the front server's Received field has. That is the top one.
    if envelope.via is Via.FRONT_SERVER and _HINT_OF_LOGIN.search(raw[:MAX_FIELD_BYTES].lower()):
        top = next(_hops(raw), _NO_HOP)
        if top.is_authenticated and top.address == envelope.client_address:
            return replace(envelope, login=top.login, direction=Direction.OUTGOING)
    is_known = networks and envelope.client_address and envelope.via is not Via.DELIVERY
    if is_known and is_within(envelope.client_address, networks):
        return replace(envelope, direction=Direction.OUTGOING)
    return envelope


def at_border(envelope: Envelope, raw: bytes, trusted: tuple[str, ...]) -> Border:
    hop = Hop(envelope.client_address, envelope.helo, "")
    sender: str | None = envelope.sender
    is_outgoing = envelope.direction is Direction.OUTGOING
    if envelope.via is Via.DELIVERY:
        hop, sender = _first_from_outside(raw, trusted), _recorded_sender(raw)
    elif _is_own_relay(envelope, trusted) and not _is_sent_again(envelope, raw):
        behind = _first_from_outside(raw, trusted)
        hop = behind if behind.address else hop
    address = hop.address
    if is_outgoing or hop.is_authenticated or not address or is_within(address, trusted + PRIVATE_NETWORKS):
        address = ""
    # An unknown sender is not the null sender, for which SPF would judge the greeting.
    for_spf = replace(
        envelope, sender=sender or "", client_address="" if sender is None else address, helo=hop.helo
    )
    return Border(hop.address, address, for_spf)


def is_queued_elsewhere(envelope: Envelope, trusted: tuple[str, ...]) -> bool:
    """Whether another machine of ours, such as a backup MX, has accepted it, and would bounce a refusal."""
    return _is_own_relay(envelope, trusted) and not is_within(envelope.client_address, LOOPBACK_NETWORKS)


def _is_own_relay(envelope: Envelope, trusted: tuple[str, ...]) -> bool:
    is_incoming = envelope.direction is Direction.INCOMING and envelope.via is not Via.STRANGER
    return is_incoming and bool(envelope.client_address) and is_within(envelope.client_address, trusted)


def _is_sent_again(envelope: Envelope, raw: bytes) -> bool:
    """By a program on this machine, such as a list manager, after we had judged it.

    Its first client has nothing to do with its new sender. Only our side writes above the top Received field.
    """
    text = b"\n" + raw
    return is_within(envelope.client_address, LOOPBACK_NETWORKS) and any(
        text[start] in b"Xx" for start, _, _ in islice(_RECEIVED_OR_VERDICT.find(text, 0), 1)
    )


def _hops(raw: bytes) -> Iterator[Hop]:
    text = b"\n" + raw
    for _, value, end in islice(_RECEIVED.find(text, 0), MAX_OWN_HOPS):
        yield read_hop(text[value:end])


def _first_from_outside(raw: bytes, trusted: tuple[str, ...]) -> Hop:
    """The top field is our own server's. Each further one is believed only if a trusted client wrote it."""
    for hop in _hops(raw):
        is_inside = is_within(hop.address, trusted) if hop.address else hop.protocol == "LMTP"
        if hop.is_authenticated or not is_inside:
            return hop
    return _NO_HOP


def _recorded_sender(raw: bytes) -> str | None:
    """Below the top Received field, it could be the sender's own claim."""
    text = b"\n" + raw
    for start, value, end in islice(_RECEIVED_OR_SENDER.find(text, 0), 1):
        if not text[start:value].lower().startswith(b"received") and (
            path := _PATH.fullmatch(text, value, end)
        ):
            return path[1].decode(errors="replace")
    return None
