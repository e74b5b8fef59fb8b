"""Whatever a sender names and whatever a server replies, and the cache's bound."""

from contextlib import suppress

import dns.message
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard.dns import TemporaryError, wire
from spamguard.dns.resolver import Cache

QUESTION = wire.question_for("example.com", "TXT")
REPLY = dns.message.from_text(
    "id 1\nflags QR\n;QUESTION\nexample.com. IN TXT\n;ANSWER\n"
    'example.com. 20 IN CNAME other.test.\nother.test. 60 IN TXT "a" "b"\n'
).to_wire()


@given(st.lists(st.text(st.characters(), max_size=70), max_size=5).map(".".join))
def test_a_name_makes_a_valid_query_or_none(name):
    if question := wire.question_for(name, "MX"):
        (asked,) = dns.message.from_wire(wire.query_for(b"id", question)).question
        assert asked.rdtype == dns.rdatatype.MX


@given(st.integers(0, len(REPLY)), st.binary(max_size=4), st.integers(0, 4))
def test_a_damaged_reply_is_read_or_is_a_temporary_error(place, inserted, removed):
    reply = REPLY[:place] + inserted + REPLY[place + removed :]
    if wire.is_reply_to(QUESTION, reply):
        with suppress(TemporaryError):
            assert all(isinstance(record, str) for record in wire.answer_in(reply).records)


def test_an_answer_lasts_as_long_as_its_shortest_link():
    assert wire.answer_in(REPLY) == (("ab",), 20)


def test_that_there_is_nothing_holds_as_long_as_an_soa_says():
    start = "id 1\nflags QR\nrcode NXDOMAIN\n;QUESTION\nexample.com. IN TXT\n;AUTHORITY\n"
    soa = "com. {} IN SOA a.com. b.com. 1 2 3 4 {}\n"
    for authority, ttl in (("", 0), (soa.format(900, 60), 60), (soa.format(30, 60), 30)):
        assert wire.answer_in(dns.message.from_text(start + authority).to_wire()) == ((), ttl)


def test_only_a_reply_to_the_question_is_heard():
    assert wire.is_reply_to(QUESTION, REPLY)
    assert not wire.is_reply_to(wire.question_for("example.org", "TXT"), REPLY)
    assert not wire.is_reply_to(QUESTION, wire.query_for(b"id", QUESTION))


def test_a_full_cache_drops_what_is_not_used():
    cache = Cache(max_bytes=3000)
    for question in (b"used", b"unused", b"new"):
        cache.put(question, ("x" * 1000,), 60)
        assert cache.get(b"used")
    assert cache.get(b"new") and cache.get(b"unused") is None


def test_an_answer_has_only_so_many_records():
    def reply(count):
        records = "".join(f'example.com. 60 IN TXT "{number}"\n' for number in range(count))
        return dns.message.from_text(f"id 1\n;QUESTION\nexample.com. IN TXT\n;ANSWER\n{records}").to_wire()

    assert len(wire.answer_in(reply(wire.MAX_RECORDS)).records) == wire.MAX_RECORDS
    with pytest.raises(TemporaryError, match="too many"):
        wire.answer_in(reply(wire.MAX_RECORDS + 1))
