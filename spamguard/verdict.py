"""What is said about one message for one recipient, and the thresholds by which that is decided."""

import math
from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct, structs

WANTED = "WANTED"  # The finding that lifts accepted mail from ordinary to wanted.
VIRUS = "VIRUS"  # The finding of mail that is never merely tagged where it could be kept from a mailbox.
GTUBE = "GTUBE"  # The finding of a test message, from which nothing is learned.

SETTLING_POINTS = 100.0  # As SpamAssassin's lists give, and so past any number that a mail server goes by.
CLEARLY_UNDER = 0.1  # Scores are shown with one decimal.
NO_MODEL = "no model"  # As the reason why a message went unscanned.

# Above a chosen threshold, so that choosing a high one does not turn all tagging into holding back.
ONLY_TAGGED_POINTS = 1.0


class Action(StrEnum):
    """Of two that are demanded, the later one here prevails."""

    ACCEPT = "accept"
    TAG = "tag"
    QUARANTINE = "quarantine"
    REJECT = "reject"
    DEFER = "defer"  # No verdict yet: the sender is to try again later.

    @property
    def strictness(self) -> int:
        return _STRICTNESS[self]


_STRICTNESS = {action: rank for rank, action in enumerate(Action)}


class Reach(StrEnum):
    """How far a finding's points can take a message."""

    NOWHERE = "nowhere"  # Over no line that the other findings have not crossed.
    TAG = "tag"
    ANY = "any"


class Tier(StrEnum):
    """In the order in which they run, the cheapest first."""

    LISTS = "lists"
    RULES = "rules"
    CLASSIFIER = "classifier"
    PREFERENCES = "preferences"


class Finding(Struct, frozen=True, omit_defaults=True):
    name: str  # Goes into headers: capitals and underscores, never the sender's text.
    points: float
    reason: str
    action: Action | None = None  # Whatever the points: accept it, or do at least this to it.
    reach: Reach = Reach.ANY
    reply: str = ""  # What a sender is told of a refusal, in place of the usual words: "4.7.1 Text".


class Summary(Struct, frozen=True):
    """What is worth knowing of a message once it has gone. Nothing of its text."""

    author: str = ""  # The From field.
    subject: str = ""
    message_id: str = ""
    links: tuple[str, ...] = ()
    model: str = ""  # The version that was in force.
    authenticated_author: str = ""  # The address in From, if its domain vouches for it.
    authentication_results: str = ""  # The value of our field of that name, if we verified.
    authserv_ids: tuple[str, ...] = ()  # Such a field that came with the message in these names is forged.
    forwarder: str = ""  # The proven domain, or the address, of a forwarder or list that passed it on.


class Verdict(Struct, frozen=True):
    action: Action
    score: float
    threshold: float  # The recipient's tag_at.
    findings: tuple[Finding, ...] = ()
    unscanned: str = ""  # Why the classifier had no say, though it should have had.
    decided_by: Tier = Tier.CLASSIFIER
    summary: Summary = Summary()
    withheld_from: float | None = None  # Their quarantine_at or reject_at, if the points reached it.
    # Of mail that is accepted for an alias: the members for whom it is spam, for their delivery rules.
    spam_for: tuple[str, ...] = ()

    @property
    def is_wanted(self) -> bool:
        return self.action is Action.ACCEPT and WANTED in [finding.name for finding in self.findings]

    @property
    def is_test(self) -> bool:
        return any(finding.name == GTUBE for finding in self.findings)

    @property
    def is_infected(self) -> bool:
        return any(finding.name == VIRUS for finding in self.findings)


def full_allow(findings: Sequence[Finding]) -> Finding | None:
    """While checks still run it can only be a user's, since any other owner's settles the verdict."""
    for one in findings:
        if one.points == -SETTLING_POINTS and one.name.startswith("ALLOWED_"):
            return one
    return None


def most_lenient(verdicts: Sequence[Verdict]) -> Verdict:
    """For a server that has one answer for all recipients. Mail is wanted only if they all want it."""
    if len(verdicts) == 1:
        return verdicts[0]
    best = min(verdicts, key=lambda verdict: (verdict.action.strictness, verdict.score - verdict.threshold))
    if best.is_wanted and not all(verdict.is_wanted for verdict in verdicts):
        return structs.replace(best, findings=tuple(one for one in best.findings if one.name != WANTED))
    return best


class Policy(Struct, frozen=True):
    tag_at: float
    quarantine_at: float  # Infinite for "never".
    reject_at: float
    owners: tuple[str, ...]  # Whose lists and rules apply, the most specific first.
    user: str = ""  # Whose preferences apply.
    most_demanded: Action = Action.TAG  # The most that the owners' rules and attachment policies can do.
    former_names: tuple[str, ...] = ()  # Now the user's aliases, under which lists or reports are stored.

    def action_for(self, score: float) -> Action:
        if score >= self.reject_at:
            return Action.REJECT
        if score >= self.quarantine_at:
            return Action.QUARANTINE
        return Action.TAG if score >= self.tag_at else Action.ACCEPT

    @property
    def strictest(self) -> Action:
        """The most that points can lead to."""
        if self.reject_at < math.inf:
            return Action.REJECT
        return Action.QUARANTINE if self.quarantine_at < math.inf else Action.TAG

    def line_above(self, action: Action) -> float:
        """The fewest points that lead to a stricter action."""
        return min((self.tag_at, self.quarantine_at, self.reject_at)[action.strictness :], default=math.inf)

    def choosing(self, tag_at: float) -> "Policy":
        """With a user's own threshold, which may lift the other two lines but never lowers them."""
        least = tag_at + ONLY_TAGGED_POINTS
        quarantine_at, reject_at = max(least, self.quarantine_at), max(least, self.reject_at)
        return structs.replace(self, tag_at=tag_at, quarantine_at=quarantine_at, reject_at=reject_at)
