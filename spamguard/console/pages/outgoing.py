"""The logins that are stopped, and the busiest, for the postmaster."""

from starlette.responses import Response

from spamguard.checks.outgoing import store
from spamguard.console.language import phrase
from spamguard.console.request import PageRequest
from spamguard.console.routing import Who, action, page
from spamguard.db.database import writing


def show(request: PageRequest) -> Response:
    stops, busiest = store.stops(request.connection), store.busiest(request.connection)
    return request.render("outgoing.html", stops=stops, busiest=busiest)


def resume(request: PageRequest) -> Response:
    login = request.form.get("login", "")
    with writing(request.connection):
        if not store.resume(request.connection, login):
            return request.redirect(request.back, request.say("That login is no longer stopped."))
    return request.redirect(request.back, request.say("{login} may send again.", login=login))


ROUTES = [
    page("/outgoing", show, Who.POSTMASTER, menu=phrase("Outgoing")),
    action("/outgoing/resume", resume, Who.POSTMASTER),
]
