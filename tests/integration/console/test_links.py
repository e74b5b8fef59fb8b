"""Links that log in: from a real daemon's digest, and from the command line."""

import email
import email.policy
import re

import pytest

from spamguard.console.pages.login import REPEAT_SECONDS
from spamguard.db.database import writing
from spamguard.site import connect
from tests.integration.console.test_logins import ANN, who
from tests.integration.daemon.conftest import site  # noqa: F401
from tests.integration.quarantine.test_commands import hop, smtp  # noqa: F401
from tests.programs import LOOPBACK, spamguard
from tests.support.console.site import html, text


def press_the_button(client, link):
    fields = {node.attrs["name"]: node.attrs["value"] for node in html(client.get(link)).css("main input")}
    return client.post("/link", data=fields)


def digest_links(hop):  # noqa: F811
    spamguard.run("maintain")
    digests = [email.message_from_bytes(mail.text, policy=email.policy.default) for mail in hop.mail]
    return {digest["To"]: re.findall(r"http\S+", digest.get_content()) for digest in digests}


@pytest.fixture
def link(console, home):
    home.settings.write_text(f'[console]\nurl = "{console.url}/"\n')
    return spamguard.run("console", "link", "--user", ANN).stdout.strip()


def test_each_digest_logs_in_its_own_user(smtp, hop, console, home):  # noqa: F811
    smtp.send("Ann+shop", "eve")
    with home.settings.open("a") as settings:
        settings.write(f'[console]\nurl = "{console.url}"\n')
    links = digest_links(hop)
    assert sorted(links) == [ANN, "eve@example.com"]
    for address, [link] in links.items():
        landing = press_the_button(console.client(), link)
        assert (landing.url.path, text(landing, ".who")) == ("/quarantine", address)


def test_a_digest_that_others_read_too_has_no_link(smtp, hop, home, tmp_path):  # noqa: F811
    smtp.send("ann", "eve")
    (tmp_path / "virtual").write_text(f"{ANN} {ANN}, bob@example.com\n")
    with home.settings.open("a") as settings:
        settings.write(
            f'[console]\nurl = "https://spam.example.com"\n[alias_tables]\nfiles = ["{tmp_path}/virtual"]\n'
        )
    assert {address: len(links) for address, links in digest_links(hop).items()} == {
        ANN: 0,
        "eve@example.com": 1,
    }


def test_a_site_can_keep_links_out_of_digests(smtp, hop, home):  # noqa: F811
    smtp.send("ann")
    with home.settings.open("a") as settings:
        settings.write('[console]\nurl = "https://spam.example.com"\nlink_days = 0\n')
    assert digest_links(hop) == {ANN: []}


def test_a_scanner_neither_logs_in_nor_uses_the_link_up(console, link):
    scanner, owner, latecomer = console.client(), console.client(), console.client()
    assert [scanner.request(method, link).status_code for method in ("HEAD", "GET", "GET")] == [200] * 3
    assert scanner.post("/link", data={"token": link.partition("=")[2]}).status_code == 403
    press_the_button(owner, link)
    again = latecomer.submit("/link", token=link.partition("=")[2])
    assert text(again, ".notice") == "That link has expired or has been used."
    assert (who(scanner), who(owner), who(latecomer)) == ("", ANN, "")
    assert owner.get(link).url.path == "/quarantine"


def test_only_the_browser_that_used_a_link_can_repeat_that_and_not_for_long(console, link, home):
    token, owner, other = link.partition("=")[2], console.client(), console.client()
    for client in (owner, other):
        client.get(link)
    before = owner.cookies["spamguard-session"]

    def repeat():
        client = console.client()
        client.cookies.set("spamguard-session", before, LOOPBACK)
        return client.submit("/link", token=token).status_code

    owner.submit("/link", token=token)
    assert (other.submit("/link", token=token).status_code, repeat()) == (410, 200)
    with connect(home) as connection:
        connection.execute("UPDATE login_tokens SET expires_at = expires_at - ?", (REPEAT_SECONDS,))
        assert repeat() == 410
        connection.execute("UPDATE login_tokens SET expires_at = expires_at + 3600")
    owner.submit("/logout")
    assert repeat() == 410


def test_a_link_expires_and_the_database_does_not_hold_it(console, link, home):
    token = link.partition("=")[2]
    stored = b"".join(path.read_bytes() for path in home.folder.glob("spamguard.db*"))
    assert ANN.encode() in stored
    assert token.encode() not in stored
    with connect(home) as connection:
        connection.execute("UPDATE login_tokens SET expires_at = expires_at - 3601")
    client = console.client()
    assert (client.get(link).status_code, client.submit("/link", token=token).status_code) == (410, 410)


def test_the_postmaster_can_always_get_in_from_the_command_line(console, home):
    assert "set url or listen" in spamguard.run("console", "link", check=False).stderr
    home.settings.write_text(f'[console]\nlisten = "{console.url.removeprefix("http://")}"\n')
    landing = press_the_button(console.client(), spamguard.run("console", "link").stdout.strip())
    assert text(landing, ".who") == "Postmaster"


def test_a_made_up_link_does_not_wait_for_the_write_lock(console, home):
    with connect(home) as connection, writing(connection):
        assert console.client().submit("/link", token="made up").status_code == 410
