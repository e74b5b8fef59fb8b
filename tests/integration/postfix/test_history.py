"""At every server, the history says what the sender heard and what the mailboxes show."""

import re
import smtplib
from contextlib import suppress

import pytest

from spamguard.spool.store import Spool
from tests.programs import CHECKOUT, LOOPBACK, free_port, is_listening, spamguard, wait_until
from tests.programs.postfix import SENDER
from tests.programs.spamc import spamass_milter
from tests.support.cli.commands import run
from tests.support.console.mail import scoring
from tests.support.history.samples import found
from tests.support.postfix.gateway import Gateway
from tests.support.postfix.site import AFTER_QUEUE, ANN, BEFORE_QUEUE, BOB, EVE, IN_FRONT, MILTER

SPAM = b"From: pat@client.example\nSubject: Regatta\n\nCome and see.\n"
# Ann holds it, Bob takes it, Eve rejects it, and anybody else has it tagged.
POLICIES = f"""
[user."{ANN}"]
quarantine_at = 9.0
[user."{BOB}"]
tag_at = 20.0
[user."{EVE}"]
reject_at = 9.5
{scoring(Regatta=9.7)}"""
SHADOW = POLICIES + "[marks]\nshadow = true\n"
HELD = "held because it looks like spam (9.7; mail is held from 9)."

# Postfix refuses a copy for one of these alone, but only once it has the text.
UNWELCOME, POSTPONED = "sales@example.com", "sales+later@example.com"
AT_THE_END = (
    "recipient_delimiter = +\n"
    "smtpd_end_of_data_restrictions = check_recipient_access "
    f"inline:{{ {UNWELCOME}=REJECT, {POSTPONED}=DEFER }}\n"
)


@pytest.fixture(scope="module")
def gateway(request):
    with Gateway(request.param).with_postfix(AT_THE_END) as gateway:
        yield gateway


def set_ups(*names):
    return pytest.mark.parametrize("gateway", names, indirect=True)


def told(*timelines):
    """Waits until the history has just these, for all recipients of all messages. Returns their sentences."""

    def recipients():
        return [to for entry in found() for to in entry["recipients"]]

    def now():
        return tuple(" ".join(event["state"] for event in to["timeline"]) for to in recipients())

    with suppress(TimeoutError):
        wait_until(lambda: now() == timelines)
    assert now() == timelines
    return [to["explanation"] for to in recipients()]


def tagged(site):
    return {to: b"X-Spam-Flag: YES" in copy for to, [copy] in site.collect().items()}


@set_ups(MILTER, BEFORE_QUEUE)
@pytest.mark.both_engines
def test_delivered_tagged_held_released_deleted_and_rejected(gateway, home):
    tagging = "waiting tagged" if gateway.set_up == MILTER else "tagged"  # The milter spools its copies.
    with gateway.serving(home, POLICIES) as site:
        site.send(SPAM, ANN, BOB, SENDER)
        assert tagged(site) == {BOB: False, SENDER: True}
        site.send(SPAM, ANN)
        with pytest.raises(smtplib.SMTPDataError, match="550"):
            site.send(SPAM, EVE)
        assert told("held", "delivered", tagging, "held", "rejected") == [
            HELD.capitalize(),
            "Delivered because it does not look like spam (9.7; mail is tagged from 20).",
            "Delivered tagged because it looks like spam (9.7; mail is tagged from 5).",
            HELD.capitalize(),
            "Rejected because it looks like spam (9.7; mail is rejected from 9.5).",
        ]
        first, second = (entry["recipients"][0]["copy_id"] for entry in found("--state", "held"))
        run("quarantine", "release", first)
        run("quarantine", "delete", second)
        assert tagged(site) == {ANN: False}
        sentences = told("held released", "delivered", tagging, "held deleted", "rejected")
    assert sentences[0] == f"Released and delivered, after it was {HELD}"


@set_ups(MILTER, BEFORE_QUEUE, AFTER_QUEUE)
def test_in_shadow_mode_all_is_delivered(gateway, home):
    with gateway.serving(home, SHADOW) as site:
        site.send(SPAM, ANN, EVE)
        assert tagged(site) == {ANN: False, EVE: False}
        held, rejected = told("delivered", "delivered")
    assert held == f"Delivered in shadow mode; otherwise it would have been {HELD}"
    assert "would have been rejected" in rejected
    assert run("history").count("delivered (shadow)") == 2


@set_ups(AFTER_QUEUE)
def test_what_cannot_be_rejected_is_held_or_tagged(gateway, home):
    with gateway.serving(home, POLICIES.replace("= 9.0", "= 9.0\nreject_at = 9.5")) as site:
        site.send(SPAM, ANN, EVE)
        assert tagged(site) == {EVE: True}
        why = "as it could not be rejected: it looks like spam (9.7; mail is rejected from 9.5)."
        assert told("held", "tagged") == [f"Held, {why}", f"Delivered tagged, {why}"]


@set_ups(IN_FRONT)
def test_the_next_hop_refuses_or_defers(gateway, home):
    gateway.filter_port = gateway.port
    with gateway.serving(home, POLICIES) as site:
        for address, code in ((UNWELCOME, "554"), (POSTPONED, "450")):
            with pytest.raises(smtplib.SMTPDataError, match=code):
                site.send(SPAM, address)
        for address in (UNWELCOME, POSTPONED):  # Once Bob has his copy, theirs go into the spool.
            site.send(SPAM, BOB, address)
        assert len(site.postfix.collect()[BOB]) == 2
        told("refused", "deferred", "delivered", "undeliverable", "delivered", "waiting")
        assert "refused: 554 5.7.1" in run("history", "--to", UNWELCOME)
        for name in Spool(home).list():
            wait_until(lambda name=name: not spamguard.run("held", "remove", name, check=False).returncode)
        told("refused", "deferred", "delivered", "undeliverable given-up", "delivered", "waiting given-up")
        with pytest.raises(smtplib.SMTPRecipientsRefused):
            site.send(SPAM, "nobody@example.com")
        wait_until(lambda: found("--to", "nobody@example.com"))
        assert "refused: 550 5.1.1" in run("history", "--to", "nobody@example.com")


@set_ups(MILTER)
def test_spamd_and_the_pipe_only_advise(gateway, home):
    port = free_port()
    options = re.search(r'OPTIONS="(.*)"', (CHECKOUT / "config/spamass-milter/default").read_text())[1]
    with (
        spamass_milter(options.replace("783", str(port)).split(), port=gateway.filter_port),  # In our place.
        gateway.serving(home, POLICIES, f'[spamd]\nlisten = "{LOOPBACK}:{port}"') as site,
    ):
        wait_until(lambda: is_listening(port))
        for address in (BOB, EVE):
            site.send(SPAM, address)
        told("advised-good", "advised-spam")
        for address, [copy] in sorted(site.collect().items()):  # As a delivery program would.
            spamguard.run("filter", "--user", address, stdin=copy)
    *_, last = told("advised-good", "advised-spam", "advised-good", "advised-spam")
    assert [entry["door"] for entry in found()] == ["spamd", "spamd", "pipe", "pipe"]
    assert last.startswith("Advised as spam because it looks like spam (9.7;")
