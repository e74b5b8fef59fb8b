"""The facts about a sender, and what they and the signs do to a verdict."""

import gc

import pytest

from spamguard.checks.authentication.results import Results
from spamguard.checks.check import Scan
from spamguard.checks.phishing import MAX_OWN_DOMAINS, _shown
from spamguard.checks.phishing.search import signs_in
from spamguard.checks.phishing.sender import AGAINST_SENDER, FOR_SENDER, facts_about
from spamguard.classifier.model import in_service
from spamguard.envelope import Direction, Envelope
from spamguard.message.parse import parse
from spamguard.message.record import Message
from spamguard.pipeline import Pipeline
from spamguard.site import settings_of
from spamguard.verdict import Action
from tests.support.phishing.mail import HOME, TEXT, mail, shown

SIGNED = {"DKIM_Signature": "v=1; a=rsa-sha256;\n d=mail.shop.example; s=a"}
LURE = mail('"PayPal", <x@t5djq5y6tc.example>', "Your account is on hold", to="https://bit.ly/x")
DOUBTFUL = {
    "nameless": mail("Rewards <a@shop.example>", to=HOME),
    "links away": mail(),
    "replies elsewhere": mail(to=HOME, Reply_To="a@third.example"),
    "replies to free mail": mail("A <a@gmail.com>", to=None, Reply_To="b@gmail.com"),
    "new suffix": mail("Shop <a@shop.click>", to=None),
    "numbered domain": mail("Shop24 <a@shop24.example>", to=None),
    "numbered mailbox": mail("Shop <a481@shop.example>", to=HOME),
    "quotes recipient": mail(subject="For ann@ourfirm.example", to=HOME, To="Ann <ann@ourfirm.example>"),
}


def facts(raw, **proof):
    return facts_about(shown(raw, **proof))


def verdict(raw, **tables):
    settings = settings_of(**tables)
    return Pipeline(settings, in_service(None, settings.classifier)).scan(Envelope(), raw)[0]


@pytest.mark.parametrize("name", AGAINST_SENDER)
def test_each_doubt_is_found_alone(name):
    assert facts(DOUBTFUL[name]) == [name]


@pytest.mark.parametrize(
    "author", ["王莉 <88123456@qq.com>", "12306 <service@12306.cn>", "Иван <a@xn--e1afmkfd.xn--p1ai>"]
)
def test_what_is_usual_in_other_countries_is_no_doubt(author):
    assert facts(f"From: {author}\n\nHello".encode()) == []


def test_verification_replaces_what_a_signature_claims():
    raw = mail(to=HOME, html=TEXT + "Your Shop", **SIGNED)
    assert facts(raw) == facts(raw, proven="shop.example") == ["in name", "in text", "linked"]
    assert facts(raw, proven="") == facts(raw, proven="other.example") == []
    assert facts(mail(to=HOME), proven="shop.example") == ["in name", "linked"]
    assert facts(mail(to=HOME)) == []


def scanned(raw, direction=Direction.INCOMING, **known):
    envelope = Envelope(recipients=("ann@ourfirm.example",), direction=direction)
    return _shown(Scan(envelope=envelope, message=parse(raw), raw=raw, **known))


@pytest.mark.parametrize(
    ("dkim", "is_signed"), [("temperror", True), ("pass", True), ("permerror", False), ("fail", False)]
)
def test_a_dns_failure_does_not_revive_a_false_signature(dkim, is_signed):
    results = Results.from_header(
        f"mx; dmarc=temperror header.from=shop.example; dkim={dkim} header.d=mail.shop.example"
    )
    assert scanned(mail(to=HOME, **SIGNED), authentication=results).is_signed is is_signed


@pytest.mark.parametrize(
    "raw",
    [
        mail("<printer@NPI3A4B5C>", "Toner low", "http://10.0.0.31/status"),
        mail("NAS <admin@srv01db2a.localdomain>", "Drive report"),
        mail("Bob <bob@ourfirm.example>", "Fwd: News", "https://bit.ly/x", "Shop wrote:" + TEXT),
    ],
)
def test_our_own_machines_and_a_colleagues_forward_show_no_sign(raw):
    inside = scanned(raw, real_client="10.0.0.31")
    assert not signs_in(inside)
    assert not (inside.is_own_machine and facts_about(inside))
    assert signs_in(scanned(raw, real_client="192.0.2.1", client_address="192.0.2.1"))
    assert signs_in(scanned(raw, Direction.OUTGOING, real_client="10.0.0.31"))
    assert signs_in(scanned(raw))


def test_a_record_here_is_as_good_as_a_well_known_name():
    assert facts(mail(to=HOME, html="Shop"), proven="shop.example", has_record=True) == list(FOR_SENDER)


@pytest.mark.parametrize(
    ("domain", "is_known"),
    [
        ("mail.paypal.com", True),
        ("x.firebaseapp.com", False),
        ("gmail.com", False),
        ("x.onmicrosoft.com", False),
    ],
)
def test_a_well_known_host_does_not_vouch_for_its_tenants(domain, is_known):
    assert ("well known" in facts(mail(f"a@{domain}"), proven=domain)) == is_known


def test_a_new_site_tags_a_lure_and_says_why():
    found = verdict(
        mail("PayPal <a@x.example>", "Your account is on hold", "https://a.pages.dev/", "Restore access")
    )
    assert found.action is Action.TAG
    assert "says it is PayPal, but is sent from x.example and links elsewhere" in [
        finding.reason for finding in found.findings
    ]


def test_one_sign_does_not_tag_innocent_text():
    found = verdict(mail("PayPal <x@shop.example>"), signs={"max_points": 100})
    assert found.action is Action.ACCEPT
    assert "NAME_CLAIMS_BRAND" in [finding.name for finding in found.findings]


@pytest.mark.parametrize("line", ["quarantine_at", "reject_at"])
def test_signs_and_doubts_do_no_more_than_tag(line):
    assert verdict(LURE, policy={line: 5.5}).action is Action.TAG


@pytest.mark.parametrize("tables", [{"signs": {"max_points": 0}}, {"policy": {"tag_at": 40}}])
def test_signs_are_not_sought_where_they_could_not_tag(tables):
    assert {finding.name for finding in verdict(LURE, **tables).findings} == {"CLASSIFIER", "SENDER_DOUBTFUL"}


def test_a_list_field_changes_nothing():
    assert verdict(b"List-Post: <mailto:a@shop.example>\n" + LURE) == verdict(LURE)


def test_a_scanned_message_is_freed_without_the_garbage_collector():
    def messages():
        return sum(isinstance(one, Message) for one in gc.get_objects())

    gc.disable()
    try:
        before = messages()
        verdict(LURE)
        assert messages() == before
    finally:
        gc.enable()


def test_a_long_list_of_recipients_gives_each_domain_up_to_a_limit():
    def own_sites(recipients):
        return _shown(Scan(envelope=Envelope(recipients=recipients), message=parse(mail()))).own_sites

    colleagues = tuple(f"user{number}@a.example" for number in range(1000))
    assert own_sites((*colleagues, "ann@b.example")) == {"a.example", "b.example"}
    assert len(own_sites(tuple(f"ann@site{number}.example" for number in range(1000)))) == MAX_OWN_DOMAINS
