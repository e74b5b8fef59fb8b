"""What a pass or a failure does to a verdict."""

import time

import pytest

from spamguard.checks.reputation import ReputationCheck
from spamguard.db.database import writing
from spamguard.durations import DAY_SECONDS
from spamguard.envelope import Via
from spamguard.site import connect, load_settings
from spamguard.verdict import Action
from tests.support.authentication.signing import sealed, signed
from tests.support.cli.commands import run
from tests.support.identity.site import (
    BACKUP_MX,
    FORWARDER,
    SHOP,
    STRANGER,
    US,
    message,
    received,
    results_in,
)

FRONT = 'trusted_authserv_ids = ["front.example.com"]'
PASSED = "Authentication-Results: front.example.com; dmarc=pass header.from=shop.example\n"
FAILED = "Authentication-Results: front.example.com; dmarc=fail (p=reject) header.from=shop.example\n"
LIST = "List-Id: <talk.list.example>\nList-Post: <mailto:talk@list.example>\n"
SRS = "SRS0=ab12=XY=shop.example=sales@list.example"
BEHIND = f'[relay]\ntrusted_networks = ["127.0.0.0/8", "{BACKUP_MX}"]'


@pytest.mark.parametrize(
    ("domain", "points"),
    [("shop", {"DMARC_REJECT": 2.5}), ("mild", {"DMARC_QUARANTINE": 1.5}), ("plain", {"SPF_FAIL": 1.0})],
)
def test_a_failure_counts_once(judge, domain, points):
    assert judge(message(f"{domain}.example"), STRANGER, f"sales@{domain}.example").points == points


@pytest.mark.parametrize("domain", ["shop.example", "mild.example"])
@pytest.mark.parametrize("top", ["", LIST])
def test_a_failure_under_a_policy_is_tagged_whatever_the_classifier_says(judge, domain, top):
    assert judge(message(domain, top), STRANGER, classifier=-10.0).action is Action.TAG


@pytest.mark.parametrize(("chosen", "action"), [("points", "accept"), ("quarantine",) * 2, ("reject",) * 2])
def test_the_site_chooses_what_a_policy_leads_to(judge, chosen, action):
    more = f'on_dmarc_reject = "{chosen}"'
    assert judge(message(), STRANGER, more=more, classifier=0.0).action == action
    assert judge(message("mild.example"), STRANGER, more=more, classifier=0.0).action is Action.TAG


def test_spf_alone_tips_only_mail_that_the_classifier_doubts(judge):
    raw, sender = message("plain.example", LIST), "sales@plain.example"
    assert judge(raw, STRANGER, sender, classifier=4.5).action is Action.TAG
    assert judge(raw, STRANGER, sender, classifier=0.0, more="[policy]\ntag_at = 1").action is Action.ACCEPT


def test_a_trusted_forwarder_must_prove_its_name(judge):
    trusting = {"more": 'trusted_forwarders = ["List.example"]', "classifier": 4.0}
    assert judge(message(), FORWARDER, SRS, **trusting).action is Action.ACCEPT
    assert judge(signed(message(), "list.example"), STRANGER, **trusting).action is Action.ACCEPT
    assert judge(message(), STRANGER, SRS, **trusting).action is Action.TAG


@pytest.mark.parametrize(
    ("top", "sender"), [("", SRS), ("", "sales@shop.example"), (LIST, "talk-bounces@list.example")]
)
def test_a_forwarder_or_list_earns_an_excuse_with_one_user(judge, home, top, sender):
    def passed_on(raw, address=FORWARDER, classifier=0.0, **options):
        return judge(raw, address, sender, classifier=classifier, **options)

    def learn(outcome, days_ago):
        outcome.at = time.time() - days_ago * DAY_SECONDS
        with connect(home) as connection, writing(connection):
            ReputationCheck.learn(connection, load_settings(home, None), [outcome])

    intact = signed(message(top=top), "shop.example")
    broken = intact + b"-- \r\nA footer\r\n"
    assert passed_on(broken).action is Action.TAG
    for days_ago in (20, 15, 10, 5, 1):
        learn(passed_on(intact).outcome, days_ago)
    assert passed_on(broken).action is Action.ACCEPT
    assert passed_on(broken, STRANGER).action is Action.TAG
    assert passed_on(broken, to="bob@example.com").action is Action.TAG
    ours = '[relay]\naccept_domains = ["own.example"]'
    assert passed_on(message("own.example", top)).action is Action.ACCEPT
    assert passed_on(message("own.example", top), more=ours).action is Action.TAG
    learn(passed_on(broken, classifier=20.0).outcome, 0)
    assert passed_on(broken).action is Action.TAG


