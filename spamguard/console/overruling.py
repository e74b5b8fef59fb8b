"""What the postmaster has forbidden, a user cannot let in: neither by a release, nor by the allow list."""

from collections.abc import Sequence

from spamguard.checks.lists import store as lists
from spamguard.checks.lists.entries import covering_sender
from spamguard.checks.lists.store import EntryKind, ListEntry
from spamguard.console.request import PageRequest
from spamguard.errors import UserError
from spamguard.quarantine.store import Copy
from spamguard.settings import owners
from spamguard.verdict import Action


def may_release(request: PageRequest, copy: Copy) -> bool:
    """What was held for its points, but not what a block, a rule or an attachment policy demanded."""
    if copy.to.verdict.is_infected:
        return False
    if may_overrule(request):
        return True
    demands = [one for one in copy.to.verdict.findings if one.action in (Action.QUARANTINE, Action.REJECT)]
    if _has_strict_rules(request):  # The user's own block may have settled the verdict before they ran.
        return not demands
    own = f" block list of {owners.of_user(copy.to.user)}"
    return all(one.name.startswith("BLOCKED_") and one.reason.endswith(own) for one in demands)


def check_allowing(request: PageRequest, entries: Sequence[ListEntry]) -> None:
    """An entry of a user's comes before all others' entries, and can settle a verdict before any rule."""
    if may_overrule(request):
        return
    if _has_strict_rules(request):
        raise UserError(request.say("Only the postmaster can allow senders here. Rate their mail as wanted."))
    _, *above = request.pipeline.policies.of(request.user).owners
    listings = (item for owner in above for item in lists.in_force(request.connection, True, owner))
    blocked = {item.entry.text for item in listings if item.entry.kind is EntryKind.SENDER}
    over_blocked = {broader for text in blocked for broader in covering_sender(text)}
    for entry in entries:
        if entry.kind is not EntryKind.SENDER or entry.text.startswith("*."):
            raise UserError(request.say("You can allow an address or a domain. Ask the postmaster for more."))
        if entry.text in over_blocked or not blocked.isdisjoint(covering_sender(entry.text)):
            raise UserError(request.say("The postmaster blocks mail from {entry}.", entry=entry.text))


def may_overrule(request: PageRequest) -> bool:
    return request.is_postmaster or request.settings.console.users_overrule


def _has_strict_rules(request: PageRequest) -> bool:
    """Whether a rule or an attachment policy can hold back or refuse this user's mail."""
    return request.pipeline.policies.of(request.user).most_demanded is not Action.TAG
