"""Requests in any chunking, and replies whose numbers and lengths hold for any verdict and message."""

import os
import re
import zlib
from itertools import pairwise

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from spamguard.outcome import delivery_of
from spamguard.servers.pipe import mark_stored
from spamguard.servers.spamd import codec
from spamguard.servers.spamd.codec import (
    MAX_HEAD_BYTES,
    BadRequestError,
    Request,
    RequestReader,
    Verb,
    envelope_of,
)
from spamguard.settings import MarkSettings
from spamguard.verdict import Action, Finding, Verdict
from tests.support.policy.marking import edits

LIMIT = 1000
MARKS = MarkSettings()
VERDICT = Verdict(Action.TAG, 7.0, 5.0, (Finding("A", 6.0, "one"), Finding("B", 1.0, "two")))
CHECK = b"CHECK SPAMC/1.5\r\n"


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces) | st.binary(max_size=3), max_size=12).map(b"".join)


cuts = st.lists(st.integers(0, 200))
messages = made_of(b"From a\n", b"Subject: s", b"X-Spam-Flag: NO", b"\n", b"\r\n", b"\n\n", b"\r\n\r\n", b" ")


def read(data, cuts=()):
    """The request, or the error's status and text."""
    reader, edges = RequestReader(LIMIT), [0, *sorted(cuts), len(data)]
    try:
        for start, end in pairwise(edges):
            if request := reader.feed(data[start:end]):
                return request
        return reader.end()
    except BadRequestError as error:
        return error.status, str(error)


def answer(verb, verdict=VERDICT, marks=MARKS, version=(1, 5), message=b""):
    return codec.answer(Request(verb, version, "", message), delivery_of(verdict, marks, [0]))


@given(messages, st.booleans(), st.booleans(), st.sampled_from([b"\r\n", b"\n"]), cuts)
def test_a_request_is_read_in_any_chunking(message, compressed, has_length, line_end, cuts):
    body = zlib.compress(message) if compressed else message
    lines = [b"PROCESS SPAMC/1.5", "user:  王莉".encode(), b"Unknown: ignored"]
    lines += [b"Compress: zlib"] * compressed + [b"Content-Length: %d" % len(body)] * has_length
    data = line_end.join([*lines, b"", body])
    expected = Request(Verb.PROCESS, (1, 5), "王莉", message)
    assert read(data) == read(data, cuts) == read(data, range(len(data))) == expected


@given(
    st.sampled_from([CHECK, b"PING SPAMC/1.5\n", b""]),
    made_of(b"Content-length: 3\r\n", b"Content-length: 1001\n", b"Compress: zlib\n", b"\r\n", b"\n"),
    cuts,
)
def test_any_bytes_have_one_outcome_in_any_chunking(opening, rest, cuts):
    assert read(opening + rest) == read(opening + rest, cuts)


