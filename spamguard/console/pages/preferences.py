"""A user's threshold, words and ratings. The postmaster sees the site's, and may open any user's."""

import re
from itertools import islice

from starlette.responses import Response

from spamguard import reports
from spamguard.checks.preferences import store as profiles
from spamguard.checks.preferences import thresholds, words
from spamguard.checks.preferences.headings import is_heading
from spamguard.checks.preferences.store import Stance
from spamguard.console import mail, preview
from spamguard.console.browsing import explained, leaf
from spamguard.console.language import phrase
from spamguard.console.routing import NotFound, Who, action, page
from spamguard.console.visit import Visit
from spamguard.db.database import writing
from spamguard.errors import UserError
from spamguard.history.search import recent_verdicts
from spamguard.pipeline import feedback
from spamguard.reports import SITE
from spamguard.settings.owners import user_typed
from spamguard.training.telling import WordCounts

MAX_REPORTS = 300  # The newest, whose words are counted while the visitor waits.
LISTED_REPORTS = 10
LISTED_WORDS = 15

_BETWEEN_WORDS = re.compile(r"[\s,;，；、]+")


def show(visit: Visit) -> Response:
    user = _whose(visit)
    about = _threshold(visit, user) if user else _chosen_thresholds(visit)
    return visit.render("preferences.html", 200, user=user, **about, **_profile(visit, user))


def set_threshold(visit: Visit) -> Response:
    if not (user := _whose(visit)):
        raise NotFound
    points = None if "reset" in visit.form else _points(visit, visit.form.get("points", ""))
    with writing(visit.connection):
        if points is None:
            thresholds.erase(visit.connection, user)
            done = visit.say("The threshold is the site's again.")
        else:
            thresholds.put(visit.connection, user, points)
            done = visit.say("Mail is now tagged from {points} points.", points=f"{points:g}")
    return visit.redirect(visit.url("/preferences", user=visit.form.get("open")), done)


def set_words(visit: Visit) -> Response:
    """Without a stance, what was said of the words is taken back."""
    user = _whose(visit)
    stance = next((one for one in Stance if one == visit.form.get("stance")), None)
    typed = visit.form.get("words", "")
    if stance is None:
        given = {typed} & profiles.words(visit.connection, user).keys()
    else:
        try:
            given = words.as_read(_BETWEEN_WORDS.split(typed.strip(" ,;，；、")))
        except UserError:
            problem = visit.say("Give single words, and none that is as common as “the”.")
            raise UserError(problem) from None
    try:
        words.change(visit.connection, visit.settings, user, given, stance)
    except words.ProfileFullError:
        problem = visit.say("A profile takes {most} words. Remove some first.", most=words.MAX_WORDS)
        raise UserError(problem) from None
    return visit.redirect(visit.back, visit.say("The profile was changed."))


def forget(visit: Visit) -> Response:
    try:
        key = bytes.fromhex(visit.form.get("digest", ""))
    except ValueError:
        raise NotFound from None
    feedback.forget(visit.connection, visit.settings, _whose(visit), key)
    return visit.redirect(visit.back, visit.say("The rating was taken back."))


def _whose(visit: Visit) -> str:
    """Only the postmaster is asked."""
    if visit.user is not None:
        return visit.user
    if not (named := (visit.form or visit.query).get("user", "").strip()):
        return SITE
    with explained(visit, visit.say("Name a user by address or login, like ann@example.com.")):
        return user_typed(visit.settings, named, "User")


def _points(visit: Visit, typed: str) -> float:
    try:
        return thresholds.checked(float(typed))
    except (ValueError, UserError):
        bounds = {"lowest": f"{thresholds.LOWEST:g}", "highest": f"{thresholds.HIGHEST:g}"}
        raise UserError(visit.say("Give a number from {lowest} to {highest}.", **bounds)) from None


def _threshold(visit: Visit, user: str) -> dict[str, object]:
    policies, own = visit.pipeline.policies.with_chosen({}), thresholds.find(visit.connection, user)
    usual, typed = policies.of(user), visit.query.get("points")
    recent = recent_verdicts(visit.connection, policies.users, user, preview.MAX_MESSAGES)
    return {
        "own": own,
        "policy": usual if own is None else usual.choosing(own),
        "tried": _points(visit, typed) if typed else None,
        "preview": preview.Preview(usual, recent),
        "steps": preview.STEPS,
        "bounds": (thresholds.LOWEST, thresholds.HIGHEST),
    }


def _chosen_thresholds(visit: Visit) -> dict[str, object]:
    chosen, policies = thresholds.everyone(visit.connection), visit.pipeline.policies.with_chosen({})
    names = leaf(visit, lambda wanted: wanted.cut(list(chosen)))
    return {"leaf": names, "chosen": [(name, chosen[name], policies.of(name).tag_at) for name in names.items]}


def _profile(visit: Visit, user: str) -> dict[str, object]:
    named = profiles.words(visit.connection, user)
    newest = list(islice(reports.of_user(visit.connection, user), MAX_REPORTS))
    wanted, unwanted = WordCounts(newest).telling(words.struck(named))
    return {
        "named": named,
        "wanted": wanted[:LISTED_WORDS],
        "unwanted": unwanted[:LISTED_WORDS],
        "rated": [(one, one.message(), is_heading(one.digest)) for one in newest[:LISTED_REPORTS]],
        "rated_count": reports.count(visit.connection, user),
        "ratings": mail.RATINGS,
    }


ROUTES = [
    page("/preferences", show, Who.LOGGED_IN, menu=phrase("Preferences")),
    action("/preferences/threshold", set_threshold, Who.LOGGED_IN),
    action("/preferences/words", set_words, Who.LOGGED_IN),
    action("/preferences/forget", forget, Who.LOGGED_IN),
]
