"""What the history, the quarantine and the trial have in common: showing one message, and rating it."""

from collections.abc import Iterable
from functools import partial

from starlette.responses import Response

from spamguard.console.findings import finding_title
from spamguard.console.language import phrase
from spamguard.console.telling import Piece, Telling
from spamguard.console.visit import Visit
from spamguard.errors import UserError
from spamguard.message.record import Message
from spamguard.pipeline import feedback
from spamguard.quarantine.pages import QuarantineView
from spamguard.reports import SITE

RATINGS = {
    1: phrase("Spam"),
    2: phrase("Unwanted"),
    3: phrase("Neither"),
    4: phrase("Fine"),
    5: phrase("Wanted"),
}

_CHOICES = {"none": None} | {str(rating): rating for rating in RATINGS}


def render_message(visit: Visit, template: str, message: Message, **context: object) -> Response:
    """With all that the macros of mail.html need."""
    telling = Telling(visit.pipeline.model, message) if visit.pipeline.model else None

    def marked(text: str) -> Iterable[Piece]:
        return telling.marked(text) if telling else [Piece(text)]

    titled = partial(finding_title, visit.language)
    shared = {"message": message, "telling": telling, "marked": marked, "titled": titled, "ratings": RATINGS}
    return visit.render(template, 200, **shared, **context)


def shelf_of(visit: Visit) -> QuarantineView:
    """All of the quarantine that this visitor may see or touch."""
    names = None if visit.user is None else visit.pipeline.policies.users.names(visit.user)
    return QuarantineView(visit.connection, names)


def rating_of(visit: Visit, mail: bytes | Message) -> int | None:
    return feedback.rating_of(visit.connection, visit.settings, visit.user or SITE, mail)


def rate(visit: Visit, mail: bytes | Message) -> Response:
    """A whole message or a heading, as the form says. The postmaster speaks for the site."""
    if (chosen := visit.form.get("rating", "")) not in _CHOICES:
        raise UserError(visit.say("Choose a rating from 1 to 5."))
    if isinstance(mail, bytes):
        feedback.report(visit.connection, visit.settings, visit.user or SITE, mail, _CHOICES[chosen])
    else:
        feedback.report_heading(visit.connection, visit.settings, visit.user or SITE, mail, _CHOICES[chosen])
    if _CHOICES[chosen] is None:
        return visit.redirect(visit.back, visit.say("The rating was taken back."))
    return visit.redirect(visit.back, visit.say("Rated {rating} of 5. It counts from now on.", rating=chosen))
