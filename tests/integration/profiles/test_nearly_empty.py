"""One report of spam that has next to no text catches its near copies, for that user."""

import pytest

from tests.support.images.pictures import mail, poster, saved, shapes, speckled
from tests.support.profiles.mail import ANN, BOB, MINUTES, grade, message, rate


def is_caught(raw):
    assert grade(raw, BOB) == "ordinary"
    return grade(raw) == "spam"


def from_stranger(raw):
    return raw.replace(b"ann@client.example", b"eve@else.example")


@pytest.mark.parametrize("rating", [1, 2])
def test_a_picture(rating):
    rate(ANN, rating, reported := mail(saved(poster())))
    copy = from_stranger(mail(saved(speckled(poster()), "JPEG"), subject="Look"))
    assert is_caught(copy) == (rating == 1)  # A mild rating keeps no hashes.
    assert not is_caught(mail(saved(shapes(1)), subject="Look"))
    assert not is_caught(mail(saved(poster()), text=MINUTES * 2))
    rate(ANN, None, reported)
    assert not is_caught(copy)


def test_a_picture_that_was_in_good_mail_too_is_a_logo():
    rate(ANN, 5, mail(saved(poster()), text=MINUTES))
    rate(ANN, 1, from_stranger(mail(saved(poster()))))
    assert not is_caught(from_stranger(mail(saved(poster()), subject="Look")))


@pytest.mark.parametrize(
    ("reported", "copy", "other"),
    [
        ("http://pills.example/a81", "see http://www.pills.example/x7", "http://club.example/a81"),
        (
            "https://docs.google.com/d/1spam",
            "wow https://docs.google.com/d/1spam",
            "https://docs.google.com/d/2minutes",
        ),
        (
            f"Your parcel is waiting, confirm here https://a.example/{'xq' * 50}",
            f"Your parcel is waiting! Confirm here: https://b.example/{'zk' * 50}",
            "Your lunch is waiting in the kitchen",
        ),
        (
            "I have a business proposal for you, write back. 4471",
            "I have a business proposal for you, write back now. 902",
            "I have a question for you",
        ),
        (
            "代开各类正规发票，验后付款，加微信 8812345",
            "代开各类正规发票，验后付款！加微信 6650021",
            "发票已经寄出，请查收",
        ),
    ],
)
def test_a_few_words_or_a_link(reported, copy, other):
    rate(ANN, 1, message(reported, "one@spam.example", "Hi"))
    assert is_caught(message(copy, "two@else.example", "Hi"))
    assert not is_caught(message(other, "two@else.example", "Hi"))
    assert not is_caught(message(copy, BOB, "Hi", In_Reply_To="<1@example.com>"))
