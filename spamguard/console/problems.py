"""The pages that say why a request was not served."""

from starlette.responses import Response

from spamguard.console.language import phrase
from spamguard.console.visit import Visit

_PROBLEMS = {
    400: (phrase("That did not work"), phrase("The request could not be understood.")),
    403: (phrase("Not allowed"), phrase("This page is not open to your account.")),
    404: (phrase("Not found"), phrase("There is nothing here. It may have expired or been deleted.")),
    413: (phrase("Too large"), phrase("That is more than this form takes. Send less at a time.")),
    500: (phrase("Something went wrong"), phrase("The fault is ours, and the log has its cause.")),
    503: (
        phrase("The database is away"),
        phrase("Mail is still being filtered and delivered. Try again in a moment."),
    ),
}


def problem_page(visit: Visit, status: int, explanation: str = "") -> Response:
    title, usual = _PROBLEMS.get(status, _PROBLEMS[400])
    return visit.render("problem.html", status, title=visit.say(title), text=explanation or visit.say(usual))
