import pytest

from spamguard.checks.authentication.dmarc import MAX_WALK_QUERIES
from spamguard.checks.authentication.results import MethodResult
from tests.integration.authentication.conftest import BROKEN, HOME
from tests.support.authentication.signing import MESSAGE, signed


def written_by(domain):
    return MESSAGE.replace(b"example.com", domain.encode())


@pytest.mark.parametrize(
    ("author", "signer", "result", "policy"),
    [
        ("example.com", "example.com", "pass", ""),
        ("example.com", "mail.example.com", "pass", ""),
        ("news.example.com", "example.com", "pass", ""),
        ("news.example.com", "mail.example.com", "pass", ""),
        ("example.com", "evil.example", "fail", "reject"),
        ("mx.example.com", "evil.example", "fail", "quarantine"),  # sp
        ("absent.example.com", "evil.example", "fail", "none"),  # np
        ("text.example.com", "evil.example", "fail", "quarantine"),  # It exists, though with no address.
        ("typo.example", "evil.example", "fail", "none"),
        ("trial.example", "evil.example", "fail", "none"),
        ("example.com", "own.example.com", "fail", "reject"),  # psd=n
        ("a.suffix.example", "b.suffix.example", "fail", "reject"),  # psd=y
        ("x.b.suffix.example", "b.suffix.example", "pass", ""),
        ("strict.example", "mail.strict.example", "fail", "quarantine"),  # adkim=s, t=y
        ("twice.example", "evil.example", "none", ""),
    ],
)
def test_alignment_and_policy(check, author, signer, result, policy):
    results = check(signed(written_by(author), signer), "bounces@evil.example")
    assert (results.dmarc, results.policy) == (MethodResult(result, author), policy)
    assert (results.is_aligned_pass, results.has_failed) == (result == "pass", result == "fail")


def test_forwarded_mail_passes_by_its_signature(check):
    results = check(b"Received: by forwarder.example\r\n" + signed())
    assert results.spf.result == "fail" and results.is_aligned_pass


def test_with_no_record_the_very_domain_still_counts(check):
    results = check(written_by("plain.example"), "ann@plain.example", HOME)
    assert results.dmarc.result == "none" and results.is_aligned_pass


def test_two_authors_of_one_domain_are_judged_as_one(check):
    raw = MESSAGE.replace(b"com>", b"com>, bob@example.com")
    assert (check(signed(raw)).dmarc.result, check(raw).policy) == ("pass", "reject")


@pytest.mark.parametrize(
    ("second", "policy"),
    [
        (b", eve@evil.example", "reject"),
        (b"\r\nFrom: eve@evil.example", "reject"),
        (b"\rFrom: eve@evil.example", "reject"),
        (b", a@a.example, a@b.example, a@c.example, a@d.example", "quarantine"),
    ],
)
def test_a_second_author_is_no_way_around_a_policy(check, second, policy):
    results = check(MESSAGE.replace(b"com>", b"com>" + second), "eve@evil.example")
    assert (results.dmarc.result, results.policy, results.has_failed) == ("permerror", policy, True)


def test_a_forger_with_a_decoy_cannot_use_up_the_time(check):
    raw = b"From: eve@timeout.example\r\n" + MESSAGE
    assert check(raw, "eve@timeout.example", seconds=1).policy == "reject"


def test_two_from_fields_never_pass(check):
    results = check(b"From: ann@example.com\r\n" + MESSAGE, client=HOME)
    assert (results.has_failed, results.is_aligned_pass, results.policy) == (True, False, "")


def test_a_key_in_testing_gives_no_pass_and_costs_nothing(check):
    raw = signed(selector="testing")
    results = check(raw)
    assert (results.dkim[0].result, results.dmarc.result, results.policy) == ("neutral", "fail", "none")
    assert check(raw + b"P.S.\r\n").policy == "reject"


def test_the_walk_is_short_however_long_the_name(check, server):
    check(written_by("a." * 40 + "deep"))
    assert len({name for name, _ in server.queries if name.endswith(".deep")}) == MAX_WALK_QUERIES


@pytest.mark.parametrize("domain", BROKEN)
def test_broken_dns_is_no_failure(check, domain):
    results = check(signed(written_by(domain), domain), f"ann@{domain}", seconds=0.2)
    assert {results.spf, *results.dkim, results.dmarc} == {MethodResult("temperror", domain)}
    assert not results.has_failed and not results.is_aligned_pass


def test_a_key_out_of_reach_leaves_the_matter_open(check):
    assert check(signed(selector="servfail.example")).dmarc.result == "temperror"


def test_a_forger_gains_nothing_by_breaking_his_own_dns(check):
    assert check(signed(domain="servfail.example"), "x@refused.example").has_failed
