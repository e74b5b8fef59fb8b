"""What the engine says about one message for one recipient."""

from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct, structs

WANTED = "WANTED"  # The finding that lifts accepted mail from ordinary to wanted.

CLEARLY_UNDER = 0.1  # Scores are shown with one decimal.
NO_MODEL = "no model"  # As the reason why a message went unscanned.


class Action(StrEnum):
    """From the most lenient to the strictest."""

    ACCEPT = "accept"
    TAG = "tag"
    QUARANTINE = "quarantine"
    REJECT = "reject"

    @property
    def strictness(self) -> int:
        return _STRICTNESS[self]


_STRICTNESS = {action: rank for rank, action in enumerate(Action)}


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


class Verdict(Struct, frozen=True):
    action: Action
    score: float
    threshold: float  # The recipient's tag_at.
    findings: tuple[Finding, ...] = ()
    unscanned: str = ""  # Why the classifier had no say, though it should have had.
    decided_by: Tier = Tier.CLASSIFIER
    summary: Summary = Summary()

    @property
    def is_wanted(self) -> bool:
        return self.action is Action.ACCEPT and WANTED in [finding.name for finding in self.findings]


def most_lenient(verdicts: Sequence[Verdict]) -> Verdict:
    """For a door that has one answer for all recipients. Mail is wanted only if they all want it."""
    if len(verdicts) == 1:
        return verdicts[0]
    best = min(verdicts, key=lambda verdict: (verdict.action.strictness, verdict.score - verdict.threshold))
    if best.is_wanted and not all(verdict.is_wanted for verdict in verdicts):
        return structs.replace(best, findings=tuple(one for one in best.findings if one.name != WANTED))
    return best
