"""Keywords through the running relay."""

from tests.programs import spamguard, wait_until

MESSAGE = "Subject: =?utf-8?q?Cheap_p=C3=ADlls?=\r\n\r\n代开发\r\n票\r\n".encode()


def test_changes_reach_the_relay_and_only_their_owners(site, home):
    site.start()
    client = site.connect()

    def tagged():
        site.hop.mail.clear()
        client.send("ann", "bob", text=MESSAGE)
        return {user for mail in site.hop.mail if b"X-Spam-Flag: YES" in mail.text for user in mail.users}

    assert not tagged()
    spamguard.run("keywords", "add", "cheap pills", "--points=3", "--user=ann@example.com", home=home)
    wait_until(lambda: tagged() == {"ann"})
    spamguard.run("keywords", "import", "-", stdin="发票 = 4".encode(), home=home)
    wait_until(lambda: tagged() == {"ann", "bob"})
    spamguard.run("keywords", "remove", "发票", home=home)
    wait_until(lambda: tagged() == {"ann"})
