"""Mail to an alias for several people, which the mail server expands only after us.

Each member gets a verdict of their own. Where those differ, the members take the alias's place among the
recipients. Where that cannot be done they share one copy, with the most lenient action.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from spamguard.checks.check import Judgement, Title
from spamguard.outcome import Outcome
from spamguard.pipeline.decision import decide
from spamguard.pipeline.delivery import Resendable
from spamguard.pipeline.policy import Policies
from spamguard.smtp.paths import EXTENSIONS, Path, parse_recipient
from spamguard.verdict import CLEARLY_UNDER, Action, Finding, Verdict, most_lenient

MAX_MEMBERS = 200  # For one message. An alias that would exceed this is judged as one recipient.

ALIAS_MEMBERS = "ALIAS_MEMBERS"
TITLES = (Title(ALIAS_MEMBERS, "Decided by the alias's members", "由别名的成员决定"),)


class _Alias(NamedTuple):
    judgements: list[Judgement]  # Of its members.
    addresses: Sequence[str]  # Theirs, or none if the alias cannot be replaced by them.
    verdicts: list[Verdict]


class AliasMembers:
    """Of one message's recipients."""

    def __init__(self, policies: Policies, recipients: Sequence[str]) -> None:
        self._by_place: dict[int, _Alias] = {}
        self.judgements: list[Judgement] = []
        for place, recipient in enumerate(recipients):
            members, addresses = policies.of_members(recipient, MAX_MEMBERS - len(self.judgements))
            if members:
                self._by_place[place] = alias = _Alias([*map(Judgement, members)], addresses, [])
                self.judgements += alias.judgements

    def settle(self, judgements: Sequence[Judgement], verdicts: list[Verdict], unscanned: str) -> None:
        """Replaces each alias's verdict by the one for a copy that all of its members share."""
        for place, alias in self._by_place.items():
            if (own := verdicts[place]).action is not Action.DEFER:
                for member in alias.judgements:
                    _inherit(member, judgements[place])
                    alias.verdicts.append(decide(member, own.summary, unscanned))
                verdicts[place] = _shared(own, alias.verdicts)

    @property
    def disagree(self) -> bool:
        return any(map(_is_worth_expanding, self._by_place.values()))

    def expand(self, outcome: Outcome, message: Resendable) -> Sequence[str]:
        """Puts the members who disagree in their alias's place, in the outcome. Returns everybody's paths."""
        rows: list[tuple[str, str, Verdict, int | None]] = []
        for place, (recipient, path) in enumerate(
            zip(outcome.envelope.recipients, message.paths, strict=True)
        ):
            if (alias := self._by_place.get(place)) and _is_worth_expanding(alias):
                wishes = parse_recipient(f"TO:{path}").parameters
                for address, verdict in zip(alias.addresses, alias.verdicts, strict=True):
                    rows.append((address, Path(address, wishes).spelled_for(EXTENSIONS), verdict, None))
            else:
                rows.append((recipient, path, outcome.verdicts[place], place))
        recipients, outcome.paths, outcome.verdicts, outcome.sent_places = zip(*rows, strict=True)
        outcome.envelope = replace(outcome.envelope, recipients=recipients)
        return outcome.paths


def _is_worth_expanding(alias: _Alias) -> bool:
    return bool(alias.addresses) and len({verdict.action for verdict in alias.verdicts}) > 1


def _inherit(member: Judgement, alias: Judgement) -> None:
    """What only the alias has earned, by its own reports and correspondents. Its lists are in the policy."""
    if not member.is_settled:
        known = {finding.name for finding in member.findings}
        for finding, tier in zip(alias.findings, alias.tiers, strict=True):
            if finding.name not in known and not finding.action:
                member.add([finding], tier)


def _shared(own: Verdict, verdicts: Sequence[Verdict]) -> Verdict:
    """All members can read it, so it shows nobody's own threshold, lists or preferences."""
    waiting = [one for one in verdicts if one.action is Action.DEFER]
    lenient = waiting[0] if waiting else most_lenient(verdicts)
    if lenient.action is own.action:
        return own
    common = [one for one in lenient.findings if all(one in verdict.findings for verdict in verdicts)]
    points = sum(one.points for one in common)
    if lenient.action is Action.ACCEPT:
        score, reason = min(points, own.threshold - CLEARLY_UNDER), "a member of the alias accepts such mail"
    else:
        score, reason = max(points, own.threshold), "this is the mildest verdict of the alias's members"
    findings = (*common, Finding(ALIAS_MEMBERS, score - points, reason))
    return replace(lenient, score=score, threshold=own.threshold, findings=findings, withheld_from=None)
