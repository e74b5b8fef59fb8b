import pytest

from spamguard.checks.authentication.results import MethodResult
from tests.integration.authentication.conftest import ELSEWHERE, HOME
from tests.support.authentication.signing import MESSAGE, signed


@pytest.mark.parametrize(
    ("sender", "client", "result"),
    [
        ("ann@Example.COM", HOME, "pass"),
        ("ann@example.com", f"::ffff:{HOME}", "pass"),
        ("ann@example.com", "2001:db8::1", "pass"),
        ("ann@example.com", ELSEWHERE, "fail"),
        ("ann@out.example.com", ELSEWHERE, "softfail"),
        ("ann@unknown.example", HOME, "none"),
        ("ann@[192.0.2.1]", HOME, "none"),
        ("example.com", HOME, "none"),
        ("ann@loop.example", HOME, "permerror"),
        ("ann@void.example", HOME, "permerror"),
    ],
)
def test_results(check, sender, client, result):
    assert check(MESSAGE, sender, client).spf.result == result


def test_the_null_sender_goes_by_helo(check):
    results = check(MESSAGE, "", HOME, helo="out.example.com")
    assert results.header_value("mx") == (
        "mx; dmarc=pass header.from=example.com; spf=pass smtp.helo=out.example.com"
    )


def test_with_no_address_a_signature_can_pass_but_nothing_can_fail(check):
    unsigned = check(MESSAGE, client="")
    assert unsigned.spf is None and not unsigned.has_failed
    assert check(signed(), client="").dmarc == MethodResult("pass", "example.com")


@pytest.mark.parametrize(
    ("domain", "result"),
    [("macro.example", "pass"), ("ptr.example", "permerror")],
)
def test_a_policy_has_only_so_many_ptr_macros(check, domain, result):
    assert check(MESSAGE, f"ann@{domain}").spf.result == result
