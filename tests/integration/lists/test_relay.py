"""The lists at work in a running relay."""

from tests.programs import LOOPBACK, wait_until
from tests.support.cli.commands import run
from tests.support.lists.mail import ANN, BOB, configure, message
from tests.support.lists.traffic import HOST, LINK, campaign


def test_two_users_with_opposite_lists_get_different_copies(site, trained_home):
    run("block", "add", "--user", ANN, "client.example")
    run("allow", "add", "--user", BOB, "client.example")
    site.start(home=trained_home)
    site.connect().send("ann", "bob")
    copies = {mail.users[0]: mail.text for mail in site.hop.mail}
    assert b"X-Spam-Flag: YES" in copies["ann"]
    assert b"CLASSIFIER" not in copies["ann"]
    assert b"ALLOWED_SENDER" in copies["bob"]
    assert b"X-Spam-Flag: YES" not in copies["bob"]


def test_changes_and_expiry_reach_a_running_worker(site, home):
    site.start(home=home)
    run("block", "add", LOOPBACK)
    wait_until(lambda: "BLOCKED_CLIENT" in site.deliver())
    run("allow", "add", "--expires", "2s", LOOPBACK)
    wait_until(lambda: "ALLOWED_CLIENT" in site.deliver())
    wait_until(lambda: "_CLIENT" not in site.deliver())


def test_a_blocked_link_is_refused_where_the_site_rejects(site, home):
    configure("[policy]\nreject_at = 15")
    run("block", "add", "link:spam.example")
    site.start(home=home)
    site.connect().send(text=message(link=LINK), expect=550)
    assert not site.hop.mail


def test_a_listed_host_counts_in_the_relay_until_the_postmaster_removes_it(site, seasoned):
    campaign(seasoned, HOST)
    site.start(home=seasoned)
    client = site.connect()

    def is_listed():
        client.send(text=message(link=LINK))
        return b"SPAM_LINK_HOST" in site.hop.mail[-1].text

    assert is_listed()
    run("block", "remove", f"link:{HOST}")
    wait_until(lambda: not is_listed())
