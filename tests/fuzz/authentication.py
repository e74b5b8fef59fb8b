"""DNS replies, and the fields and records that authentication reads."""

import asyncio
import ipaddress
import re
from base64 import b64encode
from contextlib import suppress
from hashlib import sha256

import dns.message
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPublicNumbers
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from dkim.canonicalization import Relaxed, Simple
from dkim.util import InvalidTagValueList, parse_tag_value

from spamguard.checks.authentication.canonical import CanonicalBody
from spamguard.checks.authentication.keys import MIN_RSA_BITS, read_key, read_tags
from spamguard.checks.authentication.results import MAX_VALUE_LENGTH, Results, reported_by
from spamguard.checks.authentication.settings import AuthenticationSettings
from spamguard.checks.authentication.verify import verify
from spamguard.dns import TemporaryError, wire
from spamguard.envelope import Envelope
from spamguard.message.edit import claims
from spamguard.pipeline.client import at_border, read_hop
from tests.fuzz import target

_RECORDS = {"TXT": '"a" "b"', "MX": "1 mx.a.", "A": "192.0.2.1", "AAAA": "::1", "PTR": "b.a."}
_REPLY = "flags QR\n;QUESTION\na. IN {0}\n;ANSWER\na. 9 IN {0} {1}\n;AUTHORITY\n. 9 IN SOA a. b. 1 2 3 4 5"


@target(
    [dns.message.from_text("id 1\n" + _REPLY.format(*record)).to_wire() for record in _RECORDS.items()],
    b"\xc0\x0c|\xc0\xff|\0\6|\xff\xff|\x3f",
)
def dns_reply(data):
    """It is read, or is a temporary error. Where dnspython reads it too, we miss none of its records."""
    for kind in _RECORDS:
        if wire.is_reply_to(wire.question_for("a", kind), data):
            with suppress(TemporaryError):
                answer = wire.answer_in(data)
                assert answer.ttl >= 0 and all(record.encode() is not None for record in answer.records)
                with suppress(dns.exception.DNSException):
                    sets = dns.message.from_wire(data).answer
                    assert len(answer.records) >= sum(len(one) for one in sets if one.rdtype.name == kind)


@target([b"a.example", "例子.中国.".encode()], ".|。|xn--|\u00ad|ß|\\".encode())
def dns_question(data):
    """A name makes a valid query for one name, or none."""
    if question := wire.question_for(data.decode(errors="surrogateescape"), "TXT"):
        [asked] = dns.message.from_wire(wire.query_for(b"id", question)).question
        assert asked.rdtype.name == "TXT"


@target(
    [b' mx.example; dmarc=fail (p=reject) header.from=a.example; spf=pass smtp.mailfrom="a b"@a.example'],
    '(|)|"|\\|;|=|; dkim=pass header.d=|; arc=none|é|K|=?utf-8?q?mx?='.encode(),
)
def results(data):
    """What we would believe, we remove from a stranger's mail. What we write is one line, and reads back."""
    if reported_by(["mx.example"], b"Authentication-Results:" + data) is not None:
        assert claims(data, ["mx.example"])
    value = Results.from_header(data.decode(errors="replace")).header_value("mx.example")
    assert re.fullmatch("[ -~]+", value) and len(value) <= MAX_VALUE_LENGTH
    assert Results.from_header(value).header_value("mx.example") == value


@target([b"a  b \t\r\n\r\n c\r\n\r\n \r\n"], b" |\t")
def signed_body(data):
    """Its canonical forms are those of dkimpy, for a body of whole lines."""
    body = b"".join(line + b"\r\n" for line in data.replace(b"\r", b"").split(b"\n"))
    for form in (Simple, Relaxed):
        assert (
            CanonicalBody(body, 0).digest(form is Relaxed).value
            == sha256(form.canonicalize_body(body)).digest()
        )


class _Zone:
    """Stands in for DNS, where every name has the same records."""

    def __init__(self, records):
        self.records = records

    def start(self, name, kind):
        pass

    async def query(self, name, kind):
        others = {"A": ["192.0.2.9"], "AAAA": ["2001:db8::9"]}
        return self.records if kind == "TXT" else others.get(kind, ["a.example"])


