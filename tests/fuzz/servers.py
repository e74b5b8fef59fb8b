"""The codecs of the relay, the milter and spamd, and clamd's replies."""

import asyncio
import ipaddress
import re
import socket
import struct
import zlib
from contextlib import suppress
from unittest.mock import patch

from spamguard.checks.virus import Clamd
from spamguard.errors import UserError
from spamguard.pipeline import Pipeline
from spamguard.servers import Service
from spamguard.servers.milter.codec import EndOfMessage, MilterCodec
from spamguard.servers.milter.conversation import Conversation
from spamguard.servers.smtp.greeting import read_proxy_header
from spamguard.servers.spamd.codec import BadRequestError, RequestReader
from spamguard.settings import Settings
from spamguard.smtp import paths
from spamguard.smtp.data import DataDecoder, encode_data
from spamguard.smtp.replies import RefusalError, split_reply
from spamguard.smtp.wire import HangupError, Wire
from tests.fuzz import agreed, target
from tests.programs.milter import packet

MAX_BYTES = 200  # Low enough for inputs to pass it.


def _decoded(chunks, max_bytes=MAX_BYTES):
    decoder, chunks = DataDecoder(max_bytes), iter(chunks)
    for chunk in chunks:
        if (rest := decoder.feed(chunk)) is not None:
            return None if decoder.too_big else decoder.message(), rest + b"".join(chunks)
    return None, None


@target([b"To: a\r\n\r\n..b\n.\nc\r\n.\r\nQUIT\r\n", b".\r\n"], b".|\r\n.|\r\n.\r\n|\n.\n|\r.\r")
def smtp_data(data):
    """Only CRLF.CRLF ends it, and the next hop reads the same text, with nothing smuggled after it."""
    message, rest = agreed(_decoded, data)
    _, end, after = (b"\r\n" + data).partition(b"\r\n.\r\n")
    assert rest == (after if end else None)
    if message is not None:
        assert not re.search(rb"\r(?!\n)|(?<!\r)\n", message)
        message = b"Received: by us\r\n" + message
        assert _decoded(encode_data(message), 2 * MAX_BYTES) == (message, b"")


def _first_reply(chunks):
    buffer, chunks = b"", iter(chunks)
    with suppress(ValueError):
        for chunk in chunks:
            if found := split_reply(buffer := buffer + chunk):
                return found[0], found[1] + b"".join(chunks)
    return None


@target([b"250-a\r\n250-SIZE 1\r\n250 DSN\r\n354\r\n", b"550 5.1.1 No\r\n"], b"250 |451-|-| |\xff")
def smtp_reply(data):
    """What we pass on to the client is that one reply, in printable lines."""
    if found := agreed(_first_reply, data):
        assert re.fullmatch(rb"(\d{3}-[ -~]{0,506}\r\n)*\d{3} [ -~]{0,506}\r\n", found[0].encoded)
        assert split_reply(found[0].encoded) == (found[0], b"")


@target(
    [b'<@a,@b:"c\\" d"@[IPv6:::1]> SIZE=1 BODY=7bit SMTPUTF8', b"a@b NOTIFY=NEVER ORCPT=rfc822;a", b"<>"],
    '<|>|"|\\|@| |=|:|ſ|\x85| AUTH=<>| ENVID=a| RET=FULL'.encode(),
)
def smtp_path(data):
    """The next hop is given one line, which reads as the same address."""
    text = data.decode(errors="surrogateescape")
    for word, parse in (("FROM:", paths.parse_sender), ("TO:", paths.parse_recipient)):
        try:
            path = parse(word + text)
        except RefusalError:
            continue
        spelled = path.spelled_for(paths.EXTENSIONS)
        assert not re.search("[\0-\x1f]", spelled) and path.declared_size >= 0
        again = parse(word + spelled)
        assert again.readable.encode() == path.readable.encode()
        assert again.parameters == {name: value for name, value in path.parameters.items() if name != "AUTH"}


@target(
    [b"NAME=a+2Bb ADDR=IPv6:::1 HELO=[UNAVAILABLE]", b"ADDR=192.0.2.1 PORT=25 IDENT=A1"],
    b"+0D+0A|+20|+|=| |%|%eth0|::ffff:| ADDR=|[unavailable]",
)
def smtp_xforward(data):
    """The next hop reads back what we were told, or else that it is unknown."""
    try:
        origin = paths.parse_xforward(data.decode(errors="surrogateescape"))
    except RefusalError:
        return
    for command in paths.xforward_commands(origin, paths.ATTRIBUTES):
        assert re.fullmatch("[ -~]{1,510}", command)
        for name, value in paths.parse_xforward(command.removeprefix("XFORWARD")).items():
            assert value.lower() in ("", origin.get(name, "").lower())


