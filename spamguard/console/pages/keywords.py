"""Every owner's keywords, for the postmaster."""

from functools import partial

from starlette.responses import Response

from spamguard.checks.keywords import store as keywords
from spamguard.checks.keywords.store import DEFAULT_POINTS, MAX_POINTS, Keyword, KeywordChanges, points_of
from spamguard.checks.keywords.typed import TypedKeywords, as_typed, read_text
from spamguard.console.browsing import (
    keeping_input,
    owner_named,
    owner_to_add_for,
    paged,
    removed,
    stored_owner,
)
from spamguard.console.language import phrase
from spamguard.console.request import Fields, PageRequest
from spamguard.console.routing import Who, action, page
from spamguard.db.database import writing
from spamguard.errors import UserError
from spamguard.settings.owners import SITE


def show(request: PageRequest) -> Response:
    owner, edited = _row(request, request.query)
    typed = {"points": f"{edited.points if edited else DEFAULT_POINTS:g}"}
    if edited:
        typed |= {"phrase": as_typed(edited.spelling), "owner": "" if owner == SITE else owner}
    return request.render(
        "keywords.html",
        paged=paged(request, partial(keywords.keywords, request.connection)),
        edited=edited,
        typed=request.form if "phrase" in request.form else typed,
        max_points=MAX_POINTS,
    )


def add(request: PageRequest) -> list[str]:
    """Or give those that are there their new points."""
    owner, typed = owner_to_add_for(request), _typed(request)
    with writing(request.connection):
        return _described(request, owner, keywords.add(request.connection, owner, typed.keywords), typed)


def edit(request: PageRequest) -> list[str]:
    """The form replaces a row, also its phrase and its owner."""
    owner, typed = owner_to_add_for(request), _typed(request)
    with writing(request.connection):
        was_for, old = _row(request, request.form)
        changes = keywords.add(request.connection, owner, typed.keywords)
        if not old and changes.added:  # Else it was saved twice.
            raise UserError(request.say("That is no longer on the list."))
        said = _described(request, owner, changes, typed)
        if old and (was_for != owner or all(one.pattern != old.pattern for one in typed.keywords)):
            keywords.remove(request.connection, was_for, [old.pattern])
            said.insert(0, removed(request, old.spelling, was_for))
    return said


def remove(request: PageRequest) -> Response:
    owner = stored_owner(request, request.form.get("owner", ""))
    said = request.say("That is no longer on the list.")
    with writing(request.connection):
        if keyword := keywords.find(request.connection, owner, request.form.get("pattern", "")):
            keywords.remove(request.connection, owner, [keyword.pattern])
            said = removed(request, keyword.spelling, owner)
    return request.redirect(request.back, said)


def _row(request: PageRequest, sent: Fields) -> tuple[str, Keyword | None]:
    """The one that is being edited, with its owner."""
    owner = stored_owner(request, sent.get("of", ""))
    return owner, keywords.find(request.connection, owner, sent.get("edit", ""))


def _typed(request: PageRequest) -> TypedKeywords:
    points = points_of(request.form.get("points", ""))
    advice = request.say("A keyword is a short phrase, with no pattern. Points of its own follow an =.")
    typed = read_text(request.form.get("phrase", ""), points)
    if not typed.keywords:
        raise UserError(advice)
    return typed


def _described(request: PageRequest, owner: str, changes: KeywordChanges, typed: TypedKeywords) -> list[str]:
    def spelled(*some: Keyword) -> str:
        return ", ".join(f"“{one.spelling}” ({one.points:+g})" for one in some)

    say, said = partial(request.say, owner=owner_named(request, owner)), []
    if changes.added:
        said.append(say("Added for {owner}: {entries}.", entries=spelled(*changes.added)))
    for old, new in changes.changed:
        said.append(say("Changed for {owner}: {old} is now {new}.", old=spelled(old), new=spelled(new)))
    if changes.unchanged:
        same = phrase("Already on this list for {owner}, and left unchanged: {entries}.")
        said.append(say(same, entries=spelled(*changes.unchanged)))
    said += [say("Left out as a heading or a total: {line}.", line=line) for line in typed.headings]
    if typed.has_more_columns:
        said.append(say("Columns other than the keyword and its points were left out."))
    return said


ROUTES = [
    page("/keywords", show, Who.POSTMASTER, menu=phrase("Keywords")),
    action("/keywords/add", keeping_input(show, add), Who.POSTMASTER),
    action("/keywords/edit", keeping_input(show, edit), Who.POSTMASTER),
    action("/keywords/remove", remove, Who.POSTMASTER),
]