_TAGS = b"a=ed25519-sha256; d=a.example; s=a; t=1; b=" + b"A" * 86 + b"=="
_SIGNED = (
    b"v=spf1 a/24 mx ptr exists:%%{ir}.%%{l1r-}.a ip6:::1/9 -all\n"
    b"v=DMARC1; p=reject; sp=none; adkim=s; t=y\n"
    b"v=DKIM1; k=ed25519; t=s; p=" + b"B" * 42 + b"A=\n"
    b"Return-Path: <ann@a.example>\n"
    b"Received: from a.example (a.example [192.0.2.1]) by mx with ESMTP\n"
    b"DKIM-Signature: v=1; c=relaxed/simple; h=from:to; i=@a.example; l=1; x=9999999999; bh=AAAA; %b\n"
    b"ARC-Seal: i=1; cv=none; %b\n"
    b"ARC-Message-Signature: i=1; h=from; bh=AAAA; %b\n"
    b"ARC-Authentication-Results: i=1; a.example; dmarc=pass header.from=a.example\n"
    b"From: Ann <ann@b.a.example>\n\ntext\n"
)


@target(
    [_SIGNED % (_TAGS, _TAGS, _TAGS)],
    ";|=|:|/|@|%{|%{d0}|%{p}| redirect=a.b| include:a.b|; psd=y|; np=none|; q=a|-1|²|é|99999999999".encode(),
)
def verification(data):
    """The first three lines are the sender's TXT records. Nothing raises, and no forgery passes DKIM."""
    *records, raw = data.split(b"\n", 3)
    zone = _Zone([record.decode(errors="replace") for record in records])
    settings = AuthenticationSettings(trusted_arc_sealers=("a.example",))
    found = asyncio.run(
        verify(zone, settings, at_border(Envelope(), raw, ()).spf_envelope, raw, is_whole=True)
    )
    assert not found.is_excused and all(signature.result != "pass" for signature in found.dkim)
    assert re.fullmatch("[ -~]+", found.header_value("mx.example"))


@target([b"v=1; a=rsa-sha256;\r\n\td=a.example; h=from : to; b=AA\r\n AA==;"], b";|=| |\t|a=|1")
def dkim_tags(data):
    """White space changes nothing, and where dkimpy reads the list too, it finds the same tags."""
    tags = read_tags(data)
    assert read_tags(b" ;\r\n\t".join(b" = ".join(tag) for tag in tags.items())) == tags
    with suppress(InvalidTagValueList):
        if tags and not re.search(rb"[\v\f]", data):
            theirs = parse_tag_value(data).items()
            assert tags == {b"".join(name.split()): b"".join(value.split()) for name, value in theirs}


def _key_record(modulus_bits):
    public = RSAPublicNumbers(65537, 2**modulus_bits - 1).public_key()
    return b"\0" + public.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)


@target(
    [
        _key_record(512),
        _key_record(1024),
        b"v=DKIM1; k=ed25519; h=sha256; s=email; t=y:s; p=" + b"B" * 42 + b"A=",
    ],
    b";|=|:|k=rsa;|p=;|\x30\x82|\x02\x01\x01|\xff",
)
def dkim_key(data):
    """After a NUL comes a key before its base64. None that we accept is weak, or takes any signature."""
    tags, is_raw, public = data.partition(b"\0")
    key = read_key((tags + b"p=" + b64encode(public) if is_raw else tags).decode(errors="replace"))
    if key and key.is_acceptable:
        assert getattr(key.public, "key_size", MIN_RSA_BITS) >= MIN_RSA_BITS
        assert not any(key.has_signed(b"text", value) for value in (b"", b"\1" * 64, b"\1" * 600))


@target(
    [
        b" from a.example (a.example [192.0.2.1])\n\t(Authenticated sender: ann)\n\tby mx with ESMTPSA",
        b" from [2001:db8::1] (port=1 helo=[192.0.2.2])\n\tby mx with esmtps (Exim 4.96)",
    ],
    b"(|)|[|]|IPv6:|::ffff:|helo=| with ESMTPA| by |from |[10.0.0.1]|=?utf-8?q?a?=",
)
def received_field(data):
    """It names a real address or none. No client's greeting passes for its address, or for a login."""
    if address := read_hop(data).address:
        assert str(ipaddress.ip_address(address)) == address
    if greeting := re.sub(rb"[^!-~]|[()]", b"?", data[:255]):  # Postfix replaces at least these.
        hop = read_hop(b" from %b (unknown [192.0.2.7])\n\tby mx (Postfix) with ESMTP id A1" % greeting)
        assert (hop.address, hop.protocol, hop.login) == ("192.0.2.7", "ESMTP", "")
