"""Which commands ask DNS, and what `filter` writes."""

import sys

import pytest

from tests.programs import spamguard, unbound
from tests.support.authentication.signing import signed
from tests.support.identity.site import (
    ONLINE,
    SHOP,
    STRANGER,
    US,
    delivered,
    message,
    records,
    results_in,
    settings,
)


@pytest.mark.parametrize("marks", ["", '[marks]\nsubject_tag = "[SPAM]"\n[policy]\ntag_at = -1\n'])
def test_filtering_twice_gives_the_same_bytes(home, dns, marks):
    home.settings.write_text(settings(dns) + marks)
    raw = delivered(signed(message(top=f"Authentication-Results: {US}; x=y\n"), "shop.example"), STRANGER)
    once = spamguard.run("filter", stdin=raw, command=ONLINE).stdout.encode()
    [results] = results_in(once)
    assert "dkim=pass" in results
    assert spamguard.run("filter", stdin=once, command=ONLINE).stdout.encode() == once


def test_a_signature_is_verified_over_more_than_is_read(home, dns):
    home.settings.write_text(settings(dns) + "[scan]\nmax_bytes = 4096\n")
    raw = delivered(signed(message() + b"A line.\r\n" * 30_000, "shop.example"), STRANGER)
    for copy, result in ((raw, "dkim=pass"), (raw + b"Added.\r\n", "dkim=fail")):
        assert result in results_in(spamguard.run("filter", stdin=copy, command=ONLINE).stdout.encode())[0]


def test_commands_ask_only_when_told_to(trained_home, tmp_path):
    (path := tmp_path / "mail.eml").write_bytes(delivered(message(), SHOP))
    with unbound.serve(records()) as dns:
        trained_home.settings.write_text(settings(dns))
        for command in (["score"], ["explain"], ["learn", "--ham"], ["learn", "--forget"]):
            spamguard.run(*command, path, command=ONLINE)
        spamguard.run(
            "evaluate", "--ham", path, "--ham", spamguard.HAM, "--spam", spamguard.SPAM, command=ONLINE
        )
        spamguard.run("score", "--online", path)  # SPAMGUARD_OFFLINE has the last word.
        assert not dns.queries
        assert "dmarc=pass" in spamguard.run("explain", "--online", path, command=ONLINE).stdout
        path.write_bytes(delivered(message(), STRANGER))
        scored = spamguard.run("score", "--online", "--json", path, path, command=ONLINE)
        assert (scored.stdout.count("DMARC_REJECT"), scored.stderr) == (2, "")


def test_offline_the_filter_loads_no_library_for_dns():
    command = (sys.executable, "-X", "importtime", "-m", "spamguard")
    loaded = spamguard.run("filter", stdin=message(), command=command).stderr.split()
    assert "spamguard.pipeline" in loaded
    assert {
        "asyncio",
        "dkim",
        "dns",
        "spamguard.checks.authentication.verify",
        "spamguard.dns.resolver",
    }.isdisjoint(loaded)
