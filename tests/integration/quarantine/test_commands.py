"""From the real relay daemon into the quarantine, and out by release, deletion, digest and expiry."""

import email
import email.policy
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.integration.daemon.conftest import site  # noqa: F401
from tests.integration.quarantine.conftest import held_for, let_days_pass, listed, status
from tests.programs import spamguard, wait_until
from tests.support.cli.commands import write_settings
from tests.support.smtp.peers import MESSAGE

SETTINGS = """
[quarantine]
domains = ["example.com"]

[policy]
tag_at = -1000.0
quarantine_at = -999.0

[user."bob@example.com"]
tag_at = 1000.0
"""
HOSTILE = (
    b"From: Bank <x@evil.example>\r\n"
    b"Subject: =?utf-8?q?=1B[2J=0D=0AID:_1=E2=80=AE_see_http://evil.example/x?=\r\n\r\n\x1b]0;hi\x07\xff\r\n"
)


@pytest.fixture
def smtp(site, trained_home):  # noqa: F811
    write_settings(trained_home, SETTINGS)
    site.start()
    return site.connect()


@pytest.fixture
def hop(site):  # noqa: F811
    return site.hop


def command(*arguments, **options):
    return spamguard.run("quarantine", *arguments, **options)


@pytest.mark.both_engines
def test_release_to_one_then_to_the_rest_with_the_envelope(smtp, hop):
    smtp.say("MAIL FROM:<Sender@client.example> BODY=8BITMIME ENVID=e1", 250)
    for recipient in ("<Ann+x@example.com> NOTIFY=NEVER", "<bob@example.com>", "<eve@example.com>"):
        smtp.say(f"RCPT TO:{recipient}", 250)
    smtp.data(b"X-Spam-Flag: YES\r\n" + MESSAGE + b"..dot\r\n")
    assert [mail.users for mail in hop.mail] == [["bob"]]
    [copy] = listed("--user", "ann@example.com")
    assert "messages: 1 " in status()

    command("release", copy["id"], "--user", "ANN@example.com")
    mail = hop.mail[1]
    assert mail.sender == "<Sender@client.example> BODY=8BITMIME ENVID=e1"
    assert mail.recipients == ["<Ann+x@example.com> NOTIFY=NEVER"]
    assert mail.text.endswith(b"\r\n" + MESSAGE + b".dot\r\n")
    assert b"X-Spam-Status: No" in mail.text
    assert b"X-Spam-Flag" not in mail.text

    command("release", copy["id"].upper())
    assert "eve@example.com was already released" in command("release", copy["id"]).stdout
    assert "already released" in command("delete", copy["id"], check=False).stderr
    assert "No message" in command("release", "0123456789ab", check=False).stderr
    assert [mail.users for mail in hop.mail[2:]] == [["eve"]]
    assert "empty" in status()


def test_a_release_that_fails_stays_held_and_one_under_way_is_left_alone(smtp, hop):
    smtp.send("ann")
    [copy] = listed()
    hop.on(".", "550 5.2.2 over quota", go_on := threading.Event())
    failed = command("release", copy["id"], check=False)
    assert (failed.returncode, "stays held: 550 5.2.2" in failed.stderr) == (1, True)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(command, "release", copy["id"])
        wait_until(lambda: hop.commands.count(".") == 2)
        for verb in ("release", "delete"):
            assert "another release" in command(verb, copy["id"], check=False).stderr
        go_on.set()
        first.result()
    assert (len(hop.mail), listed()) == (1, [])


def test_a_dead_mailbox_stops_no_other_and_the_same_command_can_be_repeated(smtp, hop):
    for user in ("ann", "eve"):
        smtp.send(user)
    ids = [copy["id"] for copy in listed()]
    hop.on("RCPT TO:<ann", "550 5.1.1 no such mailbox")
    failed = command("release", *ids, check=False)
    assert f"{ids[0]} for ann@example.com stays held: 550" in failed.stderr
    assert (failed.returncode, held_for()) == (1, ["ann"])
    assert "already released" in command("release", *ids).stdout
    assert [mail.users for mail in hop.mail] == [["eve"], ["ann"]]


def test_mail_is_inert_on_a_terminal_and_can_be_deleted(smtp, hop):
    smtp.send("ann", "eve", text=HOSTILE)
    message_id = listed()[0]["id"]
    for arguments in (["list"], ["show", message_id]):
        shown = command(*arguments).stdout
        assert "evil.example" in shown
        assert shown.replace("\n", "").isprintable()
    shown = command("show", message_id, "--json", "--user", "ann@example.com").stdout
    assert json.loads(shown)["text"] == HOSTILE.decode(errors="replace")
    command("delete", message_id, "--user", "ann@example.com")
    assert (held_for(), hop.mail) == (["eve"], [])


