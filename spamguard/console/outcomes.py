"""What became of a recipient's copy, and why, in plain words. `spamguard history` uses them too."""

from spamguard.checks.lists.limit import ALLOW_OVERRULED
from spamguard.checks.outgoing import OUTGOING_SPAM
from spamguard.console.language import Language, finding_title, phrase
from spamguard.history.entries import ADVISERS, HistoryEntry, Recipient, State
from spamguard.history.totals import COUNTED_AS
from spamguard.pipeline.delivery import SHARED_COPY, TAGGED_INSTEAD
from spamguard.verdict import CLEARLY_UNDER, GTUBE, VIRUS, WANTED, Action, Finding, full_allow

NAMES = {
    State.DELIVERED: phrase("Delivered"),
    State.TAGGED: phrase("Delivered tagged"),
    State.ADVISED_GOOD: phrase("Advised as good mail"),
    State.ADVISED_SPAM: phrase("Advised as spam"),
    State.HELD: phrase("Held"),
    State.RELEASED: phrase("Released"),
    State.DELETED: phrase("Deleted"),
    State.EXPIRED: phrase("Expired unreleased"),
    State.REJECTED: phrase("Rejected"),
    State.DEFERRED: phrase("Deferred"),
    State.REFUSED: phrase("Refused by the next hop"),
    State.WAITING: phrase("Waiting in the spool"),
    State.UNDELIVERABLE: phrase("Refused, still in the spool"),
    State.GIVEN_UP: phrase("Given up"),
}

# For the states that the verdict does not explain by itself.
_SENTENCES = {
    State.ADVISED_GOOD: phrase(
        "Advised as good mail because {cause}; delivery was left to the program that asked."
    ),
    State.ADVISED_SPAM: phrase(
        "Advised as spam because {cause}; delivery was left to the program that asked."
    ),
    State.RELEASED: phrase("Released and delivered, after it was held because {cause}."),
    State.DELETED: phrase("Deleted, after it was held because {cause}."),
    State.EXPIRED: phrase("Expired unreleased, after it was held because {cause}."),
    State.WAITING: phrase("Waiting in the spool, because the next hop has not taken it yet."),
    State.UNDELIVERABLE: phrase("Not delivered, because the next hop refused it; it is still in the spool."),
    State.GIVEN_UP: phrase("Not delivered: the next hop did not take it, and it was removed from the spool."),
}
_DONE = {
    Action.TAG: phrase("tagged"),
    Action.QUARANTINE: phrase("held"),
    Action.REJECT: phrase("rejected"),
    Action.DEFER: phrase("deferred"),
}
# By the start of the name of the finding that demanded the action.
_CAUSES = {
    "ALLOWED_SENDER": phrase("the sender is on an allow list"),
    "ALLOWED_CLIENT": phrase("the sending server is on an allow list"),
    "BLOCKED_SENDER": phrase("the sender is on a block list"),
    "BLOCKED_CLIENT": phrase("the sending server is on a block list"),
    "BLOCKED_LINK": phrase("one of its links is on a block list"),
    "RULE_": phrase("a rule says so"),
    "ATTACHMENT_": phrase("it has an attachment that is not allowed"),
    VIRUS: phrase("it contains a virus"),
    WANTED: phrase("it is like mail that was rated as wanted"),
    "UNWANTED": phrase("it is like mail that was rated as unwanted"),
    "GREYLISTED": phrase("the sender is new, and is greylisted"),
    "RATE_LIMITED": phrase("the sender is over a rate limit"),
    "LOGIN_STOPPED": phrase("the sender's login is stopped"),
    GTUBE: phrase("it holds the GTUBE test string"),
    "DMARC_": phrase("it fails DMARC, so its sender is probably forged"),
    "FROM_QUARANTINE": phrase("it was sent from the quarantine"),
    SHARED_COPY: phrase("all recipients had to share one copy"),
    OUTGOING_SPAM.name: phrase("outgoing mail is not tagged, though this looks like spam"),
}


