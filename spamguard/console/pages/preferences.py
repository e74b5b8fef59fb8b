"""A user's threshold, words and ratings. The postmaster sees the site's, and may open any user's."""

import re
from itertools import islice

from starlette.responses import Response

from spamguard import reports
from spamguard.checks.preferences import store as profiles
from spamguard.checks.preferences import thresholds
from spamguard.checks.preferences.store import Stance
from spamguard.checks.preferences.terms import is_heading
from spamguard.console import mail
from spamguard.console.browsing import paged
from spamguard.console.language import phrase
from spamguard.console.preview import Preview
from spamguard.console.request import PageRequest
from spamguard.console.routing import NotFound, Who, action, page
from spamguard.db.database import writing
from spamguard.db.paging import Search, Slice
from spamguard.errors import UserError
from spamguard.history.search import recent_verdicts
from spamguard.pipeline import feedback
from spamguard.reports import SITE, Report
from spamguard.settings.owners import user_typed
from spamguard.training.selection import WordCounts

MAX_MESSAGES = 500
STEPS = (1, 2, 3, 4, 5, 6, 8, 10, 15)

MAX_REPORTS = 300  # The newest, whose words are counted while the user waits.
LISTED_WORDS = 15

# A word or a phrase: all that is in quotation marks, or else up to a comma that is not within a number.
_TYPED_ITEM = re.compile(r'\s*(?:["“]([^"”]+)["”]|((?:[^,;，；、\n]|(?<=\d),(?=\d))+))')


def show(request: PageRequest) -> Response:
    user = _whose(request)
    about = _threshold(request, user) if user else _chosen_thresholds(request)
    return request.render("preferences.html", 200, user=user, **about, **_profile(request, user))


def set_threshold(request: PageRequest) -> Response:
    if not (user := _whose(request)):
        raise NotFound
    points = None if "reset" in request.form else _points(request, request.form.get("points", ""))
    with writing(request.connection):
        if points == thresholds.find(request.connection, user):
            done = request.say("The threshold was already set so. Nothing was changed.")
        elif points is None:
            thresholds.erase(request.connection, user)
            done = request.say("The threshold is the site's again.")
        else:
            thresholds.put(request.connection, user, points)
            done = request.say("Mail is now tagged from {points} points.", points=f"{points:g}")
    return request.redirect(request.url("/preferences", user=request.form.get("open")), done)


def set_words(request: PageRequest) -> Response:
    """Without a stance, what was said of the words is taken back."""
    user = _whose(request)
    stance = next((one for one in Stance if one == request.form.get("stance")), None)
    typed = request.form.get("words", "")
    if stance is None:
        given = {typed} & profiles.words(request.connection, user).keys()
    else:
        given = _words_in(request, typed)
    try:
        is_news = profiles.change_words(request.connection, request.settings, user, given, stance)
    except profiles.ProfileFullError:
        problem = request.say("A profile takes {most} words. Remove some first.", most=profiles.MAX_WORDS)
        raise UserError(problem) from None
    if not is_news:
        return request.redirect(request.back, request.say("The profile was already so. Nothing was changed."))
    return request.redirect(request.back, request.say("The profile was changed."))


def forget(request: PageRequest) -> Response:
    try:
        key = bytes.fromhex(request.form.get("digest", ""))
    except ValueError:
        raise NotFound from None
    is_news = feedback.forget(request.connection, request.settings, _whose(request), key)
    return request.redirect(request.back, mail.taken_back(request, is_news))


def _words_in(request: PageRequest, typed: str) -> set[str]:
    items, words = [(quoted or plain).strip() for quoted, plain in _TYPED_ITEM.findall(typed)], set()
    for item in filter(None, items):
        try:
            words |= profiles.as_read([item])
        except UserError:
            problem = phrase("Nothing was added: “{words}” is too common or too long, or has no word in it.")
            raise UserError(request.say(problem, words=item[: profiles.MAX_WORD_CHARACTERS])) from None
    if not words:
        raise UserError(request.say("Give words or phrases, with commas between them."))
    return words


def _whose(request: PageRequest) -> str:
    """A user gets their own page. The postmaster gets that of the user they name, or else the site's."""
    if request.user is not None:
        return request.user
    if not (named := (request.form or request.query).get("user", "").strip()):
        return SITE
    return user_typed(request.settings, named, "User")


def _points(request: PageRequest, typed: str) -> float:
    try:
        return thresholds.checked(float(typed))
    except (ValueError, UserError):
        bounds = {"lowest": f"{thresholds.LOWEST:g}", "highest": f"{thresholds.HIGHEST:g}"}
        raise UserError(request.say("Give a number from {lowest} to {highest}.", **bounds)) from None


def _threshold(request: PageRequest, user: str) -> dict[str, object]:
    policies, own = request.pipeline.policies.with_chosen({}), thresholds.find(request.connection, user)
    usual, typed = policies.of(user), request.query.get("points")
    recent = recent_verdicts(request.connection, policies.users, user, MAX_MESSAGES)
    return {
        "own": own,
        "policy": usual if own is None else usual.choosing(own),
        "tried": _points(request, typed) if typed else None,
        "preview": Preview(usual, recent),
        "steps": STEPS,
        "bounds": (thresholds.LOWEST, thresholds.HIGHEST),
    }


def _chosen_thresholds(request: PageRequest) -> dict[str, object]:
    chosen, policies = thresholds.everyone(request.connection), request.pipeline.policies.with_chosen({})
    names = paged(request, lambda wanted: wanted.cut(list(chosen)))
    return {
        "paged": names,
        "chosen": [(name, chosen[name], policies.of(name).tag_at) for name in names.items],
    }


def _profile(request: PageRequest, user: str) -> dict[str, object]:
    named = profiles.words(request.connection, user)
    newest = list(islice(reports.of_user(request.connection, user), MAX_REPORTS))
    wanted, unwanted = WordCounts(newest).telling(profiles.struck(named))
    count = reports.count(request.connection, user)

    def find(page: Search) -> Slice[Report]:
        return Slice(reports.page_of_user(request.connection, user, page.limit, page.skip), count)

    rated = paged(request, find, "ratings_page")
    return {
        "named": named,
        "wanted": wanted[:LISTED_WORDS],
        "unwanted": unwanted[:LISTED_WORDS],
        "rated": [(one, one.message(), is_heading(one.digest)) for one in rated.items],
        "rated_page": rated,
        "ratings": mail.RATINGS,
    }


ROUTES = [
    page("/preferences", show, Who.LOGGED_IN, menu=phrase("Preferences")),
    action("/preferences/threshold", set_threshold, Who.LOGGED_IN),
    action("/preferences/words", set_words, Who.LOGGED_IN),
    action("/preferences/forget", forget, Who.LOGGED_IN),
]
