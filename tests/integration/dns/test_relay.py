"""DNS lists in a running relay, and what its log and `status` say of them."""

from tests.integration.dns.conftest import table
from tests.programs import spamguard, wait_until
from tests.support.classifier.models import switch_off_starter


def deliver(site, address):
    client = site.connect()
    client.say(f"XFORWARD ADDR={address}", 250)
    return site.deliver(client)


def test_only_a_listing_costs_points(dns, site, home):
    dns.configure(table("bl", more='codes = ["127.0.0.2"]\npoints = 6'))
    switch_off_starter(home)
    site.start(home=home)
    unlisted, timeout, servfail, refused = "192.0.2.9", "192.0.2.4", "192.0.2.5", "192.0.2.6"
    for address in (unlisted, timeout, servfail, refused):
        marked = deliver(site, address)
        assert "DNSLIST" not in marked and "X-Spam-Flag: YES" not in marked
        assert (f"{address[-1]}.2.0.192.bl.test", "A") in dns.queries
    marked = deliver(site, "192.0.2.1")
    assert "DNSLIST_BL" in marked and "X-Spam-Flag: YES" in marked
    assert "bl passes its tests" in spamguard.run("status", check=False).stdout


def test_a_refusal_is_logged_and_shown_though_the_test_entries_pass(dns, site, home):
    dns.configure(table("bl"))
    site.start(home=home)
    assert "DNSLIST" not in deliver(site, "192.0.2.3")
    site.wait_for_log("the DNS list bl is set aside: it refuses us (127.255.255.255)")
    assert "DNSLIST" not in deliver(site, "192.0.2.1")
    assert "PROBLEM: bl is set aside: it refuses us" in spamguard.run("status", check=False).stdout
    site.daemon.stop()
    assert not list((home.folder / "running").iterdir())


def test_all_workers_together_warn_once(dns, site, home):
    dns.configure(table("all"))
    site.start(home=home, workers=2)

    def both_have_tested():
        assert "DNSLIST" not in deliver(site, "192.0.2.1")
        return dns.queries.count(("1.0.0.127.all.test", "A")) >= 2

    wait_until(both_have_tested)
    site.daemon.stop()
    assert site.daemon.log.count("is set aside") == 1


def test_status_tests_the_lists_itself(dns):
    causes = {
        "all": "it lists 127.0.0.1",
        "refusing": "it refuses us",
        "untested": "it lacks its test entry",
        "silent": "no answer in time",
        "broken": "SERVFAIL",
        "closed": "REFUSED",
    }
    dns.configure(*map(table, causes))
    lines = spamguard.run("status", check=False).stdout.splitlines()
    for name, cause in causes.items():
        assert any(f"PROBLEM: {name} is set aside" in line and cause in line for line in lines)


def test_offline_nothing_is_asked(dns, site, home, monkeypatch):
    dns.configure(table("bl"))
    monkeypatch.setenv("SPAMGUARD_OFFLINE", "1")
    site.start(home=home)
    assert "DNSLIST" not in deliver(site, "192.0.2.1")
    assert "not tested" in spamguard.run("status", check=False).stdout
    assert not dns.queries