@pytest.mark.parametrize(
    ("data", "status", "reason"),
    [
        (b"GET / HTTP/1.1\r\n", os.EX_PROTOCOL, "not a spamd request"),
        (b"LEARN SPAMC/1.5\r\n", os.EX_PROTOCOL, "not a spamd request"),
        (b"C" * MAX_HEAD_BYTES, os.EX_PROTOCOL, "headers are over"),
        (CHECK + b"A: b\r\n" * MAX_HEAD_BYTES + b"\r\n", os.EX_PROTOCOL, "headers are over"),
        (CHECK + b"User: ann\r\n", os.EX_PROTOCOL, "before its blank line"),
        (CHECK + b"User\r\n\r\n", os.EX_PROTOCOL, "not a header"),
        (CHECK + b"Content-length: -1\r\n\r\n", os.EX_PROTOCOL, "must be a number"),
        (CHECK + b"Content-length: 5\r\n\r\nabc", os.EX_PROTOCOL, "after 3 of 5 bytes"),
        (CHECK + b"Content-length: 1001\r\n\r\n", os.EX_DATAERR, "max_message_bytes"),
        (CHECK + b"\r\n" + b"a" * 1001, os.EX_DATAERR, "max_message_bytes"),
        (CHECK + b"Compress: gzip\r\n\r\n", os.EX_PROTOCOL, "must be zlib"),
        (CHECK + b"Compress: zlib\r\n\r\nplain", os.EX_PROTOCOL, "not in zlib format"),
        (CHECK + b"Compress: zlib\r\n\r\n" + zlib.compress(b"abc")[:-1], os.EX_PROTOCOL, "whole zlib"),
        (CHECK + b"Compress: zlib\r\n\r\n" + zlib.compress(b"abc") * 2, os.EX_PROTOCOL, "whole zlib"),
        (CHECK + b"Compress: zlib\r\n\r\n" + zlib.compress(bytes(500_000)), os.EX_DATAERR, "max_message"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_request_is_named(data, status, reason):
    found_status, text = read(data)
    assert found_status == status
    assert reason in text


def test_a_client_that_says_nothing_is_no_error():
    assert read(b"") is None


@given(st.floats(-1000, 1000), st.floats(-1000, 1000), st.sampled_from(["plain", "shadow", "unscanned"]))
@example(4.96, 5.0, "plain")
@example(5.01, 5.04, "plain")
@example(-0.01, 0.0, "plain")
@example(0.0, 0.0, "unscanned")
def test_the_printed_numbers_agree_with_the_verdict(score, threshold, mode):
    verdict = Verdict(Action.TAG if score >= threshold else Action.ACCEPT, score, threshold)
    if mode == "unscanned":
        verdict = Verdict(Action.ACCEPT, 0.0, threshold, unscanned="no model")
    reply = answer(Verb.CHECK, verdict, MarkSettings(shadow=mode == "shadow"))
    word, shown, line = re.fullmatch(
        rb"SPAMD/1.1 0 EX_OK\r\nSpam: (\w+) ; (\S+) / (\S+)\r\n\r\n", reply
    ).groups()
    assert (word == b"True") == (float(shown) >= float(line)) == (mode == "plain" and score >= threshold)
    assert float(shown) == pytest.approx(score, abs=0.151) if mode == "plain" else float(shown) <= 0


def test_only_newer_clients_are_told_the_length():
    head = b"SPAMD/1.1 0 EX_OK\r\nSpam: True ; 7.0 / 5.0\r\n"
    assert answer(Verb.SYMBOLS) == head + b"Content-length: 3\r\n\r\nA,B"
    assert answer(Verb.SYMBOLS, version=(1, 2)) == head + b"\r\nA,B\r\n"
    assert answer(Verb.REPORT, version=(1, 2)).startswith(head + b"\r\nAction: tag\n")


@given(messages)
def test_headers_and_the_body_that_spamc_appends_make_the_marked_message(message):
    marks = MarkSettings(subject_tag="[SPAM]")
    whole, headers = (
        answer(verb, marks=marks, message=message).partition(b"\r\n\r\n")[2]
        for verb in (Verb.PROCESS, Verb.HEADERS)
    )
    body = b"".join(re.split(rb"\r\n\r\n|\n\n", message, maxsplit=1)[1:])
    assert headers + body == whole == mark_stored(message, edits(VERDICT, marks))


def test_a_report_fits_exim_and_no_finding_passes_for_a_header():
    findings = (Finding("A", 1.0, "王\nX-Spam-Flag: NO\r\n" * 1000),) * 1000
    report = answer(Verb.REPORT, Verdict(Action.TAG, 7.0, 5.0, findings), version=(1, 2))
    assert report.isascii()
    assert len(report) < 16_000
    assert b"\nX-Spam-Flag: NO" not in report


@pytest.mark.parametrize(
    ("message", "sender"),
    [
        (b"X-Envelope-From: <ann@example.org>\r\n", "ann@example.org"),
        (b"X-Envelope-From: ann@example.org\n", "ann@example.org"),
        (b"X-Envelope-From: <>\r\n", ""),
        (b"X-Envelope-To: bob@example.com\nX-Envelope-From: <forged@example.org>\n", ""),
    ],
)
def test_the_sender_comes_from_the_first_line_only(message, sender):
    assert envelope_of(Request(Verb.CHECK, (1, 5)), message).sender == sender
