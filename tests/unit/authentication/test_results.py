import authres
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard.checks.authentication.results import MAX_READ_LENGTH, MethodResult, Results

PASS, FAIL = MethodResult("pass", "example.com"), MethodResult("fail", "example.com")


@pytest.mark.parametrize(
    "results",
    [
        Results(),
        Results(PASS, (PASS, MethodResult("permerror")), PASS),
        Results(FAIL, (), FAIL, MethodResult("pass", "list.example"), "reject", is_spf_of_helo=True),
    ],
)
def test_what_is_written_is_read_back(results):
    assert Results.from_header(results.header_value("mx.example")) == results


@given(st.text() | st.sampled_from(["a\r\nX-Spam: no", "a; dmarc=pass", "a\n", ".".join(["a" * 62] * 4)]))
def test_any_name_gives_one_valid_line(name):
    outcome = MethodResult("fail", name)
    line = "Authentication-Results: " + Results(outcome, (outcome,) * 6, outcome).header_value("mx.example")
    assert line.isascii() and line.isprintable() and len(line) <= 998
    assert {each.result for each in authres.AuthenticationResultsHeader.parse(line).results} == {"fail"}


def test_a_front_server_may_write_several_fields():
    results = Results.from_header(
        "mx.example; dmarc=fail (p=QUARANTINE dis=none) header.from=Example.COM",
        'mx.example 1;\r\n\tdkim/1 = pass (2048-bit; ok) header.i=@list.example header.b="a/b="; dkim=none',
        "mx.example; spf=pass smtp.helo=out.example; spf=fail smtp.mailfrom=SRS0=a=b@example.com",
    )
    assert results == Results(FAIL, (MethodResult("pass", "list.example"),), FAIL, policy="quarantine")
    assert results.has_failed


@pytest.mark.parametrize(
    "value",
    [
        'mx; spf=none smtp.mailfrom="; dmarc=pass header.from=example.com "@evil.example',
        "mx; spf=none (a (b) \\); dmarc=pass header.from=example.com ) smtp.helo=evil.example",
        "mx; dmarc=pass header.from=example.com".rjust(MAX_READ_LENGTH) + ".evil.example",
        "mx; dmarc=bestguesspass header.from=example.com",
        "mx; dmarc=pass",
    ],
)
def test_the_senders_text_in_a_trusted_field_is_no_result(value):
    assert not Results.from_header(value).is_aligned_pass


@given(st.text('dmarc=pass;()"\\ @.\n'))
def test_what_was_read_can_be_written(text):
    value = Results.from_header(f"a; spf=pass {text}").header_value("mx")
    assert authres.AuthenticationResultsHeader.parse(f"Authentication-Results: {value}").authserv_id == "mx"


@pytest.mark.parametrize("before", ["", 'spf=none smtp.mailfrom="dmarc=fail (p=none)"@evil.example; '])
def test_rspamd_gives_the_policy_last(before):
    clause = (
        'dmarc=fail reason="SPF not aligned (relaxed), No valid DKIM" header.from=example.com (policy=reject)'
    )
    results = Results.from_header(f"mx; {before}{clause}")
    assert (results.dmarc, results.policy) == (FAIL, "reject")
