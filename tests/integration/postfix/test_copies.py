"""At the milter, each recipient gets their own result: once, whole, and with nobody else's marks."""

import email
import json
import re
import smtplib

import pytest

from spamguard.servers.milter.copies import MAX_COPIES
from spamguard.spool.store import Spool
from tests.programs import LOOPBACK, free_port, spamguard, wait_until
from tests.programs.postfix import SENDER, SIZE_LIMIT, STRANGER
from tests.support.cli.commands import run
from tests.support.postfix.gateway import GOOD, SPAM, Gateway, actions
from tests.support.postfix.site import ANN, BOB, EVE, MILTER, POLICIES
from tests.support.smtp.peers import Hop

WANG, SALES = "王莉@example.com", "sales@example.com"
QUARANTINING = f'[user."{ANN}"]\nquarantine_at = 5.0\n'
ARCHIVED = "archived@client.example"  # A sender whose mail is copied to the mailbox of SENDER.


@pytest.fixture(scope="module")
def gateway():
    with Gateway(MILTER).with_postfix(f"sender_bcc_maps = inline:{{ {ARCHIVED}={SENDER} }}\n") as gateway:
        yield gateway


@pytest.fixture
def site(gateway, trained_home):
    with gateway.serving(trained_home, POLICIES):
        yield gateway


def milter_with(gateway, next_hop=None):
    hop = f'next_hop = "{LOOPBACK}:{next_hop}"\n' if next_hop else ""
    return f'[milter]\nlisten = "{LOOPBACK}:{gateway.filter_port}"\n{hop}'


def marks(site, sent):
    """Each mailbox must have one copy, which is whole and has one verdict."""
    found = {}
    for address, [copy] in site.collect().items():
        assert copy.endswith(sent)
        [found[address]] = email.message_from_bytes(copy).get_all("X-Spam-Status")
    return found


def tagged(site, sent):
    return {address: status.startswith("Yes") for address, status in marks(site, sent).items()}


@pytest.mark.both_engines
def test_a_block_a_threshold_and_a_rejection_hold_each_for_its_owner(gateway, trained_home):
    run("block", "add", SENDER, "--user", ANN)
    with gateway.serving(trained_home, POLICIES, workers=2) as site:
        site.send(b"X-Spam-Status: No, forged\n" + GOOD, ANN, BOB, EVE, WANG, mail_options=["SMTPUTF8"])
        found = marks(site, GOOD)
        [entry] = site.history(1)
    assert re.fullmatch(r"Yes, .* required=5.0 tests=BLOCKED_\w+", found[ANN])
    assert re.fullmatch(r"No, .* required=1000.0 tests=CLASSIFIER", found[BOB])
    assert re.fullmatch(r"Yes, .* required=-1000.0 tests=CLASSIFIER", found[EVE])
    assert re.fullmatch(r"No, .* required=5.0 tests=CLASSIFIER", found[WANG])
    assert {to: action for to, (action, _) in actions(entry).items()} == {
        ANN: "tag",
        BOB: "accept",
        EVE: "tag",
        WANG: "accept",
    }
    assert actions(entry)[EVE][1] == "TAGGED_INSTEAD"
    assert "tagged: 250" in run("history", "--to", ANN)


@pytest.mark.both_engines
def test_one_recipient_is_quarantined_and_the_next_hop_takes_the_release(gateway, trained_home):
    with gateway.serving(trained_home, POLICIES + QUARANTINING) as site:
        site.send(SPAM, ANN, BOB, EVE)
        assert tagged(site, SPAM) == {BOB: False, EVE: True}
        held = json.loads(run("quarantine", "list", "--json"))
        run("quarantine", "release", held["id"])
        assert tagged(site, SPAM) == {ANN: False}


def test_recipients_with_the_same_marks_need_no_copy(site):
    site.send(SPAM, ANN, SENDER)
    assert tagged(site, SPAM) == {ANN: True, SENDER: True}
    assert site.history(1)[0]["outcome"] == "tagged"


def test_however_a_recipient_is_spelled_the_mail_comes_once(site):
    for spellings in (
        ["<ANN@Example.COM>"],
        [ANN],
        ['<"ann"@example.com>'],
        [f"<@relay.example:{ANN}>"],
        [f"<{ANN}.>"],
        [f"<{ANN}>", f"<{ANN}>", "<Ann@example.com>"],
        [f"<{ANN}> ORCPT=rfc822;{BOB}"],
    ):
        with site.connect() as client:
            client.ehlo()
            client.mail(SENDER)
            for path in (f"<{BOB}>", *spellings):
                assert client.docmd(f"RCPT TO:{path}")[0] == 250, path
            client.data(SPAM.replace(b"\n", b"\r\n"))
        copies = site.collect()
        assert copies.keys() == {ANN, BOB}, spellings
        assert len(copies[ANN]) == 1, spellings
        assert all(b"X-Spam-Flag: YES" in copy for copy in copies[ANN]), spellings
    site.history(7)
    wait_until(lambda: not run("history", "--json", "--state", "waiting"))
    assert len(site.history(7)) == 7


def test_a_copy_for_an_alias_reaches_its_mailbox_and_an_archive_gets_no_second_one(gateway, trained_home):
    with gateway.serving(trained_home, f'[user."{ANN}"]\ntag_at = 1000.0\n') as site:
        site.send(SPAM, SALES, ANN, sender=ARCHIVED)
        assert tagged(site, SPAM) == {BOB: True, ANN: False, SENDER: False}


