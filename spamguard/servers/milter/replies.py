"""What a milter tells a mail server (libmilter's mfdef.h), and the terms that they agree. No I/O."""

from collections.abc import Collection
from struct import pack

from spamguard.checks.check import Stage
from spamguard.pipeline.delivery import Abilities
from spamguard.servers.milter import codec

OLDEST_VERSION, NEWEST_VERSION = 2, 6
# Actions and protocol flags, from libmilter's mfapi.h and mfdef.h.
ADD_HEADERS, CHANGE_HEADERS = 0x01, 0x10
NO_END_OF_HEADERS, NO_UNKNOWN, NO_DATA = 0x40, 0x100, 0x200
LEADING_SPACE = 0x100000  # Values keep the white space after the colon, in both directions.
# The commands that await a reply unless their flag is agreed.
NO_REPLY: dict[type[codec.Command], int] = {
    codec.Headers: 0x80,
    codec.Connect: 0x1000,
    codec.Helo: 0x2000,
    codec.Mail: 0x4000,
    codec.Rcpt: 0x8000,
    codec.Data: 0x10000,
    codec.Unknown: 0x20000,
    codec.EndOfHeaders: 0x40000,
    codec.BodyChunk: 0x80000,
}
STAGES: dict[type[codec.Command], Stage] = {
    codec.Connect: Stage.CONNECT,
    codec.Mail: Stage.MAIL,
    codec.Rcpt: Stage.RCPT,
}
WANTED_ACTIONS = ADD_HEADERS | CHANGE_HEADERS
WANTED_FLAGS = NO_END_OF_HEADERS | NO_UNKNOWN | NO_DATA | LEADING_SPACE | sum(NO_REPLY.values())


def _packet(code_and_data: bytes) -> bytes:
    return len(code_and_data).to_bytes(4) + code_and_data


CONTINUE = _packet(b"c")
DISCARD = _packet(b"d")  # The client hears 250.


def agree(version: int, actions: int, flags: int) -> bytes:
    return _packet(pack("!cIII", b"O", version, actions, flags))


def refuse(smtp_reply: str) -> bytes:
    """`smtp_reply` is like "550 5.7.1 Text". Mail servers read it as a printf format."""
    return _packet(b"y%b\0" % smtp_reply.replace("%", "%%").encode())


def prepend_header(name: bytes, value: bytes) -> bytes:
    """At position 0, which is above the mail server's own Received field."""
    return _packet(b"i\0\0\0\0%b\0%b\0" % (name, value))


def append_header(name: bytes, value: bytes) -> bytes:
    return _packet(b"h%b\0%b\0" % (name, value))


def change_header(name: bytes, number: int, value: bytes) -> bytes:
    """`number` counts the fields of that name, from 1."""
    return _packet(b"m%b%b\0%b\0" % (number.to_bytes(4), name, value))


def delete_header(name: bytes, number: int) -> bytes:
    return change_header(name, number, b"")


class Terms:
    def __init__(self, offer: codec.Offer, stages: Collection[Stage]) -> None:
        """A reply before the message ends costs a round trip, so we ask to give one only at `stages`."""
        if offer.version < OLDEST_VERSION:
            raise ValueError(f"milter protocol {offer.version} is too old: use {NEWEST_VERSION}")
        version = min(offer.version, NEWEST_VERSION)
        self.stages = {kind: stage for kind, stage in STAGES.items() if stage in stages}
        self.abilities = Abilities("milter", can_reject=True, stages_run=frozenset(stages))
        actions = offer.actions & WANTED_ACTIONS
        flags = offer.flags & WANTED_FLAGS & ~sum(NO_REPLY[kind] for kind in self.stages)
        self.reply = agree(version, actions, flags)
        self.awaiting_reply = frozenset(kind for kind, flag in NO_REPLY.items() if not flags & flag)
        self.may_add = bool(actions & ADD_HEADERS)
        self.may_change = bool(actions & CHANGE_HEADERS)
        # What the mail server takes away after a colon, and puts back itself.
        self.implied_space = b"" if flags & LEADING_SPACE else b" "
        # Not every server that speaks version 2 can insert.
        self.add_header = prepend_header if version > OLDEST_VERSION else append_header