@pytest.mark.both_engines
def test_each_user_gets_one_inert_digest_and_only_then_does_mail_expire(smtp, hop, home):
    smtp.send("ann", "eve", text=HOSTILE)
    smtp.send("ann+shop")
    let_days_pass(home, 100)
    assert "PROBLEM: no digest has gone out" in status()
    with ThreadPoolExecutor() as pool:
        list(pool.map(spamguard.run, ["maintain"] * 2))
    assert [(mail.sender, *mail.recipients) for mail in hop.mail] == [
        ("<>", f"<{user}@example.com> NOTIFY=NEVER") for user in ("ann", "eve")
    ]
    digest = email.message_from_bytes(hop.mail[0].text, policy=email.policy.default)
    assert (digest.get_content_type(), digest["Auto-Submitted"]) == ("text/plain", "auto-generated")
    lines = digest.get_content().splitlines()
    assert [line.split()[1] for line in lines if line.startswith("ID:")] == [
        copy["id"] for copy in listed("--user", "ann@example.com")
    ]
    assert all(line.isprintable() and "://" not in line and "evil.example" not in line for line in lines)
    assert "PROBLEM" not in status()
    let_days_pass(home, 32)
    assert "past its time" in status()
    assert "3 expired" in spamguard.run("maintain").stdout
    assert (listed(), len(hop.mail)) == ([], 2)
    last = json.loads(spamguard.run("history", "--json", "--to", "eve@example.com").stdout.splitlines()[-1])
    assert last["recipients"][-1]["state"] == "expired"


def test_mail_whose_digest_cannot_go_is_kept_and_reported(smtp, hop, home):
    smtp.say("MAIL FROM:<>", 250)
    for address in ("ann@example.com", "out@elsewhere.example", "out%elsewhere.example@example.com"):
        smtp.say(f"RCPT TO:<{address}>", 250)
    smtp.data()
    hop.on(".", "452 4.2.2 mailbox full")
    let_days_pass(home, 100)
    assert spamguard.run("maintain", check=False).returncode == 1
    assert (len(listed()), hop.mail) == (3, [])
    assert "mailbox full" in status()
    spamguard.run("maintain", check=False)
    assert [mail.users for mail in hop.mail] == [["ann"]]
    assert "could not be sent: 2; the address is not" in status()


def test_a_release_through_the_relay_itself_passes_it(smtp, site, hop, home):  # noqa: F811
    home.settings.write_text(SETTINGS.replace("domains", f'server = "127.0.0.1:{site.daemon.port}"\ndomains'))
    smtp.send("ann")
    command("release", listed()[0]["id"])
    assert listed() == []
    assert b"X-Spam-Flag" not in hop.mail[0].text
    # Without the release's report, only the spent pass could let it in again.
    spamguard.run("learn", "--forget", "--user", "ann@example.com", "-", stdin=hop.mail[0].text)
    site.start()  # A new daemon knows of that at once.
    site.connect().send("ann", text=hop.mail[0].text)
    assert (held_for(), len(hop.mail)) == (["ann"], 1)


def test_a_block_holds_mail_even_without_a_model(site, hop, home):  # noqa: F811
    home.settings.write_text("[policy]\nquarantine_at = 10.0\n")
    spamguard.run("block", "add", "--user", "ann@example.com", "client.example")
    site.start()
    site.connect().send("ann", "bob")
    assert (held_for(), [mail.users for mail in hop.mail]) == (["ann"], [["bob"]])


def test_the_pipe_cannot_hold_so_it_tags(trained_home):
    trained_home.settings.write_text(SETTINGS)
    assert "X-Spam-Flag: YES" in spamguard.run("filter", stdin=MESSAGE).stdout
    assert listed() == []


def test_the_history_says_how_each_copy_ended(smtp):
    smtp.send("ann", "eve")
    copy = listed()[0]
    wait_until(lambda: spamguard.run("history").stdout)
    command("release", copy["id"], "--user", "ann@example.com")
    command("delete", copy["id"])
    entry = json.loads(spamguard.run("history", "--json", "--queue-id", copy["queue_id"]).stdout)
    assert [to["state"] for to in entry["recipients"]] == ["released", "deleted"]
