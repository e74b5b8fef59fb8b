"""DNS lists, as a pipeline asks them of a real unbound."""

import re
import time

import pytest

from spamguard.checks.dns_lists import MAX_LINK_DOMAINS
from spamguard.checks.dns_lists import health as lists
from spamguard.envelope import Envelope, Via
from spamguard.errors import UserError
from spamguard.pipeline import Pipeline
from spamguard.site import load_settings
from tests.integration.dns.conftest import table
from tests.programs import CHECKOUT, wait_until
from tests.support.cli.commands import run
from tests.support.lists.mail import ANN, BOB, message

DOMAINS = table("dbl", more='checks = ["sender", "links"]\nbits = [2]')


def pipeline_of(home):
    return Pipeline.open(home, load_settings(home, None)).online()


def points(pipeline, client="198.51.100.1", sender="", to=ANN, raw=None, **parts):
    (verdict,) = pipeline.scan(Envelope(sender, (to,), client, via=Via.STRANGER), raw or message(**parts))
    assert "CHECK_FAILED" not in [finding.name for finding in verdict.findings]
    return {one.name: one.points for one in verdict.findings if one.name.startswith("DNSLIST_")}


def asked(dns, zone):
    return [name.removesuffix(zone) for name, _ in dns.queries if name.endswith(zone)]


def test_clients(dns, home):
    dns.configure(table("bl"))
    pipeline = pipeline_of(home)
    for client in ("192.0.2.1", "::ffff:192.0.2.1", "2001:db8::1"):
        assert points(pipeline, client) == {"DNSLIST_BL": 3}
    for client in ("192.0.2.2", "192.0.2.9", "2001:db8::2"):  # The first has a code that does not count.
        assert not points(pipeline, client)


def test_private_addresses_are_not_looked_up(dns, home):
    dns.configure(table("bl"))
    for client in (
        "10.0.0.1",
        "127.0.0.2",
        "100.64.0.1",
        "::ffff:10.0.0.1",
        "fd00::1",
        "fe80::1%eth0",
        "::1",
        "",
    ):
        assert not points(pipeline_of(home), client)
    assert not asked(dns, ".bl.test")


def test_domains_count_once_and_by_their_bits(dns, home):
    dns.configure(DOMAINS)
    pipeline = pipeline_of(home)
    uses = {"sender": "a@mail.Spam.example", "author": "b@spam.example", "link": "http://www.spam.example/x"}
    for parts in [uses, *({key: value} for key, value in uses.items())]:
        assert points(pipeline, **parts) == {"DNSLIST_DBL": 3}
    assert not points(pipeline, link="http://grey.example/")
    assert not points(pipeline, link="http://192.0.2.1/", sender="a@[192.0.2.1]")
    assert not [name for name in asked(dns, ".dbl.test") if "192" in name]


def test_only_so_many_links_are_looked_up_from_both_ends(dns, home):
    dns.configure(DOMAINS)
    links = "".join(f"http://site{number}.example/ " for number in range(50)) + "http://spam.example/"
    assert points(pipeline_of(home), raw=f"Subject: Hi\n\n{links}\n".encode())
    assert sum(name.endswith(".example") for name in asked(dns, ".dbl.test")) == MAX_LINK_DOMAINS


def test_links_crowd_out_neither_authentication_nor_the_client(dns, home):
    dns.configure("max_queries = 10", DOMAINS, table("bl"))
    links = "".join(f"http://site{number}.example/ " for number in range(MAX_LINK_DOMAINS))
    raw = f"From: pat@spam.example\n\n{links}\n".encode()
    assert points(pipeline_of(home), "192.0.2.1", "pat@spam.example", raw=raw).keys() == {
        "DNSLIST_DBL",
        "DNSLIST_BL",
    }
    assert {("spam.example", "TXT"), ("_dmarc.spam.example", "TXT")} <= set(dns.queries)


def test_an_allowed_sender_that_fails_spf_is_not_exempt(dns, home):
    dns.configure(DOMAINS)
    run("allow", "add", "--user", ANN, "pat@spam.example")
    assert points(pipeline_of(home), author="pat@spam.example", sender="pat@spam.example")


def test_points_are_bounded(dns, home):
    good = table("wl", more='codes = ["127.0.*.3"]\npoints = -2')
    dns.configure("max_list_points = 4", table("a", "bl"), table("b-2", "bl"), good)
    assert points(pipeline_of(home), "192.0.2.1") == {"DNSLIST_A": 3, "DNSLIST_B_2": 1, "DNSLIST_WL": -2}


def test_what_a_user_allows_is_exempt_for_that_user(dns, home):
    dns.configure(DOMAINS)
    run("allow", "add", "--user", ANN, "link:spam.example/good")
    run("allow", "add", "--user", ANN, "pat@spam.example")
    pipeline = pipeline_of(home)
    for parts in (
        {"link": "http://spam.example/good/1"},
        {"author": "pat@spam.example", "sender": "bounces@spam.example"},
    ):
        assert not points(pipeline, "192.0.2.1", **parts)
        assert points(pipeline, to=BOB, **parts)
    assert points(pipeline, link="http://spam.example/bad")


@pytest.mark.parametrize("zone", ["all", "parked", "refusing", "untested", "broken", "closed"])
def test_an_unfit_list_gives_no_points_even_to_the_first_message(dns, home, zone):
    dns.configure(table(zone))
    pipeline = pipeline_of(home)
    assert not points(pipeline, "192.0.2.1")
    assert not points(pipeline, "192.0.2.1")


def test_a_list_that_refuses_is_left_alone_until_it_passes_a_test(dns, home, monkeypatch):
    dns.configure(table("bl"))
    pipeline = pipeline_of(home)
    assert not points(pipeline, "192.0.2.3")
    assert not points(pipeline, "192.0.2.1")
    assert "1.2.0.192" not in asked(dns, ".bl.test")
    later = type("Clock", (), {"monotonic": lambda: time.monotonic() + lists.TEST_SECONDS})
    monkeypatch.setattr(lists, "time", later)
    wait_until(lambda: points(pipeline, "192.0.2.1"))
    assert asked(dns, ".bl.test").count("2.0.0.127") == 2


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('[dns]\nresolvers = ["ns.example.com"]', "not an IP address"),
        ('[dns_list.a]\ncodes = ["127.0.0.2"]', "needs the domain"),
        (table("a", more=""), "needs the answers"),
        (table("a", more='codes = ["2"]'), "not a return code"),
        (table("a", more='codes = ["127.255.255.254"]'), "how lists refuse"),
        (table("a", more='bits = [2]\nchecks = ["client", "links"]'), "addresses or domains"),
        (table("a", more='bits = [2]\nchecks = ["links"]\npoints = -1'), "only a list of clients"),
        ("[dns_list.spamhouse]", "well-known one: spamhaus, "),
        ('[dns_list.spamcop]\nkey = "abc"', "takes no key"),
        ('[dns_list.spamhaus]\nkey = "a.b"', "only letters and digits"),
        (table('"a b"', "a"), "goes into headers"),
    ],
)
def test_mistakes_in_the_settings_are_explained(home, text, advice):
    home.settings.write_text(text)
    with pytest.raises(UserError, match=advice):
        load_settings(home, None)


def test_the_examples_in_the_manual_are_valid(home):
    examples = re.findall(r"(?s)```toml\n(\[dns.*?)```", (CHECKOUT / "docs/senders.md").read_text())
    home.settings.write_text("\n".join(examples))
    assert len(load_settings(home, None).dns_list) == 7
