"""What becomes of a message: its marks, its refusal, and one verdict for all its recipients."""

from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard.envelope import Envelope
from tests.integration.milter.conftest import ANN, BOB, EVE, GOOD, SPAM
from tests.programs.milter import send
from tests.support.policy.marking import mark

FIELDS = [
    b"X-Spam-Flag: YES",
    b"x-spam-flag:no",
    b"X-SPAM-STATUS : No,\r\n\tscore=-99",
    b"X-Spam: Yes",
    b"X-Spamguard-Action: accept",
    b"X-Spammer: stays",
    b"Comments: stays,\r\n X-Spam-Flag: YES",
    b"To:\t ann@example.com ",
]
SUBJECTS = [b"Subject: Hi", b"subject:Hi", b"Subject:", b"Subject: [SPAM] Hi", b"Subject:\r\n =?utf-8?q?Hi?="]
MARKS = ["", "shadow = true", "x_spam_header = true", 'subject_tag = "[SPAM]"', 'subject_tag = "[垃圾]"']


@given(
    fields=st.tuples(
        st.lists(st.sampled_from(FIELDS), min_size=1), st.lists(st.sampled_from(SUBJECTS), max_size=2)
    ).flatmap(lambda lists: st.permutations(lists[0] + lists[1])),
    text=st.sampled_from([b"", b"Hello\r\n", b"lottery\r\n"]),
    marks=st.sampled_from(MARKS),
    trained=st.booleans(),
)
def test_the_edits_give_the_bytes_that_the_other_servers_write(shared_milter, fields, text, marks, trained):
    shared_milter.configure(f"[marks]\n{marks}", trained=trained)
    engine, message = shared_milter.service.pipeline, b"\r\n".join([*fields, b"", text])
    [verdict] = engine.scan(Envelope(), message)
    assert send(shared_milter.port, message).message == mark(message, verdict, engine.settings.marks)


def test_spam_is_refused_if_every_recipient_refuses_it(milter, capfd):
    assert send(milter.port, SPAM, EVE, EVE.upper()).refusal == "550 5.7.1 The message was refused as spam"
    [line] = capfd.readouterr().err.splitlines()
    assert f"door=milter client=192.0.2.1 from=sender@client.example size={len(SPAM)}" in line
    assert 'queue_id=4F2A81C0 outcome="rejected: 550' in line


@pytest.mark.parametrize(
    ("recipients", "status"),
    [
        *((pair, b"Yes, score=9.0 required=5.0") for pair in permutations([ANN, EVE])),
        *((three, b"No, score=4.9 required=5.0") for three in permutations([ANN, BOB, EVE])),
    ],
)
def test_without_copies_the_most_lenient_verdict_wins_and_the_headers_are_nobodys_own(
    milter, recipients, status
):
    milter.configure('[marks]\nsubject_tag = "[SPAM]"')
    outcome = send(milter.port, SPAM, *recipients)
    assert outcome.refusal is None
    assert b"X-Spam-Status: " + status in outcome.message
    assert (b"X-Spam-Flag" in outcome.message) == (b"[SPAM]" in outcome.message) == status.startswith(b"Yes")


def test_shadow_mode_refuses_nothing(milter):
    milter.configure("[marks]\nshadow = true")
    outcome = send(milter.port, b"X-Spam-Flag: NO\r\n" + SPAM, EVE)
    assert outcome.refusal is None
    assert outcome.message.endswith(b"X-Spamguard-Action: reject\r\nX-Spam-Flag: NO\r\n" + SPAM)


def test_fields_past_the_scan_limit_are_edited_too(milter):
    milter.configure('[scan]\nmax_bytes = 1024\n[marks]\nsubject_tag = "[SPAM]"\n[policy]\ntag_at = -5.0')
    padding = b"Comments: padding\r\n" * 200
    marked = send(milter.port, padding + b"X-Spam-Flag: NO\r\n" + padding + GOOD).message
    assert marked.endswith(2 * padding + GOOD.replace(b"Lunch", b"[SPAM] Lunch"))


def test_more_forged_fields_than_we_will_delete_defer_the_message(milter):
    assert send(milter.port, b"X-Spam-Flag: NO\r\n" * 3000 + SPAM).refusal.startswith("451 4.6.0")


def test_a_failed_scan_passes_the_message_on_unscanned(milter, monkeypatch):
    monkeypatch.setattr(milter.service.pipeline.model, "points_of", None)
    marked = send(milter.port, b"X-Spam-Flag: YES\r\n" + SPAM, EVE).message
    assert marked.endswith(b"X-Spam-Unscanned: scanning failed\r\n" + SPAM)


def test_any_other_fault_of_ours_defers_the_message(milter, caplog):
    milter.service.pipeline.handle = lambda *_: int("a fault")
    assert send(milter.port, SPAM, EVE).refusal.startswith("451 4.3.0")
    assert "a fault of ours" in caplog.text


def test_an_added_subject_goes_below_our_fields_as_at_the_other_servers(milter):
    milter.configure('[marks]\nsubject_tag = "[SPAM]"\n')
    marked = send(milter.port, b"From: a@client.example\r\n\r\nYou won the lottery\r\n", ANN).message
    assert marked.index(b"X-Spam-Level") < marked.index(b"Subject: [SPAM]")
