"""What a sender is told and what reaches the mailboxes, in each set-up."""

import email
import functools
import re
import smtplib
from contextlib import ExitStack, suppress

import pytest

from spamguard.home import Home
from tests.programs import CHECKOUT, LOOPBACK, wait_until
from tests.programs.postfix import SENDER, SIZE_LIMIT, STRANGER
from tests.support.postfix.site import (
    AFTER_QUEUE,
    ANN,
    BEFORE_QUEUE,
    BOB,
    EVE,
    IN_FRONT,
    MILTERS,
    RELAYS,
    SET_UPS,
    Site,
)

GOOD = (CHECKOUT / "demo/mail/meeting.eml").read_bytes()
GOOD_CHINESE = (CHECKOUT / "demo/mail/meeting-zh.eml").read_bytes()
SPAM = (CHECKOUT / "demo/mail/lottery.eml").read_bytes()
SPAM_CHINESE = (CHECKOUT / "demo/mail/invoices-zh.eml").read_bytes()


@pytest.fixture(scope="module")
def sites(tmp_path_factory, sample_home):
    """Each set-up is started when a test first asks for it, and serves the whole module."""
    with ExitStack() as running:

        @functools.cache
        def start(set_up):
            site = Site(set_up, Home(tmp_path_factory.mktemp(set_up)))
            return running.enter_context(site.running(sample_home))

        yield start


@pytest.fixture(params=SET_UPS)
def site(request, sites):
    site = sites(request.param)
    already_logged = len(site.postfix.log)
    yield site
    print(site.postfix.log[already_logged:], site.filter.log)
    assert site.postfix.collect() == {}, "mail that the test did not expect"


def only(*set_ups):
    return pytest.mark.parametrize("site", set_ups, indirect=True)


def outcomes(site, sent):
    """Whether each mailbox's one copy is tagged. Every copy must be scanned and whole, under new headers."""
    tagged = {}
    for address, [copy] in site.collect().items():
        assert copy.endswith(sent)
        added = email.message_from_bytes(copy.removesuffix(sent))
        assert not added.get_payload()
        assert len(added.get_all("X-Spam-Status")) == 1
        assert "X-Spam-Unscanned" not in added
        tagged[address] = "tagged" if added["X-Spam-Flag"] == "YES" else "clean"
    return tagged


def test_postfix_knows_every_parameter(site):
    if site.set_up in RELAYS:
        assert "127.0.0.0/8" in site.postfix.command("postconf", "-P")
    else:
        assert "smtpd_milters" in site.postfix.command("postconf", "-n")


@pytest.mark.parametrize("message", [GOOD, GOOD_CHINESE], ids=["English", "Chinese"])
def test_good_mail_arrives_whole(site, message):
    site.send(message, ANN, mail_options=["BODY=8BITMIME"])
    assert outcomes(site, message) == {ANN: "clean"}


@pytest.mark.parametrize("message", [SPAM, SPAM_CHINESE], ids=["English", "Chinese"])
def test_spam_arrives_tagged(site, message):
    site.send(message, ANN)
    assert outcomes(site, message) == {ANN: "tagged"}


def test_a_leftover_mbox_line_does_not_turn_the_header_into_text(site):
    site.send(b"From ann@client.example Mon Jan  4 09:00:00 2027\n" + GOOD, ANN)
    [copy] = site.postfix.collect()[ANN]
    assert copy.endswith(GOOD)
    assert email.message_from_bytes(copy)["Subject"] == email.message_from_bytes(GOOD)["Subject"]


def test_each_user_has_their_own_threshold(site):
    site.send(SPAM, ANN, BOB)
    assert outcomes(site, SPAM) == {ANN: "tagged", BOB: "clean"}


@only(*MILTERS, IN_FRONT, BEFORE_QUEUE)
def test_a_rejection_reaches_the_sender_while_it_waits(site):
    with pytest.raises(smtplib.SMTPDataError) as refusal:
        site.send(SPAM, EVE)
    assert refusal.value.smtp_code // 100 == 5
    assert site.postfix.collect() == {}


@only(AFTER_QUEUE)
def test_queued_mail_is_tagged_rather_than_bounced(site):
    site.send(SPAM, EVE)
    assert outcomes(site, SPAM) == {EVE: "tagged"}


@only(*MILTERS)
def test_a_recipient_that_postfix_refused_has_no_say(site):
    with pytest.raises(smtplib.SMTPDataError, match="refused as spam"):
        site.send(SPAM, "nobody@example.com", EVE)


def test_one_user_cannot_reject_for_another(site):
    site.send(SPAM, EVE, BOB)
    assert outcomes(site, SPAM) == {EVE: "tagged", BOB: "clean"}


def test_an_unknown_user_is_refused_at_rcpt(site):
    refused = site.send(GOOD, "nobody@example.com", ANN)
    assert {address: code for address, (code, _) in refused.items()} == {"nobody@example.com": 550}
    assert outcomes(site, GOOD) == {ANN: "clean"}


@pytest.mark.parametrize("address", ["ann@elsewhere.example", "ann%elsewhere.example@example.com"])
def test_a_stranger_cannot_relay(site, address):
    with pytest.raises(smtplib.SMTPRecipientsRefused, match="Relay access denied"):
        site.send(GOOD, address)


