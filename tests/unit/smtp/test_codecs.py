"""The parts without I/O, against plain restatements of the RFCs and under any chunking."""

import re
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spamguard.smtp import paths
from spamguard.smtp.data import DataDecoder, encode_data, with_crlf
from spamguard.smtp.paths import EXTENSIONS, parse_recipient, parse_sender
from spamguard.smtp.replies import RefusalError, Reply, split_reply


def joined(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=25).map(pieces[0][:0].join)


awkward = joined(b"\r", b"\n", b"\r\n", b".", b"\r\n.", b"a", b"\0", b"\xff")
cuts = st.sets(st.integers(1, 60)) | st.just(set(range(1, 200)))
printable = st.text(st.characters(min_codepoint=32, max_codepoint=126), max_size=30)


def decode(stream, cuts=(), max_bytes=1000):
    decoder = DataDecoder(max_bytes)
    for start, end in pairwise([0, *sorted(cuts), None]):
        if (rest := decoder.feed(stream[start:end])) is not None:
            return None if decoder.too_big else decoder.message(), rest + (stream[end:] if end else b"")
    raise AssertionError("the end was missed")


@settings(max_examples=500)
@given(awkward, cuts, st.integers(1, 80))
def test_data_is_decoded_as_if_line_by_line(text, cuts, max_bytes):
    stream = text + b"\r\n.\r\nQUIT\r\n"
    lines = stream.split(b"\r\n")
    end = lines.index(b".")
    sent = b"".join(line.removeprefix(b".") + b"\r\n" for line in lines[:end])
    repaired = re.sub(rb"\r\n|\r|\n", b"\r\n", sent)
    expected = repaired if len(repaired) <= max_bytes else None
    assert decode(stream, cuts, max_bytes) == (expected, b"\r\n".join(lines[end + 1 :]))


@given(awkward)
def test_what_we_send_has_one_end_for_any_server(text):
    message = b"Received: x\r\n" + decode(text + b"\r\n.\r\n")[0]
    sent = b"".join(encode_data(message))
    assert sent.splitlines().index(b".") == len(sent.splitlines()) - 1
    assert decode(sent) == (message, b"")


@given(st.integers(200, 599), st.lists(printable, min_size=1, max_size=4), st.binary(max_size=9))
def test_a_reply_is_found_once_it_is_whole(code, lines, after):
    reply = Reply(code, "\n".join(lines))
    data = reply.encoded
    assert all(split_reply(data[:size]) is None for size in range(len(data)))
    assert split_reply(data + after) == (reply, after)


@given(joined(b"250", b"250 ", b"550-", b"\r", b"\n", b"\r\n", b"\x1b", b"\xe4", b"x"))
def test_a_reply_is_safe_to_repeat(data):
    with suppress(ValueError):
        if found := split_reply(data):
            assert re.fullmatch(rb"(\d{3}-[ -~]*\r\n)*\d{3} [ -~]*\r\n", found[0].encoded)


@pytest.mark.parametrize(
    "data", [b"hello\r\n", b"2500 ok\r\n", b"250-x\r\n" * 9999, b"250 " + b"x" * 99999], ids=len
)
def test_other_talk_is_no_reply(data):
    with pytest.raises(ValueError, match="not an SMTP reply"):
        split_reply(data)


@pytest.mark.parametrize(
    ("argument", "sent_on"),
    [
        ("FROM:<>", "<>"),
        ("from: <Ann@Example.COM>  size=10 Body=8bitmime", "<Ann@Example.COM> SIZE=10 BODY=8bitmime"),
        ("FROM:ann@example.com ENVID=aB+2Bc AUTH=<>", "<ann@example.com> ENVID=aB+2Bc"),
        ('FROM:<"a> b\\""@[IPv6:::1]>', '<"a> b\\""@[IPv6:::1]>'),
        ("FROM:<@a.example,@b.example:ann@example.com>", "<ann@example.com>"),
        ("FROM:<张三@例子.中国> SMTPUTF8", "<张三@例子.中国> SMTPUTF8"),
    ],
)
def test_a_sender_keeps_its_spelling(argument, sent_on):
    assert parse_sender(argument).spelled_for(EXTENSIONS) == sent_on


@pytest.mark.parametrize(
    "path",
    ["", "<>", "<a@b", "<a@b@c>", "<a b@c>", "<a@b>x", "<@b>", "<a(b)@c>", "<a\r@b>", "<a@b> ORCPT=x\rRSET"],
)
def test_a_malformed_recipient_is_refused(path):
    with pytest.raises(RefusalError, match="501"):
        parse_recipient(f"TO:{path}")


@settings(max_examples=300)
@given(
    joined("a", "a", "@b", '"', '"c d"', "\\", ":", "%", "\r", "\0", "é", "\udcff"), joined(" ", " RET=full")
)
def test_a_path_means_the_same_to_the_next_reader(address, parameters):
    with suppress(RefusalError):
        path = parse_sender(f"FROM:<{address}>{parameters}")
        again = f"FROM:{path.spelled_for(EXTENSIONS)}"
        assert not re.search("[\0\r\n]", again)
        assert parse_sender(again) == path


@given(st.text(st.characters(max_codepoint=127)))
def test_xtext_is_reversible(text):
    xtext = paths.encode_xtext(text)
    assert re.fullmatch("[!-<>-~]*", xtext)
    assert paths.decode_xtext(xtext) == text


@given(st.dictionaries(st.sampled_from(["NAME", "HELO", "IDENT"]), joined("a" * 10, "+", "=")))
def test_xforward_sets_every_attribute_in_short_commands(origin):
    origin["ADDR"] = "2001:db8::1"
    heard = {}
    for command in paths.xforward_commands(origin, paths.ATTRIBUTES):
        assert len(command) <= 510
        heard |= paths.parse_xforward(command.removeprefix("XFORWARD "))
    assert heard == dict.fromkeys(paths.ATTRIBUTES, "") | origin


@given(awkward, st.integers(0, 200))
def test_line_ends_are_repaired_wherever_they_fall(text, offset):
    text = b"a" * offset + text
    assert with_crlf(text) == re.sub(rb"\r\n|\r|\n", b"\r\n", text)
