"""The second stage: what each recipient has said of mail like this, or else what the postmaster has."""

from collections.abc import Sequence
from dataclasses import dataclass

from spamguard.checks.attachments.check import ATTACHMENT_POINTS
from spamguard.checks.check import Case, Found
from spamguard.policy.resolve import Policy
from spamguard.profiles.opinions import Reading
from spamguard.profiles.profile import decode
from spamguard.profiles.votes import Opinion
from spamguard.settings import Settings
from spamguard.store.profiles import Profiles
from spamguard.store.reports import SITE
from spamguard.verdict import WANTED, Action, Finding, Tier

UNWANTED = "UNWANTED"


@dataclass(frozen=True)
class PreferenceCheck:
    profiles: Profiles
    settings: Settings
    tier = Tier.PREFERENCES

    @property
    def is_idle(self) -> bool:
        return not self.profiles.by_user

    def run(self, case: Case, policies: Sequence[Policy]) -> Found:
        reading = Reading(case.message, self.settings)
        shared = self._opinion(reading, SITE, "the postmaster", is_in_doubt=False)
        opinions = []
        for policy, score in zip(policies, case.scores(policies), strict=True):
            is_in_doubt = score > max(0.0, policy.tag_at - self.settings.preferences.doubt_points)
            own = self._opinion(reading, policy.user, "the recipient", is_in_doubt) if policy.user else None
            opinions.append(own or shared)
        if not any(opinions):
            return ()
        return [
            _findings(opinion, earlier) if opinion else ()
            for opinion, earlier in zip(opinions, case.findings(policies), strict=True)
        ]

    def _opinion(self, reading: Reading, user: str, whose: str, is_in_doubt: bool) -> Opinion | None:
        profile = self.profiles.by_user.get(user)
        return reading.opinion(decode(profile), whose, is_in_doubt) if profile else None


def _findings(opinion: Opinion, earlier: Sequence[Finding]) -> Sequence[Finding]:
    if opinion.side == 0:
        return ()
    if opinion.side < 0:
        # With no points, it cannot carry mail over the line of quarantine or rejection.
        return (Finding(UNWANTED, 0.0, opinion.reason, Action.TAG),)
    if not opinion.is_firm:
        return (Finding(WANTED, 0.0, opinion.reason),)
    # A familiar text says nothing of the files that come with it. An earlier check's action stands too.
    of_text = [finding.points for finding in earlier if finding.name != ATTACHMENT_POINTS]
    action = Action.ACCEPT if len(of_text) == len(earlier) else None
    return (Finding(WANTED, min(0.0, -sum(of_text)), opinion.reason, action),)
