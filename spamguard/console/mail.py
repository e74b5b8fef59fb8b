"""What the history, the quarantine and the trial have in common: showing one message, and rating it."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from starlette.responses import Response

from spamguard.classifier.explanation import Contribution, contributions
from spamguard.classifier.model import Model
from spamguard.console.language import finding_title, phrase
from spamguard.console.request import PageRequest
from spamguard.errors import UserError
from spamguard.message.disguises import HAN, has_chinese, undisguise
from spamguard.message.record import Message
from spamguard.pipeline import feedback
from spamguard.quarantine.store import QuarantineView
from spamguard.reports import SITE

MAX_WORDS = 12  # Each way. With more, a text is all colour and tells nothing.
MAX_OTHERS = 4
LEAST_POINTS = 0.005
LEAST_SHARE = 0.15  # Of the strongest item's points. What is weaker is noise.

# A run of Chinese, or a word as the segmenter bounds it, with what may be hidden between its letters.
_RUN = re.compile(f"([{HAN}]+|(?:[^\\W_{HAN}]|[$%'’\u00ad\u0300-\u036f\u200b-\u200d\u2060])+)")

RATINGS = {
    1: phrase("Spam"),
    2: phrase("Unwanted"),
    3: phrase("Neither"),
    4: phrase("Fine"),
    5: phrase("Wanted"),
}

_CHOICES = {"none": None} | {str(rating): rating for rating in RATINGS}


class Piece(NamedTuple):
    text: str
    points: float = 0.0


class Highlights:
    """The words of a message that sway the classifier most, and where they stand in its text."""

    def __init__(self, model: Model, message: Message) -> None:
        self._segmenter = model.about.segmenter
        found = contributions(model, message)
        words = [item for item in found if item.view == "words"]
        self.for_spam, self.for_good = _strongest(words, MAX_WORDS)
        for_spam, for_good = _strongest([item for item in found if item.view != "words"], MAX_OTHERS)
        self.others = for_spam + for_good[::-1]
        self._points = {item.label: item.points for item in self.for_spam + self.for_good}

    def marked(self, text: str) -> Iterator[Piece]:
        """The text as it is written, in pieces. A strong word has its points, even in disguise."""
        between = ""
        for piece in self._cut(text):
            if points := self._points.get(undisguise(piece).lower()):
                yield from (Piece(between), Piece(piece, points))
                between = ""
            else:
                between += piece
        yield Piece(between)

    def _cut(self, text: str) -> Iterator[str]:
        for run in _RUN.split(text):
            yield from self._segmenter.load()(run) if has_chinese(run) else [run]


def _strongest(items: list[Contribution], most: int) -> tuple[list[Contribution], list[Contribution]]:
    """For spam and for good mail, of items that run from the one to the other."""
    least = max([LEAST_POINTS, *(LEAST_SHARE * abs(item.points) for item in items)])
    for_spam = [item for item in items if item.points >= least]
    for_good = [item for item in reversed(items) if item.points <= -least]
    return for_spam[:most], for_good[:most]


def render_message(request: PageRequest, template: str, message: Message, **context: object) -> Response:
    """With all that the macros of mail.html need."""
    highlights = Highlights(request.pipeline.model, message) if request.pipeline.model else None

    def marked(text: str) -> Iterable[Piece]:
        return highlights.marked(text) if highlights else [Piece(text)]

    titled = partial(finding_title, request.language)
    shared = {
        "message": message,
        "highlights": highlights,
        "marked": marked,
        "titled": titled,
        "ratings": RATINGS,
    }
    return request.render(template, 200, **shared, **context)


def quarantine_of(request: PageRequest) -> QuarantineView:
    """All of the quarantine that this login may see or touch."""
    names = None if request.user is None else request.pipeline.policies.users.names(request.user)
    return QuarantineView(request.connection, names)


def rating_of(request: PageRequest, mail: bytes | Message) -> int | None:
    return feedback.rating_of(request.connection, request.settings, request.user or SITE, mail)


def rate(request: PageRequest, mail: bytes | Message, is_test: bool = False) -> Response:
    return request.redirect(request.back, take_rating(request, mail, is_test))


def take_rating(request: PageRequest, mail: bytes | Message, is_test: bool = False) -> str:
    """Of a whole message or a heading, as the form says. The postmaster speaks for the site.

    A heading does not show that its message held GTUBE, so `is_test` says that.
    """
    if (chosen := request.form.get("rating", "")) not in _CHOICES:
        raise UserError(request.say("Choose a rating from 1 to 5."))
    user, rating = request.user or SITE, _CHOICES[chosen]
    if isinstance(mail, bytes):
        is_news, is_test = map(
            bool, feedback.report_all(request.connection, request.settings, user, [mail], rating)
        )
    elif is_test and rating:
        is_news = False
    else:
        is_news = feedback.report_heading(request.connection, request.settings, user, mail, rating)
    if rating is None:
        return taken_back(request, is_news)
    if is_test:
        return request.say(
            "This is the GTUBE test message, from which nothing is learned. The rating does not count."
        )
    if is_news:
        return request.say("Rated {rating} of 5. It counts from now on.", rating=rating)
    return request.say("It was already rated {rating} of 5.", rating=rating)


def taken_back(request: PageRequest, is_news: bool) -> str:
    if is_news:
        return request.say("The rating was taken back.")
    return request.say("The rating was already taken back.")
