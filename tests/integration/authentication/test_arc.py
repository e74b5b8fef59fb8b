import dkim
import pytest

from spamguard.checks.authentication.results import MethodResult
from tests.support.authentication.signing import MESSAGE, sealed, signed

PASSED = "dmarc=pass header.from=example.com"
TRUSTING = {"trusted_arc_sealers": ("List.example", "servfail.example")}


def through_list(seen=PASSED, domain="list.example"):
    return sealed(signed() + b"The list's footer\r\n", domain, seen)


def test_only_a_trusted_sealer_excuses_a_failure(check):
    results = check(through_list(), **TRUSTING)
    assert (results.dmarc.result, results.arc) == ("fail", MethodResult("pass", "list.example"))
    assert not results.has_failed and not results.is_aligned_pass
    for results in (check(through_list()), check(through_list(domain="evil.example"), **TRUSTING)):
        assert results.arc is None and results.has_failed


@pytest.mark.parametrize(
    "seen", ["dmarc=fail header.from=example.com", "dmarc=pass header.from=evil.example"]
)
def test_the_sealer_must_have_seen_this_author_pass(check, seen):
    results = check(through_list(seen), **TRUSTING)
    assert results.arc.result == "pass" and results.has_failed


@pytest.mark.parametrize(
    "change", [(b"footer", b"offer"), (b"=fail", b"=pass"), (b"cv=none", b"cv=pass"), (b"ARC-Mess", b"X")]
)
def test_a_changed_message_or_chain_fails(check, change):
    results = check(through_list("dmarc=fail header.from=example.com").replace(*change), **TRUSTING)
    assert results.arc.result == "fail" and results.has_failed


@pytest.mark.parametrize(("first", "is_excused"), [("plain.example", True), ("evil.example", False)])
def test_an_earlier_sealer_is_believed_only_if_trusted_too(check, first, is_excused):
    raw = sealed(through_list(domain=first), "list.example", "arc=pass; dmarc=fail header.from=example.com")
    results = check(raw, trusted_arc_sealers=("list.example", "plain.example"))
    assert (results.arc.result, results.is_excused) == ("pass", is_excused)


def test_a_trusted_sealers_broken_dns_is_no_failure(check):
    results = check(through_list(domain="servfail.example"), **TRUSTING)
    assert results.arc.result == "temperror" and not results.has_failed


def test_a_forged_seal_is_not_saved_by_broken_dns_beneath_it(check):
    raw = sealed(sealed(MESSAGE, "refused.example", PASSED), "evil.example", f"arc=pass; {PASSED}")
    results = check(raw.replace(b"evil.example", b"list.example"), **TRUSTING)
    assert results.arc.result == "fail" and results.has_failed


def test_a_message_signature_may_not_cover_a_seal(check, monkeypatch):
    monkeypatch.setattr(dkim.ARC, "default_sign_headers", lambda _: [b"from", b"arc-seal"])
    monkeypatch.setattr(dkim.ARC, "SHOULD_NOT", ())
    raw = through_list()
    assert b"arc-seal" in raw and check(raw, **TRUSTING).arc.result == "fail"
