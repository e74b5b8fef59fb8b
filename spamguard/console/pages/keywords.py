"""Every owner's keywords, for the postmaster."""

from functools import partial

from starlette.responses import Response

from spamguard.checks.keywords import store as keywords
from spamguard.checks.keywords.lines import DEFAULT_POINTS, MAX_POINTS, keyword_of, points_of
from spamguard.console.browsing import explained, leaf, owner_to_add_for, owner_to_remove_for
from spamguard.console.language import phrase
from spamguard.console.routing import Who, action, page
from spamguard.console.visit import Visit
from spamguard.db.database import writing
from spamguard.errors import UserError


def show(visit: Visit) -> Response:
    return visit.render(
        "keywords.html",
        leaf=leaf(visit, partial(keywords.keywords, visit.connection)),
        default_points=DEFAULT_POINTS,
        max_points=MAX_POINTS,
    )


def add(visit: Visit) -> Response:
    """Or give one that is there its new points."""
    owner = owner_to_add_for(visit)
    with explained(visit, visit.say("Points are a number from -{most} to {most}.", most=MAX_POINTS)):
        points = points_of(visit.form.get("points", ""))
    with explained(visit, visit.say("A keyword is a short phrase, with no =, no comment and no pattern.")):
        keyword = keyword_of(visit.form.get("phrase", ""), points)
    with writing(visit.connection):
        keywords.put(visit.connection, owner, [keyword])
    saved = visit.say("Saved: {phrase} ({points:+g})", phrase=keyword.spelling, points=points)
    return visit.redirect(visit.back, saved)


def remove(visit: Visit) -> Response:
    owner, pattern = owner_to_remove_for(visit), visit.form.get("pattern", "")
    with writing(visit.connection):
        if (spelling := keywords.spelling_of(visit.connection, owner, pattern)) is None:
            raise UserError(visit.say("That is no longer on the list."))
        keywords.remove(visit.connection, owner, [pattern])
    return visit.redirect(visit.back, visit.say("Removed: {what}", what=spelling))


ROUTES = [
    page("/keywords", show, Who.POSTMASTER, menu=phrase("Keywords")),
    action("/keywords/add", add, Who.POSTMASTER),
    action("/keywords/remove", remove, Who.POSTMASTER),
]
