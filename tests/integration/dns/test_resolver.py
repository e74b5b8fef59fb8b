"""The resolver, against a real unbound."""

import asyncio

import pytest

from spamguard.dns import TemporaryError
from spamguard.dns.resolver import Resolver
from spamguard.dns.servers import SILENCES_WHEN_DOWN, system_resolvers
from spamguard.settings import DnsSettings
from tests.programs import LOOPBACK, free_port, unbound

LONG = [letter * 900 for letter in "abc"]
RECORDS = {
    "example.com": {
        "A": "192.0.2.1",
        "AAAA": "2001:db8::1",
        "MX": ["20 b.example.com", "10 A.example.com"],
        "TXT": 'v=spf1 "é" -all',
    },
    "alias.test": {"CNAME": "example.com"},
    "nomail.test": {"MX": "0 ."},
    "long.test": {"TXT": LONG},
    "xn--fa-hia.test": {"A": "192.0.2.2"},
    "1.2.0.192.in-addr.arpa": {"PTR": "example.com"},
    "*.many.test": {"A": "192.0.2.3"},
}


@pytest.fixture(scope="module")
def server():
    failing = {"timeout": ["silent.test"], "servfail": ["broken.test"], "refused": ["closed.test"]}
    with unbound.serve(RECORDS, **failing) as server:
        yield server


def resolver_at(*addresses, **settings):
    return Resolver(DnsSettings(resolvers=addresses, **settings))


def ask(resolver, name, kind="A"):
    return asyncio.run(resolver.for_message().query(name, kind))


async def ask_all(lookups, names):
    return await asyncio.gather(*(lookups.query(name, "A") for name in names), return_exceptions=True)


@pytest.mark.parametrize(
    ("name", "kind", "expected"),
    [
        ("Example.COM.", "A", ["192.0.2.1"]),
        ("example.com", "AAAA", ["2001:db8::1"]),
        ("example.com", "MX", ["a.example.com", "b.example.com"]),
        ("example.com", "TXT", ['v=spf1 "é" -all']),
        ("1.2.0.192.in-addr.arpa", "PTR", ["example.com"]),
        ("alias.test", "A", ["192.0.2.1"]),
        ("nomail.test", "MX", [""]),
        ("faß.test", "A", ["192.0.2.2"]),
        ("nomail.test", "A", []),
        ("nowhere.test", "A", []),
    ],
)
def test_records(server, name, kind, expected):
    assert ask(resolver_at(server.address), name, kind) == expected


def test_a_long_reply_comes_by_tcp(server):
    assert sorted(ask(resolver_at(server.address), "long.test", "TXT")) == LONG


@pytest.mark.parametrize("name", ["", ".", "a..test", "a" * 64 + ".test", "a." * 130, "a\0.test", "\udc80.a"])
def test_a_malformed_name_has_no_records_and_is_not_asked(server, name):
    before = server.queries
    assert ask(resolver_at(server.address), name) == []
    assert server.queries == before


@pytest.mark.parametrize(
    ("name", "cause"), [("silent.test", "in time"), ("a.broken.test", "SERVFAIL"), ("closed.test", "REFUSED")]
)
def test_failures_are_temporary(server, name, cause):
    with pytest.raises(TemporaryError, match=cause):
        ask(resolver_at(server.address, max_seconds=0.5), name)


@pytest.mark.parametrize("name", ["once.many.test", "once.nowhere.test", "once.broken.test"])
def test_a_question_is_asked_once_for_all_messages(server, name):
    resolver = resolver_at(server.address)

    async def together():
        await asyncio.gather(*(ask_all(resolver.for_message(), [name]) for _ in range(5)))

    asyncio.run(together())
    asyncio.run(together())
    assert server.queries.count((name, "A")) == 1


def test_an_answer_is_not_kept_past_its_time():
    with unbound.serve(RECORDS, ttl=0) as server:
        resolver = resolver_at(server.address)
        for name in ["example.com", "nowhere.test"] * 2:
            ask(resolver, name)
        assert len(server.queries) == 4


def test_a_message_has_only_so_many_queries(server):
    lookups = resolver_at(server.address, max_queries=150).for_message()
    found = asyncio.run(ask_all(lookups, [f"{number}.many.test" for number in [*range(151), 0]]))
    assert isinstance(found.pop(150), TemporaryError)
    assert found == [["192.0.2.3"]] * 151


def test_the_next_resolver_stands_in_and_is_then_asked_first(server):
    with unbound.serve(timeout=["."]) as dead:
        resolver = resolver_at(f"{LOOPBACK}:{free_port()}", dead.address, server.address, max_seconds=1)
        assert ask(resolver, "a.many.test") == ask(resolver, "b.many.test") == ["192.0.2.3"]
        assert dead.queries == [("a.many.test", "A")]


def test_a_reply_counts_though_the_query_has_been_repeated():
    with unbound.serve(RECORDS, delay=0.6) as slow:
        assert ask(resolver_at(slow.address, max_seconds=1.5), "example.com") == ["192.0.2.1"]


def test_in_an_outage_messages_stop_waiting_until_an_answer_comes(server, caplog):
    resolver = resolver_at(server.address, max_seconds=1)

    async def outage():
        lookups = resolver.for_message()
        await asyncio.wait([lookups.start(f"{n}.silent.test", "A") for n in range(SILENCES_WHEN_DOWN + 2)])
        lookups = resolver.for_message()
        with pytest.raises(TemporaryError):
            await lookups.query("next.silent.test", "A")
        assert not lookups.start("next.silent.test", "A").done()
        assert await resolver.for_message().query("example.com", "A") == ["192.0.2.1"]

    asyncio.run(outage())
    assert not resolver.servers.are_down
    assert caplog.text.count("DNS does not answer") == 1


def test_a_resolver_that_is_not_running_is_an_outage_but_servfail_is_not(server):
    for address, is_down in ((f"{LOOPBACK}:{free_port()}", True), (server.address, False)):
        resolver = resolver_at(address)
        found = asyncio.run(ask_all(resolver.for_message(), [f"{n}.broken.test" for n in range(10)]))
        assert all(isinstance(outcome, TemporaryError) for outcome in found)
        assert resolver.servers.are_down == is_down


def test_silent_domains_among_others_are_no_outage(server):
    resolver = resolver_at(server.address, max_seconds=0.5)

    async def mixed():
        lookups, names = resolver.for_message(), [f"{n}.silent.test" for n in range(20)]
        await asyncio.wait([lookups.start(name, "A") for name in [*names, "example.com"]])

    asyncio.run(mixed())
    assert not resolver.servers.are_down


def test_the_system_file_is_read_and_no_public_resolver_stands_in(tmp_path):
    path = tmp_path / "resolv.conf"
    assert list(map(str, system_resolvers(str(path)))) == ["127.0.0.1:53"]
    path.write_text("# Ours.\nsearch example.com\nnameserver 192.0.2.53\nnameserver 2001:db8::53\n")
    assert list(map(str, system_resolvers(str(path)))) == ["192.0.2.53:53", "[2001:db8::53]:53"]