def test_a_copy_names_the_real_client_and_keeps_the_senders_wishes_for_notices(site):
    wishes = {"mail_options": ["RET=HDRS", "ENVID=order-17"], "rcpt_options": ["NOTIFY=SUCCESS"]}
    site.send(SPAM, BOB, ANN, **wishes)
    wait_until(lambda: len(list(site.postfix.folder.glob("mail/0/new/*"))) == 2)
    mail = site.collect()
    assert f"([{STRANGER}])".encode() in mail[ANN][0]
    assert all(b"Original-Envelope-Id: order-17" in notice for notice in mail[SENDER])
    assert sorted(re.findall(rb"Final-Recipient: rfc822; (\S+)", b"".join(mail[SENDER]))) == [
        ANN.encode(),
        BOB.encode(),
    ]
    queue_id = site.history(1)[0]["queue_id"]
    wait_until(lambda: f"orig_queue_id={queue_id}" in site.postfix.log)


def test_what_postfix_took_it_takes_again_as_a_copy(site):
    travelled = b"Received: by relay.example; Thu, 01 Oct 2026 09:00:00 +0000\n" * 48 + GOOD
    dotted = GOOD + b"long " * 40_000 + b"\n.\n..\n.end\n"
    unfinished = b"From: boss\nSubject: No date, no ID and no domain\n\nHello\n"
    for message in (travelled, dotted, unfinished, GOOD.ljust(SIZE_LIMIT - 3000, b"x") + b"\n"):
        site.send(message, BOB, EVE, sender="")
        assert tagged(site, message) == {BOB: False, EVE: True}


@pytest.mark.both_engines
@pytest.mark.parametrize("has_next_hop", [False, True], ids=["as released", "with a port that is not open"])
def test_without_copies_all_get_the_mail_and_the_history_says_how(gateway, trained_home, has_next_hop):
    server = milter_with(gateway, has_next_hop and free_port())
    with gateway.serving(trained_home, POLICIES, server) as site:
        site.send(SPAM, ANN, BOB, EVE)
        assert marks(site, SPAM) == dict.fromkeys(
            [ANN, BOB, EVE], "No, score=4.9 required=5.0 tests=CLASSIFIER"
        )
        assert actions(site.history(1)[0]) == {
            ANN: ("accept", "SHARED_COPY"),
            BOB: ("accept", "CLASSIFIER"),
            EVE: ("accept", "SHARED_COPY"),
        }
        [line] = re.findall("Copies.*", spamguard.run("status", home=site.home, check=False).stdout)
    assert "share one copy" in line
    assert ("PROBLEM" in line) == has_next_hop


def test_a_released_site_holds_mail_only_for_those_who_ask(gateway, trained_home):
    with gateway.serving(trained_home, POLICIES + QUARANTINING, milter_with(gateway)) as site:
        site.send(SPAM, ANN, BOB)
        assert tagged(site, SPAM) == {BOB: False}
        assert json.loads(run("quarantine", "list", "--json"))["recipient"] == ANN


def test_a_shared_copy_does_not_show_who_allows_the_sender(gateway, trained_home):
    run("allow", "add", SENDER, "--user", BOB)
    with gateway.serving(trained_home, POLICIES, milter_with(gateway)) as site:
        site.send(SPAM, ANN, BOB)
        [status] = set(marks(site, SPAM).values())
    assert status.startswith("No")
    assert "ALLOW" not in status


def test_a_next_hop_that_has_the_milter_makes_no_loop(gateway, trained_home):
    with gateway.serving(trained_home, POLICIES, milter_with(gateway, gateway.port)) as site:
        site.send(SPAM, ANN, BOB)
        assert tagged(site, SPAM) == {ANN: True, BOB: False}


def test_a_copy_is_on_disk_before_the_answer_and_outlives_the_daemon(gateway, trained_home):
    hop = Hop()
    hop.on("MAIL", *["451 4.3.0 later"] * 100)
    server = milter_with(gateway, hop.port)
    with gateway.serving(trained_home, POLICIES, server) as site:
        site.send(SPAM, ANN, BOB)
        [(name, _)] = Spool(site.home).list().items()
        wait_until(lambda: "451 4.3.0 later" in run("held", "list"))
        assert "held list" in spamguard.run("status", home=site.home, check=False).stdout
        site.filter.stop()
        assert site.postfix.collect().keys() == {BOB}
        with gateway.serving(trained_home, POLICIES):
            assert tagged(site, SPAM) == {ANN: True}
    hop.close()
    assert f"kept as: {name}" in run("history", "--state", "tagged")


def test_if_a_copy_cannot_be_kept_nobody_gets_the_mail_until_the_retry(gateway, trained_home):
    with gateway.serving(trained_home, POLICIES + QUARANTINING) as site:
        site.home.spool.symlink_to("nowhere")
        with pytest.raises(smtplib.SMTPDataError, match="451"):
            site.send(SPAM, ANN, BOB, EVE)
        assert site.postfix.collect() == {}
        assert not run("quarantine", "list", "--json")
        site.home.spool.unlink()
        site.send(SPAM, ANN, BOB, EVE)
        assert tagged(site, SPAM) == {BOB: False, EVE: True}


def test_past_the_most_copies_good_mail_shares_one_and_spam_another(gateway, trained_home):
    others = [f"user{number}@elsewhere.example" for number in range(MAX_COPIES)]
    settings = "".join(f'[user."{to}"]\ntag_at = {100 + at}.0\n' for at, to in enumerate(others))
    with gateway.serving(trained_home, POLICIES + settings) as site:
        with site.connect(source=LOOPBACK) as client:
            client.sendmail(SENDER, [ANN, BOB, EVE, *others], SPAM.replace(b"\n", b"\r\n"))
        found = marks(site, SPAM)
    assert {to: status[:2] for to, status in found.items()} == {ANN: "Ye", BOB: "No", EVE: "Ye"}
    assert all("required=5.0" in status for status in found.values())
