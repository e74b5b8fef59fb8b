"""Questions to bytes, and bytes to answers (RFC 1035 section 4). No I/O."""

import struct
from functools import lru_cache
from typing import Any, NamedTuple

import ada_url
import dns.exception
import dns.rcode
import dns.rdata
import dns.rdataclass
import dns.rdatatype
import dns.wire

from spamguard.dns import RecordType, TemporaryError

MAX_NAME = 253  # Characters, without the last dot (RFC 1035 section 2.3.4).
MAX_LABEL = 63
MAX_DATAGRAM = 1232  # Never fragmented: IPv6's least MTU, less the headers. Longer replies come by TCP.
MAX_RECORDS = 500  # In an answer. A sender's domain could offer 4,000, to each of a message's queries.
CACHED_QUESTIONS = 4096

_HEADER = 12
_IS_REPLY, _IS_TRUNCATED = 0x80, 0x02  # In the header's third byte.
_FLAGS_AND_COUNTS = struct.pack("!5H", 0x0100, 1, 0, 0, 1)  # Recursion desired; one question, and EDNS.
_EDNS = struct.pack("!BHHIH", 0, dns.rdatatype.OPT, MAX_DATAGRAM, 0, 0)  # RFC 6891 section 6.1.2.


class _NoSuchName(tuple[str, ...]):
    """As empty as any other answer without records, for those who need not tell them apart."""


NO_SUCH_NAME = _NoSuchName()


class Answer(NamedTuple):
    records: tuple[str, ...]
    ttl: float


def question_for(name: str, kind: RecordType) -> bytes | None:
    """None if there can be no such name. Packed here, since dnspython takes many times as long."""
    name = name.removesuffix(".")
    return _question(name, kind) if len(name) <= MAX_NAME else None


@lru_cache(CACHED_QUESTIONS)
def _question(name: str, kind: RecordType) -> bytes | None:
    if not name.isprintable():
        return None
    encoded = name.lower().encode() if name.isascii() else ada_url.idna.encode(name)
    labels = encoded.split(b".")
    if len(encoded) > MAX_NAME or not all(0 < len(label) <= MAX_LABEL for label in labels):
        return None
    ending = struct.pack("!BHH", 0, dns.rdatatype.RdataType[kind], 1)
    return b"".join([len(label).to_bytes() + label for label in labels]) + ending


def query_for(identifier: bytes, question: bytes) -> bytes:
    return identifier + _FLAGS_AND_COUNTS + question + _EDNS


def is_reply_to(question: bytes, reply: bytes) -> bool:
    """RFC 5452 section 9.1. A server that refuses a client may send the header alone."""
    if len(reply) < _HEADER or not reply[2] & _IS_REPLY:
        return False
    if len(reply) == _HEADER:
        return reply[3] & 0x0F == dns.rcode.REFUSED
    return reply[_HEADER : _HEADER + len(question)].lower() == question.lower()


def is_truncated(reply: bytes) -> bool:
    return bool(reply[2] & _IS_TRUNCATED)


def answer_in(reply: bytes) -> Answer:
    """The records of the type asked for. The resolver has followed any aliases, and is trusted to have.

    dnspython reads only those records. Reading the whole reply with it would double the cost of a query.
    """
    if (code := dns.rcode.Rcode(reply[3] & 0x0F)) not in (dns.rcode.NOERROR, dns.rcode.NXDOMAIN):
        raise TemporaryError(f"the resolver answered {dns.rcode.to_text(code)}")
    try:
        return _read(dns.wire.Parser(reply, 6), code)
    except dns.exception.DNSException as error:
        raise TemporaryError("the resolver's reply is malformed") from error


def _read(parser: dns.wire.Parser, code: dns.rcode.Rcode) -> Answer:
    answers, authorities, _ = parser.get_struct("!3H")
    if answers > MAX_RECORDS:
        raise TemporaryError("the answer has too many records")
    _skip_name(parser)
    wanted, _ = parser.get_struct("!2H")
    records, ttls, has_soa = [], [], False
    for number in range(answers + authorities):
        _skip_name(parser)
        kind, _, ttl, length = parser.get_struct("!HHIH")
        end = parser.current + length
        if number < answers:
            ttls.append(ttl)
            if kind == wanted:
                with parser.restrict_to(length):
                    records.append(dns.rdata.from_wire_parser(dns.rdataclass.IN, kind, parser))
        elif kind == dns.rdatatype.SOA and not records:
            # RFC 2308 section 5: it alone, by its last field, says how long it holds that there is nothing.
            parser.seek(end - 4)
            ttls += [ttl, parser.get_uint32()]
            has_soa = True
        parser.seek(end)
    records.sort(key=lambda record: getattr(record, "preference", 0))
    is_absent = code == dns.rcode.NXDOMAIN and not answers  # After an alias, the code is about its target.
    return Answer(
        NO_SUCH_NAME if is_absent else tuple(map(_text, records)), min(ttls) if records or has_soa else 0
    )


def _skip_name(parser: dns.wire.Parser) -> None:
    """It ends with an empty label, or with a pointer of two bytes (RFC 1035 section 4.1.4)."""
    while 0 < (length := parser.get_uint8()) <= MAX_LABEL:
        parser.get_bytes(length)
    if length:
        parser.get_uint8()


def _text(record: Any) -> str:  # noqa: ANN401 (each type of record has its own fields)
    match record.rdtype:
        case dns.rdatatype.TXT:  # Joined without spaces: RFC 7208 section 3.3, RFC 6376 section 3.6.2.2.
            return b"".join(record.strings).decode(errors="replace")
        case dns.rdatatype.MX:
            return str(record.exchange).lower().removesuffix(".")
        case dns.rdatatype.PTR:
            return str(record.target).lower().removesuffix(".")
    return str(record.address)
