"""Verdicts in headers, and everything else left alone."""

import email
import email.policy
import subprocess
from base64 import b64encode

import dkim
import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard.outcome import enforced, verdict_headers
from spamguard.settings import MarkSettings
from spamguard.verdict import Action, Finding, Verdict
from tests.programs import require
from tests.support.policy.marking import mark

PLAIN = MarkSettings()
HAM = Verdict(Action.ACCEPT, 0.5, 5.0)
SPAM = Verdict(Action.TAG, 7.34, 5.0, (Finding("BAYES", 7, ""), Finding("LINK", 0.34, "")))
HAM_MARKS = b"X-Spam-Status: No, score=0.5 required=5.0 tests=none\nX-Spam-Level: \n"


def headers(verdict, marks=PLAIN):
    return dict(verdict_headers(verdict, marks))


def test_spam():
    assert headers(SPAM, MarkSettings(x_spam_header=True)) == {
        "X-Spam-Flag": "YES",
        "X-Spam-Status": "Yes, score=7.3 required=5.0 tests=BAYES,LINK",
        "X-Spam-Level": "*******",
        "X-Spam": "Yes",
    }


@pytest.mark.parametrize(
    ("score", "shown", "stars"), [(4.97, "4.9", 4), (0.99, "1.0", 0), (-0.01, "0.0", 0), (-7, "-7.0", 0)]
)
def test_ham_never_reads_as_spam(score, shown, stars):
    verdict = Verdict(Action.ACCEPT, score, 5.0, (Finding("BAYES", score, "the sender says yes"),))
    assert headers(verdict, MarkSettings(x_spam_header=True)) == {
        "X-Spam-Status": f"No, score={shown} required=5.0 tests=BAY_S",
        "X-Spam-Level": "*" * stars,
    }


def test_headers_are_bounded():
    found = headers(Verdict(Action.REJECT, 1e4, 5.0, (Finding("RULE", 1, ""),) * 1000))
    assert found["X-Spam-Level"] == "*" * 50
    assert len(found["X-Spam-Status"]) < 900
    assert found["X-Spam-Status"].endswith(",RULE")


def test_unscanned():
    found = headers(Verdict(Action.ACCEPT, 0, 5.0, unscanned="yes\r\nBcc: é"))
    assert found["X-Spam-Status"] == "No, score=0.0 required=5.0 tests=UNSCANNED"
    assert found["X-Spam-Unscanned"] == "yes??Bcc: ?"


def test_shadow_mode_acts_on_nothing_and_keeps_the_other_filters_headers():
    shadow = MarkSettings(shadow=True, subject_tag="[SPAM]", x_spam_header=True)
    verdict, theirs = Verdict(Action.REJECT, 2.0, 1.0), b"X-Spam-Flag: YES\nSubject: hi\n\ntext\n"
    assert enforced(verdict, shadow) is Action.ACCEPT
    assert mark(b"x-spamguard-flag: NO\n" + theirs, verdict, shadow) == (
        b"X-Spamguard-Flag: YES\nX-Spamguard-Status: Yes, score=2.0 required=1.0 tests=none\n"
        b"X-Spamguard-Level: **\nX-Spamguard-Action: reject\n" + theirs
    )


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    ("raw", "kept"),
    [
        (b"X-Spam: Yes\nx-SPAM-flag \t: NO\n more\n\tmore\nTo: a\nX-Spam-Level:\n\nhi\n", b"To: a\n\nhi\n"),
        (b"X-Spamguard-Action: accept\n\nX-Spam-Flag: quoted\n", b"\nX-Spam-Flag: quoted\n"),
        (b"To: a\nX-Spam-Flag: NO", b"To: a\n"),
        (b"X-Spam-Flag: NO\n", b""),
        (b"\nX-Spam-Flag: text\n", b"\nX-Spam-Flag: text\n"),
        (b"X-Spammer: a\n X-Spam: b\nOld-X-Spam: c\n", b"X-Spammer: a\n X-Spam: b\nOld-X-Spam: c\n"),
        (b" yes\nTo: a\n\nhi\n", b"\n yes\nTo: a\n\nhi\n"),
    ],
)
def test_only_forged_headers_go(raw, kept, line_end):
    assert mark(raw.replace(b"\n", line_end), HAM, PLAIN) == (HAM_MARKS + kept).replace(b"\n", line_end)


@pytest.mark.parametrize("tag", ["***SPAM***", "[垃圾邮件]"])
@pytest.mark.parametrize(
    ("field", "shown"),
    [
        (b"Subject: hi", " hi"),
        (b"SUBJECT:hi", " hi"),
        (b"Subject:\r\n hi\r\n there", " hi there"),
        (b"Subject:=?gb2312?B?xOO6ww==?=", " 你好"),
        (b"Subject: =?utf-8?q?caf=C3=A9?=", " café"),
        (b"Subject: " + b"a" * 989, " " + "a" * 989),
        (b"Subject:", ""),
        (b"Comments: no subject", ""),
    ],
    ids=range(8),
)
def test_the_subject_is_tagged_once(tag, field, shown):
    marks = MarkSettings(subject_tag=tag)
    marked = mark(field + b"\r\n\r\nSubject: text\r\n", SPAM, marks)
    assert email.message_from_bytes(marked, policy=email.policy.default).get_all("subject") == [tag + shown]
    assert marked.endswith(b"\r\n\r\nSubject: text\r\n")
    assert max(map(len, marked.splitlines())) <= 998
    assert sorted(mark(marked, SPAM, marks).splitlines()) == sorted(marked.splitlines())


def test_the_subject_of_ham_is_not_tagged():
    assert mark(b"Subject: hi\n", HAM, MarkSettings(subject_tag="[SPAM]")) == HAM_MARKS + b"Subject: hi\n"


def test_a_dkim_signature_survives(tmp_path):
    key, public = tmp_path / "key.pem", tmp_path / "public.der"
    openssl = require("openssl")
    subprocess.run([openssl, "genrsa", "-out", key, "1024"], check=True)
    subprocess.run([openssl, "rsa", "-in", key, "-pubout", "-outform", "DER", "-out", public], check=True)
    raw = b"From: a@x.example\r\nX-Spam-Flag: NO\r\nSubject:  odd \r\n\tfolding\r\n\r\ntext \r\n"
    signature = dkim.sign(raw, b"s", b"x.example", key.read_bytes(), canonicalize=(b"simple", b"simple"))

    def verifies(marks):
        record = b"v=DKIM1; p=" + b64encode(public.read_bytes())
        return dkim.verify(mark(signature + raw, SPAM, marks), dnsfunc=lambda *_, **__: record)

    assert verifies(PLAIN)
    assert not verifies(MarkSettings(subject_tag="[SPAM]"))


PIECES = [b"X-Spam-Flag", b"x-spam", b"To", b":", b" ", b"\t", b"\n", b"\n", b"\r\n", b"\xff\0"]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map(b"".join))
def test_a_reader_finds_our_verdict_alone(raw):
    marked = mark(raw, HAM, PLAIN)
    found = [
        (n, v) for n, v in email.message_from_bytes(marked).raw_items() if n.lower().startswith("x-spam-")
    ]
    assert found == verdict_headers(HAM, PLAIN)
    assert marked.endswith(raw.partition(b"\n\n")[2])
