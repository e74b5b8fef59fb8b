"""What a pass or a failure does to a verdict."""

from types import SimpleNamespace

import pytest

from spamguard.envelope import Envelope, Via
from spamguard.pipeline import Pipeline
from spamguard.site import load_settings
from spamguard.verdict import Action
from tests.support.authentication.signing import sealed, signed
from tests.support.cli.commands import run
from tests.support.identity.site import ANN, SHOP, STRANGER, US, message, results_in, settings
from tests.support.policy.marking import mark

FRONT = 'trusted_authserv_ids = ["front.example.com"]'
PASSED = "Authentication-Results: front.example.com; dmarc=pass header.from=shop.example\n"
FAILED = "Authentication-Results: front.example.com; dmarc=fail (p=reject) header.from=shop.example\n"


@pytest.fixture
def judge(home, dns, monkeypatch):
    def judge(
        raw, address, sender="sales@shop.example", *, more="", classifier=None, via=Via.MILTER, seconds=10
    ):
        home.settings.write_text(settings(dns, more, seconds))
        with monkeypatch.context() as patch:
            patch.delenv("SPAMGUARD_OFFLINE")
            pipeline = Pipeline.open(home, load_settings(home, None))
            if classifier is not None:
                model = SimpleNamespace(points_of=lambda _: [classifier], about=SimpleNamespace(version=""))
                pipeline = Pipeline(pipeline.settings, model)
            pipeline = pipeline.online()
        [verdict] = pipeline.scan(Envelope(sender, (ANN,), address, "out.example", via=via), raw)
        return SimpleNamespace(
            action=verdict.action,
            points={finding.name: finding.points for finding in verdict.findings},
            marked=mark(raw, verdict, pipeline.settings.marks),
        )

    return judge


@pytest.mark.parametrize(
    ("domain", "points"),
    [("shop", {"DMARC_REJECT": 2.5}), ("mild", {"DMARC_QUARANTINE": 1.5}), ("plain", {"SPF_FAIL": 1.0})],
)
def test_a_failure_counts_once(judge, domain, points):
    assert judge(message(f"{domain}.example"), STRANGER, f"sales@{domain}.example").points == points


def test_a_failure_tips_mail_that_the_classifier_doubts_unless_it_is_a_lists(judge):
    assert judge(message(), STRANGER, classifier=3.0).action is Action.TAG
    assert judge(message(top="List-Id: <a.list.example>\n"), STRANGER, classifier=3.0).action is Action.ACCEPT


def test_without_a_model_a_failure_and_signs_of_deceit_do_not_add_up_to_a_flag(judge):
    raw = message().replace(b"Sales <", b'"help@bank.example" <')
    signs = sum(judge(raw, SHOP).points.values())
    assert signs > 0
    verdict = judge(raw, STRANGER, more=f"[policy]\ntag_at = {signs + 1}")
    assert verdict.action is Action.ACCEPT
    assert verdict.points["DMARC_REJECT"] == pytest.approx(0.9)


def test_only_a_trusted_seal_excuses_a_failure(judge):
    raw = sealed(message(), "list.example", "dmarc=pass header.from=shop.example")
    assert "DMARC_REJECT" in judge(raw, STRANGER).points
    assert not judge(raw, STRANGER, more='trusted_arc_sealers = ["list.example"]').points


@pytest.mark.parametrize("entry", ["sales@shop.example", "shop.example"])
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
