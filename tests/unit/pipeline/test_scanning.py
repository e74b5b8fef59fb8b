"""The pipeline gives every recipient a verdict, whatever the bytes and whatever goes wrong."""

import base64
import math

import msgspec
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from spamguard.classifier.examples import Example
from spamguard.classifier.explanation import contributions
from spamguard.envelope import Envelope
from spamguard.pipeline import Pipeline
from spamguard.settings import Settings
from spamguard.site import settings_type
from spamguard.verdict import Action
from tests.support.campaigns.mail import copy, report
from tests.support.cli.commands import current_home
from tests.support.training.samples import corpus, corpus_model

SPAM = corpus()[1][0]
TWO = Envelope(recipients=("ann@example.com", "bob@example.com"))

FRAGMENTS = [
    *(
        f"\n{name}: ".encode()
        for name in ("From", "To", "Subject", "Date", "Message-ID", "List-Id", "X-Mailer")
    ),
    *(f"\nContent-Type: text/html; charset={name}\n".encode() for name in ("utf-7", "utf-16", "gbk", "idna")),
    b"\nContent-Type: multipart/mixed; boundary=b\n\n--b\n",
    b"\nContent-Type: message/rfc822\n\n",
    b"\nContent-Transfer-Encoding: base64\n",
    b"\nContent-Disposition: attachment; filename*=utf-8''%ed%a0%80.",
    *b"=?utf-7?q?+2AA-?= =?utf-8?b?7aCA?= +2AA- &#xD800; &#0;".split(),
    *b"<!-- <a href=http:// @ \0 \x1b[2J \xff\xfe".split(),
    *(text.encode() for text in ("\n", "\n\n", "\r", "发票", "İ", "😀", "\u2028", "\u200b", "\x85")),
]
NOISE = st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=12), max_size=25).map(b"".join)


@st.composite
def damaged_mail(draw):
    raw = draw(st.sampled_from([b"", *corpus()[1][:8]]))
    start = draw(st.integers(0, len(raw)))
    return raw[:start] + draw(NOISE) + raw[draw(st.integers(start, len(raw))) :]


def pipeline(**tables):
    return Pipeline(msgspec.convert(tables, settings_type()), corpus_model())


@given(NOISE | damaged_mail())
@example(b"From: =?utf-7?q?+2AA-?=\nContent-Type: text/plain; charset=utf-7\n\n+2AA-")
@example(b"Content-Type: text/html\n\n&#xD800;<a href='http://&#xDFFF;'>")
@example(b"Content-Type: message/rfc822\n\n" * 2000)
def test_any_bytes_are_scanned_explained_and_stored(raw):
    scanner = pipeline()
    (verdict,) = scanner.scan(Envelope(), raw)
    assert not verdict.unscanned
    assert math.isfinite(verdict.score)
    message = scanner.read(raw)
    assert all(math.isfinite(item.points) for item in contributions(scanner.model, message))
    stored = msgspec.structs.replace(
        message, whole_text="", surplus_links=[], unopened=None, body=None, tree=None
    )
    assert Example.of(message, True, "", 0.0).message() == stored


@given(st.lists(st.text(st.characters(codec=None), max_size=12), min_size=1, max_size=3))
@example(["\udcff@example.com", "", "@", "a@" + "é" * 300])
def test_any_recipients_get_a_verdict_each(recipients):
    verdicts = pipeline(user={"bob@example.com": {"tag_at": 1}}).scan(
        Envelope(recipients=tuple(recipients)), b""
    )
    assert [verdict.unscanned for verdict in verdicts] == [""] * len(recipients)


def test_each_recipient_is_judged_by_their_own_thresholds():
    users = {"ann@example.com": {"tag_at": 900}, "bob@example.com": {"tag_at": 1, "reject_at": 2}}
    envelope = Envelope(recipients=(*TWO.recipients, "eve@example.com"))
    verdicts = pipeline(user=users).scan(envelope, SPAM)
    assert [verdict.action for verdict in verdicts] == [Action.ACCEPT, Action.REJECT, Action.TAG]
    assert [verdict.threshold for verdict in verdicts] == [900, 1, 5]
    assert {verdict.score for verdict in verdicts} == {sum(item.points for item in verdicts[0].findings)}


def test_a_long_message_is_judged_on_its_start_and_its_end():
    scanner, filler = pipeline(scan={"max_bytes": 1024}), b"\nagenda" * 200
    assert "bonus" not in scanner.read(filler + b"\nfree bonus" + filler).text
    assert scanner.read(filler + filler + b"\nfree bonus").text.endswith("agenda\nfree bonus")


@given(st.integers(0, 3000))
def test_a_large_attachment_in_front_hides_no_text(size):
    header = b"Content-Type: multipart/mixed; boundary=b\n\n--b\nContent-Type: image/png\n\n"
    text = b"--b\nContent-Transfer-Encoding: base64\n\n" + base64.encodebytes(b"free bonus " * 6)
    read = pipeline(scan={"max_bytes": 1024}).read(header + base64.encodebytes(bytes(size)) + text)
    assert read.text == " ".join(["free bonus"] * 6)


def test_white_space_in_front_pushes_no_words_out_of_reach():
    assert pipeline().read(b"\n." + b" \n" * 5000 + b"free bonus").plain == "\n.\nfree bonus"


def test_without_a_model_mail_is_accepted_unscanned():
    verdicts = Pipeline(Settings(), None).scan(TWO, SPAM)
    assert [(verdict.action, verdict.unscanned) for verdict in verdicts] == [(Action.ACCEPT, "no model")] * 2


@pytest.mark.parametrize(
    "stage", ["spamguard.pipeline.PendingMessage.finished", "spamguard.classifier.model.Model.points_of"]
)
@pytest.mark.parametrize("fault", [ValueError, MemoryError, RecursionError])
def test_a_fault_is_logged_and_the_mail_is_accepted_unscanned(monkeypatch, caplog, stage, fault):
    def fail(*_):
        raise fault("planted")

    scanner = pipeline(policy={"tag_at": 0.5, "reject_at": 1})
    monkeypatch.setattr(stage, fail)
    verdicts = scanner.scan(TWO, SPAM)
    assert [(verdict.action, bool(verdict.unscanned)) for verdict in verdicts] == [(Action.ACCEPT, True)] * 2
    assert "planted" in caplog.text


def test_a_failing_classifier_takes_the_signs_with_it_but_not_the_rules(monkeypatch):
    monkeypatch.setattr("spamguard.classifier.model.Model.points_of", None)
    forged = b'From: "PayPal Service" <service@x.example>\nSubject: Hello\n\nHello.\n'
    (verdict,) = pipeline(rule={"hello": {"any": ["hello"], "points": 6}}).scan(Envelope(), forged)
    assert (verdict.action, verdict.unscanned) == (Action.TAG, "scanning failed")
    assert [finding.name for finding in verdict.findings] == ["RULE_POINTS"]


def test_a_failing_classifier_leaves_the_later_checks_on(monkeypatch):
    monkeypatch.setattr("spamguard.classifier.model.Model.points_of", None)
    report("ann", "bob", "cy")
    (verdict,) = Pipeline.open(current_home(), Settings()).scan(Envelope(), copy("Zoe"))
    assert (verdict.action, verdict.unscanned) == (Action.TAG, "scanning failed")
    assert [finding.name for finding in verdict.findings] == ["CAMPAIGN"]
