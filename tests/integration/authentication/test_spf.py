import asyncio

import pytest

from spamguard.checks.authentication.results import MethodResult
from spamguard.checks.authentication.spf import check_spf
from spamguard.envelope import Envelope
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


def test_a_kept_result_follows_the_dns_and_is_not_lent_to_another_sender():
    class Zone:
        def __init__(self, **records):
            self.records = records

        async def query(self, name, kind):
            return self.records.get(name.partition(".")[0], [])

    def result(zone, sender="ann@kept.example"):
        return asyncio.run(check_spf(zone, Envelope(sender, client_address=HOME))).result

    outer = ["v=spf1 include:inner.example -all"]
    assert [result(Zone(kept=outer, inner=[f"v=spf1 ip4:{ip}"])) for ip in (HOME, HOME, ELSEWHERE)] == [
        "pass",
        "pass",
        "fail",
    ]
    by_user = Zone(kept=["v=spf1 exists:%{l}.users.example -all"], ann=["127.0.0.2"])
    assert [result(by_user, f"{user}@kept.example") for user in ("ann", "bob")] == ["pass", "fail"]
