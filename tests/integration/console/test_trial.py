"""Trying a message, and the marks on its strongest words."""

from codecs import BOM_UTF8

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard import reports
from spamguard.classifier.model import Model
from spamguard.console.mail import Highlights
from spamguard.console.pages.trial import MAX_MESSAGE_BYTES
from spamguard.message.parse import parse
from spamguard.message.record import GTUBE_STRING
from spamguard.site import connect
from tests.support.classifier.models import switch_off_starter
from tests.support.cli.commands import verdicts
from tests.support.console.mail import ANN, BOB, PRIZE, add_settings, arrive
from tests.support.console.site import POSTMASTER, html, text
from tests.support.profiles.mail import CHINESE, grade, message

RAW = message(PRIZE)


@pytest.fixture(scope="module")
def highlights(sample_home):
    return Highlights(Model.load(sample_home.model), parse(RAW))


def test_the_score_is_the_engines_however_the_message_was_saved(console, trained_home):
    client, expected = console.client(ANN), f"{verdicts('-', stdin=RAW)[0]['score']:.1f}"
    assert text(client.submit("/trial", text=f"\r\n{RAW.decode()}"), ".score") == expected
    for saved in (RAW, BOM_UTF8 + RAW, b"From a@b Thu Jan  1 00:00:00 2026\n" + RAW.replace(b"\r", b"")):
        answer = client.submit("/trial", files={"file": ("mail.eml", saved)})
        assert text(answer, ".score") == expected
    assert "claim" in text(answer, ".mail mark.reject").split()


@pytest.mark.parametrize(
    "first",
    [
        "URGENT: your account",
        "Note:read this",
        "Follow-up: our call",
        "Date: Friday",
        "From now on, pay here",
        "Re: your order",
        "NOTICE: a party\nDate: Friday\nTo: all staff",
        "VIP: 会员专享",
        "https://shop.example/sale",
    ],
)
def test_pasted_text_keeps_a_first_line_that_looks_like_a_field(console, first):
    answer = console.client(ANN).submit("/trial", text=f"{first}\n\n{PRIZE}")
    assert text(answer, "div.mail") == " ".join([*first.split(), PRIZE])


def test_pasted_text_scores_as_in_the_command(console, trained_home):
    expected = f"{verdicts('-', stdin=PRIZE.encode())[0]['score']:.1f}"
    assert text(console.client(ANN).submit("/trial", text=PRIZE), ".score") == expected


def test_chinese_is_marked_word_by_word(console, trained_home):
    answer = console.client(ANN).submit("/trial", text=message("本公司可以代开各种发票。").decode())
    assert "公司" in text(answer, ".mail mark.reject").split()


def test_only_the_postmaster_chooses_the_recipient(console, home):
    add_settings(home, f'[user."{BOB}"]\ntag_at = 8\n')
    for login, threshold in ((POSTMASTER, 8), (ANN, 5)):
        answer = console.client(login).submit("/trial", text=RAW.decode(), recipient=BOB)
        assert f"spam from {threshold} " in text(answer, ".verdict")


def test_an_upload_is_rated_byte_for_byte(console):
    raw = message("", Content_Type="text/plain; charset=gb2312") + CHINESE.encode("gb2312")
    client = console.client(ANN)
    answer = client.submit("/trial", files={"file": ("mail.eml", raw)})
    assert (text(answer, ".mail"), grade(raw)) == (CHINESE, "ordinary")
    carried = {node.attrs["name"]: node.attrs["value"] for node in html(answer).css("#rater input")}
    client.submit("/trial/rating", rating="1", **carried)
    assert grade(raw) == "spam"


def test_nothing_too_much_and_nonsense_are_refused(console):
    client = console.client(ANN)
    assert "Paste a message" in text(client.submit("/trial", text=" \n", back="/trial"), ".problem")
    assert client.submit("/trial", files={"file": ("x", b"x" * (MAX_MESSAGE_BYTES + 1))}).status_code == 413
    assert client.submit("/trial/rating", rating="1", message="é").status_code == 400


def test_a_word_is_marked_in_disguise_but_not_inside_another(highlights):
    marked = [
        piece.text for piece in highlights.marked("CLAIM, ｃｌａｉｍ cl\u200baim reclaimed") if piece.points
    ]
    assert marked == ["CLAIM", "ｃｌａｉｍ", "cl\u200baim"]


@given(st.lists(st.sampled_from(["claim", "发票", "代开", " "]) | st.text(max_size=5)).map("".join))
def test_marking_changes_no_text(highlights, written):
    assert "".join(piece.text for piece in highlights.marked(written)) == written


def test_the_explanation_is_in_chinese_too(console, request):
    switch_off_starter(console.home)
    client = console.client(ANN, headers={"Accept-Language": "zh"})
    assert "尚无模型" in text(client.submit("/trial", text=RAW.decode()))
    request.getfixturevalue("trained_home")
    assert "标点、大小写和空格" in text(client.submit("/trial", text=RAW.decode()))


def test_no_rating_of_a_test_message_counts(console):
    raw, client = (
        f"From: pat@example.org\r\nSubject: A test\r\n\r\n{GTUBE_STRING}\r\n".encode(),
        console.client(ANN),
    )
    result = client.submit("/trial", text=raw.decode())
    carried = {node.attrs["name"]: node.attrs["value"] or "" for node in html(result).css("#rater input")}
    row = arrive(console, raw, ANN)
    for answer in (
        client.post("/trial/rating", data=carried | {"rating": "1"}),
        client.submit(f"{row}/rating", rating="1", back=row),
    ):
        assert "The rating does not count." in text(answer, ".notice")
    with connect(console.home) as connection:
        assert list(reports.of_user(connection, ANN)) == []
