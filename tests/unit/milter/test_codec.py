"""Packets in, commands out, however the bytes are cut."""

import struct
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard.servers.milter import codec as commands
from spamguard.servers.milter.codec import MAX_PACKET_BYTES, MilterCodec
from tests.programs.milter import packet, strings

UTF8, ROUTED = strings("<王莉@example.com>", "NOTIFY=NEVER"), strings("<@relay.example:ann@example.com>")
EXAMPLES = [
    (packet(b"O", struct.pack("!III", 6, 0x1FF, 0x1FFFFF)), commands.Offer(6, 0x1FF, 0x1FFFFF)),
    (packet(b"D", b"M" + strings("{auth_authen}", "ann", "i", "")), commands.Macros(True, "", "ann")),
    (packet(b"D", b"E" + strings("i", "4F2A")), commands.Macros(False, "4F2A", "")),
    (packet(b"D", b"H"), commands.Macros(False, "", "")),
    (packet(b"C", b"mail.example\x004\x00\x19192.0.2.1\0"), commands.Connect("192.0.2.1")),
    (packet(b"C", b"mail.example\x006\x00\x00IPv6:2001:db8::1\0"), commands.Connect("2001:db8::1")),
    (packet(b"C", b"mail.example\x006\x00\x002001:db8::1\0"), commands.Connect("2001:db8::1")),
    (packet(b"C", b"localhost\0L\0\0/run/socket\0"), commands.Connect("")),
    (packet(b"C", b"unknown\0U"), commands.Connect("")),
    (packet(b"H", b"caf\xe9\0"), commands.Helo("caf\ufffd")),
    (packet(b"M", strings("<>", "SIZE=1")), commands.Mail("", b"<>\0SIZE=1\0")),
    (packet(b"M", strings("ann@example.com")), commands.Mail("ann@example.com", b"ann@example.com\0")),
    (packet(b"R", UTF8), commands.Rcpt("王莉@example.com", UTF8)),
    (packet(b"R", ROUTED), commands.Rcpt("ann@example.com", ROUTED)),
    (packet(b"T"), commands.Data()),
    (packet(b"L", b"Subject\0 a\n\tb\0"), commands.Headers([b"Subject"], [b" a\n\tb"])),
    (packet(b"L", b"Empty\0\0"), commands.Headers([b"Empty"], [b""])),
    (packet(b"N"), commands.EndOfHeaders()),
    (packet(b"B", b"\0\0\0\1Q\r"), commands.BodyChunk(b"\0\0\0\1Q\r")),
    (packet(b"E"), commands.EndOfMessage(b"")),
    (packet(b"E", b"last"), commands.EndOfMessage(b"last")),
    (packet(b"A"), commands.Abort()),
    (packet(b"U", strings("HELP")), commands.Unknown()),
    (packet(b"K"), commands.NextClient()),
    (packet(b"Q"), commands.Quit()),
]


def decode(*chunks):
    """The commands, with one for each header."""
    codec, decoded = MilterCodec(), []
    for command in (command for chunk in chunks for command in codec.feed(chunk)):
        if isinstance(command, commands.Headers):
            fields = zip(command.names, command.values, strict=True)
            decoded += [commands.Headers([name], [value]) for name, value in fields]
        else:
            decoded.append(command)
    return decoded


@pytest.mark.parametrize(("data", "command"), EXAMPLES)
def test_each_command_whole_and_byte_by_byte(data, command):
    assert decode(data) == decode(*(bytes([byte]) for byte in data)) == [command]
    assert decode(data[:-1]) == []


@given(st.lists(st.sampled_from(EXAMPLES), max_size=30), st.data())
def test_any_chunking_gives_the_same_commands(examples, data):
    stream = b"".join(wire for wire, _ in examples)
    cuts = [0, *sorted(data.draw(st.lists(st.integers(0, len(stream))))), len(stream)]
    assert decode(*(stream[start:end] for start, end in pairwise(cuts))) == [each for _, each in examples]


@given(st.sampled_from(b"ODCHMRTLNBEAUKQ"), st.binary(max_size=30))
def test_any_data_is_one_command_or_malformed(code, data):
    with suppress(ValueError):
        assert len(decode(packet(bytes([code]), data))) == 1


@pytest.mark.parametrize(
    "data",
    [
        b"\0\0\0\0Q",
        (MAX_PACKET_BYTES + 1).to_bytes(4) + b"B",
        b"EHLO client.example\r\n",
        packet(b"Z"),
        packet(b"O", b"\0\0\0\6"),
        packet(b"D"),
        packet(b"D", b"Mi\0"),
        packet(b"C", b"host\0"),
        packet(b"M", b"<ann@example.com>"),
        packet(b"L", b"Subject\0"),
        packet(b"L", b"Subject\0no end"),
    ],
)
def test_malformed_packets(data):
    with pytest.raises(ValueError):
        decode(data)


def test_a_header_may_be_larger_than_a_body_chunk():
    value = b"x" * 102_400
    assert decode(packet(b"L", b"To\0%b\0" % value)) == [commands.Headers([b"To"], [value])]


def test_a_percent_sign_in_a_refusal_is_doubled():
    assert commands.refuse("550 5.7.1 100% spam") == packet(b"y", b"550 5.7.1 100%% spam\0")
