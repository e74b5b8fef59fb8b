"""What moves a score, what must not, and how the points are accounted for."""

import base64

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard.batches import MAX_ITEMS
from spamguard.classifier.explanation import contributions
from spamguard.message.parse import parse
from tests.support.training.samples import corpus, corpus_model, flagged, points

KINDS = pytest.mark.parametrize("kind", ["svm", "bernoulli"])

HEADER = "From: Offers <deals@pills.example>\nTo: ann@example.com\nSubject: Offer\nMIME-Version: 1.0\n"
ENGLISH = (
    "Claim your free bonus now! Guaranteed profit, zero risk. Cheap pills without prescription. "
    "Click here to claim your million dollars prize, winner! Limited offer, earn passive income."
)
CHINESE = "注册即送彩金，真人百家乐，提款秒到账。本公司代开各类发票，点数优惠，立即点击免费注册。"


def page(text, header=HEADER):
    return f"{header}Content-Type: text/html; charset=utf-8\n\n<p>{text}</p>".encode()


def inside_words(filler):
    return " ".join(word[:2] + filler + word[2:] if len(word) > 3 else word for word in ENGLISH.split())


DISGUISES = {
    "comments": (ENGLISH, inside_words("<!-- agenda -->")),
    "empty tags": (ENGLISH, inside_words("<b></b>")),
    "zero width": (ENGLISH, inside_words("\u200b")),
    "hidden text": (ENGLISH, f'{ENGLISH}<div style="display:none">{"meeting agenda thanks " * 50}</div>'),
    "full width": (ENGLISH, "".join(chr(ord(c) + 0xFEE0) if c.isalpha() else c for c in ENGLISH)),
    "look-alikes": (ENGLISH, ENGLISH.translate(str.maketrans("aeo", "аео"))),
    "dots": (ENGLISH, " ".join(".".join(w) if w.isalpha() and len(w) > 3 else w for w in ENGLISH.split())),
    "stars in Chinese": (CHINESE, "，".join("*".join(part) for part in CHINESE.split("，"))),
    "spaces in Chinese": (CHINESE, " ".join(CHINESE)),
}


@KINDS
@pytest.mark.parametrize("disguise", DISGUISES)
def test_disguised_spam_scores_about_like_plain_spam(kind, disguise):
    model = corpus_model(kind)
    plain, disguised, blank = points(model, [*map(page, DISGUISES[disguise]), page("")])
    assert plain > blank
    # The layout and habits views, a quarter of the blend, read the text as it is written.
    assert disguised - blank >= 0.7 * (plain - blank)


@KINDS
def test_charset_and_transfer_encoding_hardly_matter(kind):
    header = f"{HEADER}Content-Type: text/html; charset=gb2312\nContent-Transfer-Encoding: base64\n\n"
    encoded = header.encode() + base64.encodebytes(f"<p>{CHINESE}</p>".encode("gbk"))
    plain, other = points(corpus_model(kind), [page(CHINESE), encoded])
    assert other == pytest.approx(plain, rel=0.25)


@KINDS
def test_delivery_line_ends_and_earlier_verdicts_change_no_score(kind):
    added = b"Received: by mx.example.com\nX-Spam-Flag: YES\nX-Spam-Status: Yes, score=40\nStatus: RO\n"
    mail = [*corpus()[0], *corpus()[1]]
    marked = [
        (added + raw.replace(b"\nSubject: ", b"\nSubject: ***SPAM*** ", 1)).replace(b"\n", b"\r\n")
        for raw in mail
    ]
    assert points(corpus_model(kind), marked) == points(corpus_model(kind), mail)


def test_mail_unlike_any_example_is_not_flagged():
    texts = ["", "Hyvää huomenta, nähdäänkö huomenna kirjastossa?", "Καλημέρα, τα λέμε αύριο.", "zq " * 5000]
    header = "From: aino@posti.example\nTo: ann@example.com\n"
    assert flagged(corpus_model(), [b"", *(page(text, header) for text in texts)]) == 0


@KINDS
def test_the_evidence_adds_up_to_the_margins_points(kind):
    model = corpus_model(kind)
    scale = model.about.scale
    for raw in [*corpus()[0][:10], *corpus()[1][:10], b"", b"\nab", page("é 😀\x0b" + CHINESE * 300)]:
        message = parse(raw)
        total = scale.points(model.about.bias) + sum(item.points for item in contributions(model, message))
        assert total == pytest.approx(model.points(message), abs=0.01)


def test_the_evidence_is_in_the_messages_own_words():
    message = parse(page(ENGLISH + CHINESE))
    found = contributions(corpus_model(), message)
    assert found == sorted(found, key=lambda item: -item.points)
    assert {"claim", "注册"} <= {item.label for item in found if item.view == "words" and item.points > 0}
    assert "from: Offers <deals@pills.example>" in {item.label for item in found}
    assert all(item.label in message.plain for item in found if item.view == "text")


@KINDS
@given(data=st.data())
def test_a_message_gets_the_same_points_in_any_company(kind, data):
    model, (ham, spam) = corpus_model(kind), corpus()
    mail = st.sampled_from([*ham, *spam]) | st.sampled_from([b"", b"\nab", b"\nthe", b"Subject: a\n\nb c"])
    messages = list(map(parse, data.draw(st.lists(mail, min_size=1, max_size=MAX_ITEMS))))
    assert model.points_of(messages) == list(map(model.points, messages))
