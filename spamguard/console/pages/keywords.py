"""Every owner's keywords, for the postmaster."""

from functools import partial

from starlette.responses import Response

from spamguard.checks.keywords import store as keywords
from spamguard.checks.keywords.store import DEFAULT_POINTS, MAX_POINTS, keyword_of, points_of
from spamguard.console.browsing import explained, owner_to_add_for, owner_to_remove_for, paged
from spamguard.console.language import phrase
from spamguard.console.request import PageRequest
from spamguard.console.routing import Who, action, page
from spamguard.db.database import writing
from spamguard.errors import UserError


def show(request: PageRequest) -> Response:
    return request.render(
        "keywords.html",
        paged=paged(request, partial(keywords.keywords, request.connection)),
        default_points=DEFAULT_POINTS,
        max_points=MAX_POINTS,
    )


def add(request: PageRequest) -> Response:
    """Or give one that is there its new points."""
    owner = owner_to_add_for(request)
    with explained(request, request.say("Points are a number from -{most} to {most}.", most=MAX_POINTS)):
        points = points_of(request.form.get("points", ""))
    with explained(
        request, request.say("A keyword is a short phrase, with no =, no comment and no pattern.")
    ):
        keyword = keyword_of(request.form.get("phrase", ""), points)
    with writing(request.connection):
        keywords.put(request.connection, owner, [keyword])
    saved = request.say("Saved: {phrase} ({points:+g})", phrase=keyword.spelling, points=points)
    return request.redirect(request.back, saved)


def remove(request: PageRequest) -> Response:
    owner, pattern = owner_to_remove_for(request), request.form.get("pattern", "")
    with writing(request.connection):
        if (spelling := keywords.spelling_of(request.connection, owner, pattern)) is None:
            raise UserError(request.say("That is no longer on the list."))
        keywords.remove(request.connection, owner, [pattern])
    return request.redirect(request.back, request.say("Removed: {what}", what=spelling))


ROUTES = [
    page("/keywords", show, Who.POSTMASTER, menu=phrase("Keywords")),
    action("/keywords/add", add, Who.POSTMASTER),
    action("/keywords/remove", remove, Who.POSTMASTER),
]
