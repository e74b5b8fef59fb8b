"""Spam that is padded with innocent words, and good mail that quotes spam."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from spamguard.classifier.explanation import contributions
from spamguard.classifier.model import LINE_POINTS
from spamguard.classifier.passages import may_be_padded, worst_passage
from spamguard.message.parse import parse
from spamguard.message.record import packed, unpacked
from tests.support.training.samples import corpus, corpus_model

HAM, SPAM = ([parse(raw) for raw in mail] for mail in corpus())
PROSE = "\n".join(message.text for message in HAM)[:9000]
OFFER = max((message for message in SPAM if len(message.text) > 300), key=corpus_model().points)


def with_text(message, *pieces):
    return replace(message, text="\n".join(pieces))


@pytest.mark.parametrize(
    ("before", "after"), [(PROSE, ""), ("", PROSE), (PROSE, PROSE)], ids=["before", "after", "both"]
)
def test_padded_spam_is_judged_by_its_own_words(before, after):
    model, padded = corpus_model(), with_text(OFFER, before, OFFER.text, after)
    ((judged, _),) = model.readings([padded])
    assert model.points(padded) >= LINE_POINTS
    assert len(judged.text) < 2 * len(OFFER.text)
    assert judged.text[100:200] in OFFER.plain


def test_good_mail_that_quotes_spam_is_judged_whole():
    model = corpus_model()
    for message in HAM[:30]:
        quoting = with_text(message, PROSE, OFFER.text)
        assert model.readings([quoting])[0][0] is quoting
        assert model.points(quoting) < LINE_POINTS


def test_a_suspect_header_over_innocent_text_is_not_enough():
    innocent = with_text(OFFER, PROSE)
    assert corpus_model().readings([innocent])[0][0] is innocent


def test_a_familiar_sender_gets_no_second_look_and_the_starter_needs_a_bad_header():
    long, of_text = with_text(OFFER, PROSE), [-0.1, -0.1, 0.0]
    assert may_be_padded(long, [*of_text, 0.0, 0.0, 0.0], knows_site=True)
    assert not may_be_padded(long, [*of_text, -0.1, 0.0, 0.0], knows_site=True)
    assert not may_be_padded(long, [*of_text, 0.0, 0.0, 0.0], knows_site=False)


def test_spam_in_the_middle_of_a_long_text_is_found():
    body = "\n".join([PROSE] * 4 + [OFFER.text] + [PROSE] * 4)
    long = parse(f"Content-Type: text/plain; charset=utf-8\n\n{body}".encode())
    assert OFFER.text[100:200] not in long.text
    assert corpus_model().points(replace(OFFER, text=long.text, whole_text=long.whole_text)) >= LINE_POINTS
    assert unpacked(packed(long)).whole_text == ""


def test_the_evidence_of_a_passage_adds_up_with_its_allowance():
    model, padded = corpus_model(), with_text(OFFER, PROSE, OFFER.text)
    scale, found = model.about.scale, contributions(model, padded)
    total = scale.points(model.about.bias) + sum(item.points for item in found)
    assert total == pytest.approx(model.points(padded), abs=0.01)
    assert [item.points < 0 for item in found if "worst passage" in item.label] == [True]


def test_the_batch_changes_nothing():
    model, messages = corpus_model(), [HAM[0], with_text(OFFER, PROSE, OFFER.text), SPAM[0]]
    assert model.points_of(messages) == list(map(model.points, messages))


@given(st.lists(st.tuples(st.text(max_size=8), st.integers(1, 200)), max_size=6))
def test_a_passage_is_a_piece_of_any_text(repeats):
    message = with_text(OFFER, *(text * times for text, times in repeats))
    rows = corpus_model().table[:, 0]
    assert worst_passage(message, rows) in message.plain