async def _proxied(chunks):
    wire = Wire()
    reading = asyncio.create_task(read_proxy_header(wire))
    for chunk in chunks:
        wire.data_received(chunk)
        await asyncio.sleep(0)
    wire.eof_received()
    try:
        return await reading, wire.buffer
    except HangupError:
        return None, None


_VERSION_2 = b"\r\n\r\n\0\r\nQUIT\n\x21"


@target(
    [
        b"PROXY TCP4 192.0.2.1 192.0.2.2 1 25\r\nEHLO",
        b"PROXY TCP6 ::1 ::2 1 25\r\n",
        b"PROXY UNKNOWN\r\n",
        _VERSION_2 + b"\x11\0\x10" + bytes(range(12)) + b"\1\0\1aEHLO",
        _VERSION_2 + b"\x21\0\x2c" + bytes(range(36)) + b"\x20\0\5\1\0\0\0\0",
    ],
    b" |%a|99999|\xff|\x20\0\5|\x31",
)
def smtp_proxy(data):
    """It names a real address, or none, or we hang up."""
    source, _ = agreed(lambda chunks: asyncio.run(_proxied(chunks)), data[:400])
    if source:
        assert ipaddress.ip_address(source[0]) and source[0].isprintable() and 0 <= source[1] < 2**16


_LIVE = Service(None, Pipeline(Settings(), None))
_PACKETS = [
    (b"C", b"a\x004\0\1192.0.2.1\0"),
    (b"D", b"Mi\0A1\0"),
    (b"M", b"<a@b>\0"),
    (b"R", b"<@a:c@d>\0"),
    (b"L", b"X-Spam\0 a\n b\0"),
    (b"L", b"Authentication-Results\0(a\0"),
    (b"B", b"text\r\n"),
    (b"E", b""),
]


def _heard(chunks):
    codec, conversation, replies, messages = MilterCodec(), Conversation(_LIVE, lambda *_: True), b"", []
    try:
        for command in (command for chunk in chunks for command in codec.feed(chunk)):
            if isinstance(command, EndOfMessage):
                envelope, message = conversation.end_message(command)
                messages.append((envelope, message.to_scan(), message.forged))
            else:
                replies += conversation.hear(command)
    except ValueError:
        return messages, None
    return messages, replies


@target(
    [
        b"".join(packet(*one) for one in [(b"O", struct.pack("!III", 6, 0x1FF, flags)), *_PACKETS])
        for flags in (0, 0x1FFFFF)
    ]
    # Two faulty headers, which joined would make two sound ones.
    + [
        packet(b"O", struct.pack("!III", 6, 0x1FF, 0x1FFFFF))
        + packet(b"L", b"a\0")
        + packet(b"L", b"a\0b\0c\0")
    ],
    b"|".join([packet(b"A"), packet(b"K"), packet(b"L", b"a\0"), packet(b"L", b"a\0b\0c\0")]),
)
def milter(data):
    """The same messages and the same replies, however the packets are cut."""
    agreed(_heard, data)


def _request(chunks):
    reader = RequestReader(MAX_BYTES)
    try:
        return next(filter(None, map(reader.feed, chunks)), None) or reader.end()
    except BadRequestError as error:
        return error.status


@target(
    [
        b"CHECK SPAMC/1.5\r\nUser: a\r\nContent-length: 3\r\n\r\nabc",
        b"TELL SPAMC/1.3\nMessage-class: spam\nSet: local\n\nabc",
        b"PROCESS SPAMC/1.5\r\nCompress: zlib\r\n\r\n" + zlib.compress(b"a" * MAX_BYTES),
        b"PING SPAMC/1.5\r\n",
    ],
    b"Content-length: 1\n|Compress: zlib\n|:|9|\xff",
)
def spamd(data):
    """The same request or the same refusal, however it is cut, and never a message over the limit."""
    assert len(getattr(agreed(_request, data), "message", b"")) <= MAX_BYTES


def _clamd_says(chunks):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)  # It keeps the cuts.
    with theirs, patch.object(Clamd, "_connect", return_value=ours):
        for chunk in filter(None, chunks):
            theirs.send(chunk)
        theirs.shutdown(socket.SHUT_WR)
        try:
            return Clamd("/absent", 60).virus_in(b"text")
        except UserError as error:
            assert str(error).isprintable()
            return None


@target(
    [b"stream: OK\0", b"stream: Win.Test-1(a:2) FOUND\0", b"INSTREAM size limit exceeded. ERROR\0"],
    b"stream: |OK| FOUND| ERROR|\xff|%s",
)
def clamd_reply(data):
    """Only a whole OK lets mail through, and a virus's name is fit for an SMTP reply."""
    name = agreed(_clamd_says, data[:150])
    assert (name == "") == data.startswith(b"stream: OK\0")
    assert re.fullmatch(r"[!-$&-~]{0,100}", name or "")
