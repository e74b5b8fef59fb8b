"""Mail to an alias, which the mail server expands only after us, and perhaps not as our tables say.

Each member gets a verdict of their own. They share one copy, with the most lenient action and a mark that
names those for whom it is spam. The tables withhold no mail that would be delivered without them.

Only tables that the postmaster calls authoritative may do that, or put the members in the alias's place.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from spamguard.checks.check import Judgement, Title
from spamguard.outcome import Outcome
from spamguard.pipeline.decision import decide
from spamguard.pipeline.delivery import Resendable
from spamguard.pipeline.policy import Members, Policies
from spamguard.settings.users import without_tag
from spamguard.smtp.paths import EXTENSIONS, Path, parse_recipient
from spamguard.verdict import CLEARLY_UNDER, Action, Finding, Policy, Verdict, most_lenient

MAX_MEMBERS = 200  # For one message. An alias that would exceed this is judged as one recipient.

ALIAS_MEMBERS, ALIAS_UNSURE = "ALIAS_MEMBERS", "ALIAS_UNSURE"
TITLES = (
    Title(ALIAS_MEMBERS, "Decided by the alias's members", "由别名的成员决定"),
    Title(
        ALIAS_UNSURE, "Not withheld, as the alias may lead to others", "别名可能还有其他收件人，因此未拦下"
    ),
)

_WITHHOLDING = (Action.QUARANTINE, Action.REJECT)
_FITS_HEADER = re.compile(r"[\w.'=-]{1,64}@[\w.-]{1,255}", re.ASCII)


class _Alias(NamedTuple):
    members: Members
    judgements: list[Judgement]
    verdicts: list[Verdict]


class AliasMembers:
    """Of one message's recipients."""

    def __init__(self, policies: Policies, recipients: Sequence[str]) -> None:
        self._by_place: dict[int, _Alias] = {}
        self._limits: dict[int, Judgement] = {}  # By place: what the address would get without the tables.
        self.judgements: list[Judgement] = []
        for place, recipient in enumerate(recipients):
            judged = [policies.of(recipient)]
            if members := policies.of_members(recipient, MAX_MEMBERS - len(self.judgements)):
                self._by_place[place] = alias = _Alias(members, [*map(Judgement, members.policies)], [])
                self.judgements += alias.judgements
                judged += members.policies
            if (
                any(map(_may_withhold, judged))
                and (plain := policies.without_tables(recipient))
                and judged != [plain]
            ):
                self._limits[place] = Judgement(plain)
        self.judgements += self._limits.values()

    def settle(self, judgements: Sequence[Judgement], verdicts: list[Verdict], unscanned: str) -> None:
        """Replaces each alias's verdict by the one for a copy that all of its members share."""
        for place, alias in self._by_place.items():
            if (own := verdicts[place]).action is not Action.DEFER:
                for member in alias.judgements:
                    _inherit(member, judgements[place])
                    alias.verdicts.append(decide(member, own.summary, unscanned))
                verdicts[place] = _marked(_shared(own, alias.verdicts), alias)
        for place, limit in self._limits.items():
            if (own := verdicts[place]).action in _WITHHOLDING:
                verdicts[place] = _limited(own, decide(limit, own.summary, unscanned))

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
                for address, verdict in zip(alias.members.addresses, alias.verdicts, strict=True):
                    rows.append((address, Path(address, wishes).spelled_for(EXTENSIONS), verdict, None))
            else:
                rows.append((recipient, path, outcome.verdicts[place], place))
        recipients, outcome.paths, outcome.verdicts, outcome.sent_places = zip(*rows, strict=True)
        outcome.envelope = replace(outcome.envelope, recipients=recipients)
        return outcome.paths


def _is_worth_expanding(alias: _Alias) -> bool:
    return alias.members.can_be_sent_to and len({verdict.action for verdict in alias.verdicts}) > 1


def _may_withhold(policy: Policy) -> bool:
    return policy.strictest in _WITHHOLDING or policy.most_demanded in _WITHHOLDING


def _limited(verdict: Verdict, plain: Verdict) -> Verdict:
    """A tag at the least, and beyond that no more than the address would get without the tables."""
    if plain.action is Action.DEFER:
        return plain
    if plain.action.strictness >= verdict.action.strictness:
        return verdict
    action = Action.TAG if plain.action is Action.ACCEPT else plain.action
    score = max(plain.score, verdict.threshold)  # A mail server may refuse by the number.
    reason = "the alias tables are not authoritative, so they withhold no mail"
    findings = (*verdict.findings, Finding(ALIAS_UNSURE, score - verdict.score, reason))
    return replace(verdict, action=action, score=score, findings=findings, withheld_from=plain.withheld_from)


def _marked(shared: Verdict, alias: _Alias) -> Verdict:
    if shared.action is not Action.ACCEPT:
        return shared
    members = zip(alias.members.addresses, alias.verdicts, strict=True)
    named = {without_tag(address) for address, own in members if own.action is not Action.ACCEPT}
    return replace(shared, spam_for=tuple(sorted(filter(_FITS_HEADER.fullmatch, named))))


def _inherit(member: Judgement, alias: Judgement) -> None:
    """What only the alias has earned, by its own reports and correspondents. Its lists are in the policy."""
    if not member.is_settled:
        known = {finding.name for finding in member.findings}
        for finding, tier in zip(alias.findings, alias.tiers, strict=True):
            if finding.name not in known and not finding.action:
                member.add([finding], tier)


def _shared(own: Verdict, verdicts: Sequence[Verdict]) -> Verdict:
    """All members can read it, so its findings show nobody's own threshold, lists or preferences."""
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