@only(IN_FRONT)
def test_postfix_does_not_trust_spamguard_for_being_on_loopback(site):
    with (
        site.connect(site.return_port, source=LOOPBACK) as client,
        pytest.raises(smtplib.SMTPRecipientsRefused, match="Relay access denied"),
    ):
        client.sendmail(SENDER, "ann@elsewhere.example", GOOD)


def test_postfix_does_not_complete_a_strangers_headers(site):
    message = b"From: boss\nSubject: No date, no ID and no domain\n\nHello\n"
    site.send(message, BOB)
    assert outcomes(site, message) == {BOB: "clean"}


@only(*MILTERS)
def test_the_log_has_postfixs_client_and_queue_id(site):
    site.send(GOOD, ANN)
    [copy] = site.postfix.collect()[ANN]
    queue_id = re.search(r"id (\w+)", email.message_from_bytes(copy)["Received"])[1]
    assert re.search(rf" client={STRANGER} .* queue_id={queue_id} ", site.filter.log)


@only(*RELAYS)
def test_both_logs_name_the_real_client(site):
    site.send(GOOD, ANN)
    [copy] = site.postfix.collect()[ANN]
    queue_id = re.search(r"id (\w+)", email.message_from_bytes(copy)["Received"])[1]
    assert f"[{STRANGER}]".encode() in copy
    wait_until(lambda: re.search(rf"{queue_id}: client=.*orig_client=\S*\[{STRANGER}\]", site.postfix.log))
    assert set(re.findall(r" client=(\S+)", site.filter.log)) == {STRANGER}


def test_a_delivery_notice_is_sent_once_with_the_senders_references(site):
    notify = ["NOTIFY=SUCCESS", "ORCPT=rfc822;first+2Btry@example.com"]
    site.send(GOOD, ANN, mail_options=["RET=HDRS", "ENVID=order-17"], rcpt_options=notify)
    wait_until(lambda: "sender delivery status notification" in site.postfix.log)
    mail = site.postfix.collect()
    [notice] = mail[SENDER]
    assert b"Action: delivered" in notice
    assert b"Original-Envelope-Id: order-17" in notice
    assert b"Original-Recipient: rfc822;first+try@example.com" in notice
    assert len(mail[ANN]) == 1


def test_addresses_in_utf8(site):
    site.send(GOOD, "王莉@example.com", sender="陈伟@partner.example", mail_options=["SMTPUTF8"])
    [copy] = site.postfix.collect()["王莉@example.com"]
    assert copy.startswith("Return-Path: <陈伟@partner.example>".encode())
    assert copy.endswith(GOOD)


def test_the_null_sender(site):
    site.send(GOOD, ANN, sender="")
    [copy] = site.postfix.collect()[ANN]
    assert copy.startswith(b"Return-Path: <>")


def test_a_very_long_line_and_leading_dots(site):
    message = GOOD + b"long " * 40_000 + b"\n.\n..\n.end\n"
    site.send(message, BOB)
    assert outcomes(site, message) == {BOB: "clean"}


@only(AFTER_QUEUE)
def test_the_threshold_is_that_of_the_mailbox_behind_an_alias(site):
    site.send(SPAM, "sales@example.com")
    assert outcomes(site, SPAM) == {BOB: "clean"}


@only(AFTER_QUEUE)
def test_the_largest_message_that_postfix_takes_is_not_bounced(site):
    for size in range(SIZE_LIMIT, 0, -100):
        message = GOOD.ljust(size, b"x") + b"\n"
        with suppress(smtplib.SMTPSenderRefused, smtplib.SMTPDataError):
            site.send(message, BOB)
            break
    assert outcomes(site, message) == {BOB: "clean"}


@only(AFTER_QUEUE)
def test_the_most_travelled_message_that_postfix_takes_is_not_bounced(site):
    message = b"Received: by relay.example; Thu, 01 Oct 2026 09:00:00 +0000\n" * 48 + GOOD
    site.send(message, BOB)
    assert outcomes(site, message) == {BOB: "clean"}


@only(IN_FRONT, BEFORE_QUEUE)
def test_while_spamguard_is_down_the_sender_keeps_the_mail(site):
    with site.filter_down(), pytest.raises((ConnectionRefusedError, smtplib.SMTPDataError)) as failure:
        site.send(GOOD, ANN)
    assert site.set_up == IN_FRONT or failure.value.smtp_code == 451
    site.send(GOOD, ANN)
    assert outcomes(site, GOOD) == {ANN: "clean"}


@only(*MILTERS)
def test_while_the_milter_is_down_the_sender_is_told_to_retry(site):
    with site.filter_down(), pytest.raises(smtplib.SMTPSenderRefused, match="451"):
        site.send(GOOD, ANN)
    site.send(GOOD, ANN)
    assert outcomes(site, GOOD) == {ANN: "clean"}


@only(AFTER_QUEUE)
def test_while_spamguard_is_down_postfix_keeps_the_mail(site):
    with site.filter_down():
        site.send(SPAM, ANN)
        wait_until(lambda: site.postfix.queued("deferred"))
    site.postfix.command("postqueue", "-f")
    assert outcomes(site, SPAM) == {ANN: "tagged"}