class Wording:
    def __init__(self, language: Language) -> None:
        self._language, self._say = language, language.say

    def name(self, state: State) -> str:
        return self._say(NAMES[state])

    def tone(self, state: State) -> str:
        """The class that colours it."""
        return "info" if state in (State.RELEASED, State.WAITING) else COUNTED_AS[state]

    def is_shadowed(self, entry: HistoryEntry, to: Recipient) -> bool:
        """Whether only shadow mode let it pass."""
        is_passed = to.state in (State.DELIVERED, State.ADVISED_GOOD)
        return bool(entry.is_shadow) and is_passed and to.action in _DONE

    def sentence(self, entry: HistoryEntry, to: Recipient) -> str:
        say, done, counted_as = self._say, self.name(to.state), COUNTED_AS[to.state]
        if to.state is State.DEFERRED and to.action is not Action.DEFER:
            return say("Deferred because it could not be passed on just then; the sender is to try again.")
        if to.state is State.REFUSED:
            return say("Not delivered, because the next hop refused it; the sender was told.")
        if to.action is None:  # Later news of a copy that was kept without its verdict.
            return say("{done}.", done=done)
        cause = self._cause(to)
        if self.is_shadowed(entry, to):
            would = _DONE[Action.TAG if entry.server in ADVISERS and to.is_spam else to.action]
            return say(
                "{done} in shadow mode; otherwise it would have been {verdict} because {cause}.",
                done=done,
                verdict=say(would),
                cause=cause,
            )
        if counted_as == "accept" and to.action is not Action.ACCEPT:
            return say("{done}, although {cause}.", done=done, cause=cause)
        if to.state in _SENTENCES:
            return say(_SENTENCES[to.state], cause=cause)
        if counted_as == to.action or to.action is Action.ACCEPT:
            return say("{done} because {cause}.", done=done, cause=cause)
        verdict = say(_DONE[to.action])
        return say("{done}, as it could not be {verdict}: {cause}.", done=done, verdict=verdict, cause=cause)

    def _cause(self, to: Recipient) -> str:
        say = self._say
        if finding := _decisive(to):
            known = [cause for start, cause in _CAUSES.items() if finding.name.startswith(start)]
            title = finding_title(self._language, finding.name)
            return say(known[0]) if known else say("it has the finding “{title}”", title=title)
        score, line = to.score or 0.0, to.threshold or 0.0
        if to.action in _DONE:
            reached = line if to.action is Action.TAG else to.withheld_from
            if reached is None:  # An old entry does not have it.
                return say("it looks like spam ({score:z.1f})", score=score)
            return say(
                "it looks like spam ({score:z.1f}; mail is {verdict} from {line:g})",
                score=score,
                verdict=say(_DONE[to.action]),
                line=reached,
            )
        if to.unscanned and not to.score:
            return say("it could not be scanned")
        score = min(score, line - CLEARLY_UNDER)  # Rounded up to the line, it would read as spam.
        return say(
            "it does not look like spam ({score:z.1f}; mail is tagged from {line:g})", score=score, line=line
        )


def _decisive(to: Recipient) -> Finding | None:
    """The finding that demanded the verdict, or None if the points led to it."""
    for finding in reversed(to.findings):
        if to.action is Action.ACCEPT:
            is_decisive = finding.action is Action.ACCEPT or finding.name == OUTGOING_SPAM.name
        else:
            # A demand for a tag does not explain more than a tag. Other demands may have been changed since.
            is_stricter = finding.action not in (None, Action.ACCEPT, Action.TAG) and to.withheld_from is None
            is_decisive = (finding.action is to.action or is_stricter) and finding.name != TAGGED_INSTEAD
        if is_decisive:
            return finding
    is_overruled = any(finding.name == ALLOW_OVERRULED for finding in to.findings)
    return full_allow(to.findings) if to.action is Action.ACCEPT and not is_overruled else None
