"""Model-written mail on a few subjects, and a way to rate and judge it."""

import random

from spamguard.envelope import Envelope
from spamguard.pipeline import feedback
from spamguard.site import connect, load_settings
from spamguard.verdict import Action
from tests.support.classifier.models import open_without_starter
from tests.support.cli.commands import current_home

ANN, BOB = "ann@example.com", "bob@example.com"

OFFER = (
    "Our autumn sale of garden furniture begins on Monday. Every teak bench, folding table and striped "
    "parasol is reduced by a third, and delivery is free for orders above fifty pounds. Visit the showroom "
    "before the end of October to claim a complimentary cushion."
)
MINUTES = (
    "The committee met on Thursday and agreed to repaint the boathouse in spring. Harriet will ask two "
    "builders for an estimate, and the treasurer reported that subscriptions cover the insurance this year."
)
CHINESE = (
    "本店秋季家具特卖下周一开始，柚木长椅、折叠餐桌和遮阳伞全部七折，"
    "订单满三百元免费送货上门，十月底前到店还可领取靠垫一个。"
)
GARDEN = (
    "compost seedling trellis pruning mulch orchard greenhouse perennial trowel hedge bulbs rhubarb lavender "
    "watering fertiliser blossom allotment weeding cuttings shrub"
).split()
CHESS = (
    "gambit bishop endgame castling knight tournament opening checkmate pawns rook sacrifice stalemate blitz "
    "grandmaster defence diagonal tempo fianchetto rating queen"
).split()


def message(text, sender="shop@shop.example", subject="News", **fields):
    fields = {"From": sender, "Subject": subject, "Content-Type": "text/plain; charset=utf-8"} | fields
    header = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in fields.items())
    return f"{header}\r\n{text}\r\n".encode()


def issue(words, number, **fields):
    """Most of a subject's words, in an order that makes it no copy of another issue."""
    return message(" ".join(random.Random(number).sample(words, 17)), **fields)


def _settings():
    return load_settings(current_home(), None)


def rate(user, rating, *messages):
    with connect(current_home()) as connection:
        for raw in messages:
            feedback.report(connection, _settings(), user, raw, rating)


def verdict(raw, user=ANN):
    return open_without_starter(current_home()).scan(Envelope(recipients=(user,)), raw)[0]


def grade(raw, user=ANN):
    result = verdict(raw, user)
    return "wanted" if result.is_wanted else "ordinary" if result.action is Action.ACCEPT else "spam"
