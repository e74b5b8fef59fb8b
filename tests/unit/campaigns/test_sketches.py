"""What a sketch survives, and what it tells apart."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard.checks.near_copies.text import NEAR, SKETCH_BYTES, sketch_of
from spamguard.message.parse import parse
from tests.support.campaigns.mail import CHINESE, ENGLISH, OTHER, copy


def likeness(one, other):
    return sum(a == b for a, b in zip(one, other, strict=True)) / SKETCH_BYTES


def sketch(text, name="Ann"):
    return sketch_of(parse(copy(name, text)))


def test_stored_sketches_keep_their_meaning():
    assert sketch(ENGLISH)[:12].hex() == "6293b2b24543acbb0909f485"
    assert sketch(CHINESE)[:12].hex() == "f72d1139e09a8c57d5af737b"


@pytest.mark.parametrize(
    ("text", "edited"),
    [
        (ENGLISH, ENGLISH.replace("three", "five") + " xq7 zzk1"),
        (ENGLISH, ENGLISH.upper().replace(" ", " \n")),
        (ENGLISH, ENGLISH.replace("a", "а\u200b")),
        (CHINESE, CHINESE.replace("三天", "四十八小时") + "编号8841"),
        (CHINESE, "*".join(CHINESE)),
    ],
)
def test_small_edits_leave_a_near_copy(text, edited):
    assert likeness(sketch(text), sketch(edited, "Robert")) >= NEAR


@pytest.mark.parametrize(
    "shared",
    [
        "> " + ENGLISH.replace("\n", "\n> "),
        f"-- \n{ENGLISH}",
        f"{'_' * 47}\n{ENGLISH}",
        f"-----Original Message-----\n{ENGLISH}",
        f"From: Pat\nSent: Monday\n{ENGLISH}",
        f"On Monday, Pat wrote:\n{ENGLISH}",
        f"在 2026年3月2日，小王 写道：\n{CHINESE}",
        f"发件人：小王\n{CHINESE}",
    ],
)
def test_quotations_and_footers_are_left_out(shared):
    assert sketch(f"{OTHER}\n{shared}") == sketch(OTHER)
    assert sketch(f"Is this real?\n{shared}") is None


def test_an_answer_below_a_quotation_counts():
    assert sketch(f"On Monday, Pat wrote:\n> Where do we meet?\n{OTHER}")


def test_different_texts_are_unlike():
    assert likeness(sketch(ENGLISH), sketch(OTHER)) < 0.2


@given(st.text(min_size=60))
def test_any_text_has_a_whole_sketch_or_none(text):
    made = sketch(text)
    assert made is None or (len(made) == SKETCH_BYTES and likeness(made, made) == 1)