@pytest.mark.parametrize(
    ("raw", "sender"),
    [
        (message("example.com"), "x@nowhere.example"),
        (message("hr.example.com"), "friend@nowhere.example"),
        (message("elsewhere.example"), "boss@example.com"),
        (message("elsewhere.example", "From: friend@nowhere.example\n"), "x@nowhere.example"),
    ],
)
@pytest.mark.parametrize("more", ["", "enabled = false"])
def test_an_allow_entry_gives_nothing_to_our_own_name_or_to_two_authors(judge, raw, sender, more):
    run("allow", "add", "example.com", "friend@nowhere.example")
    assert "ALLOWED_SENDER" not in judge(raw, STRANGER, sender, more=more).points


@pytest.mark.parametrize("via", [Via.MILTER, Via.FRONT_SERVER, Via.DELIVERY])
def test_the_client_behind_a_backup_mx_is_judged(judge, via):
    own = "" if via is Via.MILTER else "Return-Path: <sales@shop.example>\n" + received(BACKUP_MX)
    raw = message(top=own + received(STRANGER) + received(SHOP))
    table = '\n[dns_list.bad]\nzone = "bl.example"\ncodes = ["127.0.0.2"]'
    assert judge(raw, BACKUP_MX, more=BEHIND + table, via=via).points.keys() >= {
        "DMARC_REJECT",
        "DNSLIST_BAD",
    }
    run("block", "add", STRANGER)
    assert "BLOCKED_CLIENT" in judge(raw, BACKUP_MX, more=BEHIND, via=via).points
    assert "BLOCKED_CLIENT" not in judge(raw, BACKUP_MX, via=via).points


def test_without_a_model_a_failure_and_signs_of_deceit_do_not_add_up_to_a_flag(judge):
    raw = message().replace(b"Sales <", b'"help@bank.example" <')
    verdict = judge(raw, STRANGER, more='on_dmarc_reject = "points"\n[policy]\ntag_at = 1')
    assert verdict.action is Action.ACCEPT
    assert verdict.points == {"DMARC_REJECT": pytest.approx(0.9)}


def test_only_a_trusted_seal_excuses_a_failure(judge):
    raw = sealed(message(), "list.example", "dmarc=pass header.from=shop.example")
    assert "DMARC_REJECT" in judge(raw, STRANGER).points
    assert not judge(raw, STRANGER, more='trusted_arc_sealers = ["list.example"]').points


@pytest.mark.parametrize("entry", ["sales@shop.example", "shop.example", "s*@sho?.example"])
def test_an_allowed_sender_counts_in_full_with_a_pass_and_never_on_a_failure(judge, entry):
    run("allow", "add", entry)
    assert judge(message(), SHOP).points == {"ALLOWED_SENDER": -100}
    assert judge(signed(message(), "shop.example"), STRANGER).points == {"ALLOWED_SENDER": -100}
    assert judge(message(), STRANGER).points == {"DMARC_REJECT": 2.5}
    assert judge(message(), "").points == {"ALLOWED_SENDER": -2}


def test_a_pass_proves_only_the_author(judge):
    run("allow", "add", "sales@nowhere.example")
    verdict = judge(signed(message(), "shop.example"), STRANGER, "sales@nowhere.example")
    assert verdict.points == {"ALLOWED_SENDER": -2}


def test_a_forged_allowed_address_lifts_no_block(judge):
    run("allow", "add", "sales@shop.example")
    run("block", "add", "shop.example")
    assert judge(message(), SHOP).action is Action.ACCEPT
    assert judge(message(), STRANGER).action is Action.TAG


def test_only_the_top_field_of_a_front_server_counts(judge):
    verdict = judge(message(top=FAILED + PASSED), SHOP, more=FRONT)
    assert verdict.points == {"DMARC_REJECT": 2.5}
    assert not judge(message(top=PASSED), STRANGER, more=FRONT).points
    assert US not in "".join(results_in(verdict.marked))


def test_a_stranger_cannot_speak_for_the_front_server(judge):
    verdict = judge(message(top=PASSED), STRANGER, more=FRONT, via=Via.STRANGER)
    assert verdict.points == {"DMARC_REJECT": 2.5}
    assert b"front.example.com" not in verdict.marked


def test_a_front_server_may_have_our_name(judge):
    raw = message(top=PASSED.replace("front.example.com", US))
    assert results_in(judge(raw, STRANGER, more=f'trusted_authserv_ids = ["{US}"]').marked) == results_in(raw)


def test_in_shadow_mode_the_present_filters_results_stay(judge):
    raw = message(top=f"Authentication-Results: {US}; spf=pass\n")
    marked = judge(raw, SHOP, more="[marks]\nshadow = true").marked
    assert marked.endswith(raw)
    assert f"X-Spamguard-Authentication-Results: {US}; dmarc=pass".encode() in marked


def test_the_lists_are_asked_while_authentication_waits(judge):
    """Authentication waits out the whole deadline here, so a list that was asked after it would be late."""
    table = '[dns_list.bad]\nzone = "bl.example"\ncodes = ["127.0.0.2"]'
    verdict = judge(message("timeout.example"), STRANGER, "a@timeout.example", more=table, seconds=1)
    assert verdict.points == {"DNSLIST_BAD": 3}
