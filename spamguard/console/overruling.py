"""What the postmaster has forbidden, a user cannot release."""

from spamguard.console.request import PageRequest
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


def may_overrule(request: PageRequest) -> bool:
    return request.is_postmaster or request.settings.console.users_overrule


def _has_strict_rules(request: PageRequest) -> bool:
    """Whether a rule or an attachment policy can hold back or refuse this user's mail."""
    return request.pipeline.policies.of(request.user).most_demanded is not Action.TAG
