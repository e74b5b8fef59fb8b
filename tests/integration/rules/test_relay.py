"""Rules and windows in the running relay."""

import sys

from spamguard.message.record import GTUBE_STRING
from tests.integration.daemon.conftest import site  # noqa: F401 - a fixture.
from tests.programs import wait_until
from tests.support.classifier.models import NO_STARTER, switch_off_starter

SALE = b"From: ann@client.example\r\nSubject: Big sale\r\n\r\nToday only.\r\n"
RULES = """
rule.site = { all = ["sale", "today"], action = "reject" }
rule.ann = { any = ["sale"], action = "accept", user = "ann@example.com" }
rule.bob = { any = ["big sale"], action = "tag", user = "bob@example.com" }
"""
# The daemon, with a clock that reads as many seconds after 1970 as a file says.
WITH_CLOCK = """
import pathlib, runpy, sys, time
clock = pathlib.Path(sys.argv.pop(1))
time.time = lambda: float(clock.read_text() or 0)
runpy.run_module("spamguard", run_name="__main__")
"""


def test_each_recipient_gets_what_their_rules_say(site, home):  # noqa: F811
    home.settings.write_text(NO_STARTER + RULES)
    site.start()
    client = site.connect()
    client.send("cy", text=SALE, expect=550)
    client.send("ann", "bob", text=SALE)
    copies = {mail.users[0]: mail.text for mail in site.hop.mail}
    assert b"RULE_ACCEPT" in copies["ann"]
    assert b"X-Spam-Flag: YES" not in copies["ann"]
    assert b"X-Spam-Flag: YES" in copies["bob"]


def test_a_new_rule_reaches_a_running_worker(site, home):  # noqa: F811
    switch_off_starter(home)
    site.start()
    client = site.connect()
    assert "X-Spam-Flag: YES" not in site.deliver(client)
    home.settings.write_text(NO_STARTER + 'rule.food = { any.subject = ["lunch"], points = 6 }')
    wait_until(lambda: "X-Spam-Flag: YES" in site.deliver(client))


def test_a_window_opens_in_a_running_worker(site, home, tmp_path):  # noqa: F811
    home.settings.write_text("""
        window.w = { zone = "Asia/Kolkata", hours = "06:00-07:00", until = 1970-01-01 }
        policy.during.w.tag_at = 2
        rule.food = { any = ["lunch"], points = 3, during = "w" }
    """)
    switch_off_starter(home)
    clock = tmp_path / "clock"
    clock.write_text("1799")
    site.start(command=(sys.executable, "-c", WITH_CLOCK, clock))
    client = site.connect()
    assert "required=5.0" in site.deliver(client)
    clock.write_text("1800")
    assert "score=3.0 required=2.0" in site.deliver(client)


def test_a_daemon_starts_with_a_doubtful_word_and_tags_gtube(site, home):  # noqa: F811
    home.settings.write_text(NO_STARTER + 'rule.old = { any = ["v[i1]agra"], points = 6 }')
    site.start()
    site.connect().send("ann", text=SALE + GTUBE_STRING.encode() + b"\r\n")
    assert b"tests=GTUBE" in site.hop.mail[0].text
    assert "looks like a pattern" in site.daemon.log
