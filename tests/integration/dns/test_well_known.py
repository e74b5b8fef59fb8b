"""The lists that need only their name, played by an unbound of our own."""

import pytest

from spamguard.checks.dns_lists.well_known import WELL_KNOWN
from spamguard.site import load_settings
from tests.integration.dns.test_lists import pipeline_of, points
from tests.programs import spamguard, unbound

CLIENT, LINK = "1.2.0.192", "spam.example"
# By name: the zone, its test entry, what is listed, an answer that counts, and one that does not.
LISTS = {
    "spamhaus": ("zen.spamhaus.org", "2.0.0.127", CLIENT, "127.0.0.30", "127.0.0.10"),
    "spamhaus_policy": ("zen.spamhaus.org", "2.0.0.127", CLIENT, "127.0.0.11", "127.0.0.2"),
    "spamhaus_domains": ("dbl.spamhaus.org", "dbltest.com", LINK, "127.0.1.4", "127.0.1.102"),
    "spamcop": ("bl.spamcop.net", "2.0.0.127", CLIENT, "127.0.0.2", "192.0.2.80"),
    "barracuda": ("b.barracudacentral.org", "2.0.0.127", CLIENT, "127.0.0.2", "127.0.0.3"),
    "psbl": ("psbl.surriel.com", "2.0.0.127", CLIENT, "127.0.0.2", "127.0.0.3"),
    "mailspike": ("bl.mailspike.net", "2.0.0.127", CLIENT, "127.0.0.12", "127.0.0.13"),
    "uribl": ("multi.uribl.com", "test.uribl.com", LINK, "127.0.0.14", "127.0.0.255"),
    "surbl": ("multi.surbl.org", "test.surbl.org", LINK, "127.0.0.64", "127.0.0.1"),
    "dnswl": ("list.dnswl.org", "2.0.0.127", CLIENT, "127.0.5.2", "127.0.0.255"),
}


@pytest.fixture(autouse=True)
def online(monkeypatch):
    monkeypatch.delenv("SPAMGUARD_OFFLINE")


@pytest.mark.parametrize("name", WELL_KNOWN)
def test_one_line_asks_the_right_zone_and_believes_the_right_answers(home, name):
    zone, test_entry, listed, counted, ignored = LISTS[name]
    other = listed.replace("1.", "9.", 1).replace("spam", "other")
    answers = {test_entry: "127.0.0.2", listed: counted, other: ignored}
    with unbound.serve({f"{entry}.{zone}": {"A": code} for entry, code in answers.items()}) as server:
        home.settings.write_text(f"{server.settings}\n[dns_list.{name}]\n")
        pipeline = pipeline_of(home)
        found = points(pipeline, "192.0.2.1", link="http://spam.example/")
        assert list(found) == [f"DNSLIST_{name.upper()}"]
        assert (sum(found.values()) < 0) is (name == "dnswl")
        assert not points(pipeline, "192.0.2.9", link="http://other.example/")


def test_a_key_leads_to_the_data_query_service_and_is_not_shown(home):
    records = {
        "2.0.0.127.abc123.zen.dq.spamhaus.net": {"A": "127.0.0.2"},
        "1.2.0.192.abc123.zen.dq.spamhaus.net": {"A": "127.0.0.3"},
        "*.lapsed.dbl.dq.spamhaus.net": {"A": "127.255.255.250"},
    }
    with unbound.serve(records) as server:
        tables = '[dns_list]\nspamhaus = { key = "abc123", points = 3 }\nspamhaus_domains.key = "lapsed"\n'
        home.settings.write_text(f"{server.settings}\n{tables}")
        assert points(pipeline_of(home), "192.0.2.1", link="http://a.example/") == {"DNSLIST_SPAMHAUS": 3}
        status = spamguard.run("status", check=False).stdout
    assert "spamhaus_domains is set aside: it refuses our key" in status
    shown = spamguard.run("config", "show").stdout
    assert "127.0.0.30" in shown
    assert "abc123" not in shown + status


def test_a_whole_table_keeps_its_meaning_under_a_well_known_name(home):
    home.settings.write_text('[dns_list.surbl]\nzone = "bl.test"\ncodes = ["127.0.0.2"]')
    own = load_settings(home, None).dns_list["surbl"]
    assert (own.checks, own.bits, own.points, own.test_entry) == (("client",), (), 3, "")


def test_status_suggests_them(home, monkeypatch):
    monkeypatch.setenv("SPAMGUARD_OFFLINE", "1")
    assert "such as [dns_list.spamhaus]" in spamguard.run("status", check=False).stdout
