"""Each user's preferences: what they have said of mail like this, or else what the postmaster has.

A profile is a function of the reports that stand, and of the words that the user has named.
"""

from collections.abc import Sequence

from spamguard.checks.attachments import ATTACHMENT_POINTS
from spamguard.checks.check import Check, Found, Judgement, Scan, Title
from spamguard.checks.preferences import store, thresholds
from spamguard.checks.preferences.matching import Preference, ProfileMatcher
from spamguard.checks.preferences.profile import PREFERENCES, decode
from spamguard.checks.preferences.store import Profiles
from spamguard.db.revisions import Snapshots
from spamguard.reports import SITE
from spamguard.verdict import WANTED, Action, Finding, Tier

UNWANTED = "UNWANTED"


class PreferenceCheck(Check):
    tier = Tier.PREFERENCES
    sections = (PREFERENCES,)
    stores = (store.STORE, thresholds.STORE)
    snapshots = (Profiles, thresholds.OwnThresholds)
    titles = (
        Title("WANTED", "Like mail rated as wanted", "与评为想要的邮件相似"),
        Title("UNWANTED", "Like mail rated as unwanted", "与评为不想要的邮件相似"),
    )
    reports_changed = staticmethod(store.rebuild)

    def is_needed(self, stored: Snapshots) -> bool:
        return bool(stored[Profiles].by_user)

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Found:
        matcher, profiles = ProfileMatcher(scan.message, self.settings), scan.stored[Profiles].by_user
        doubt_points = PREFERENCES.of(self.settings).doubt_points

        def preference(user: str, whose: str, is_in_doubt: bool) -> Preference | None:
            return (
                matcher.preference(decode(profiles[user]), whose, is_in_doubt) if user in profiles else None
            )

        shared, found = preference(SITE, "the postmaster", False), []
        for one in judgements:
            is_in_doubt = one.score > max(0.0, one.policy.tag_at - doubt_points)
            own = preference(one.policy.user, "the recipient", is_in_doubt) if one.policy.user else None
            found.append(_findings(held, one.findings) if (held := own or shared) else ())
        return found if any(found) else ()


def _findings(preference: Preference, earlier: Sequence[Finding]) -> Sequence[Finding]:
    if preference.side == 0:
        return ()
    if preference.side < 0:
        # With no points, it cannot carry mail over the line of quarantine or rejection.
        return (Finding(UNWANTED, 0.0, preference.reason, Action.TAG),)
    if not preference.is_firm:
        return (Finding(WANTED, 0.0, preference.reason),)
    # A familiar text says nothing of the files that come with it. An earlier check's action stands too.
    of_text = [finding.points for finding in earlier if finding.name != ATTACHMENT_POINTS]
    action = Action.ACCEPT if len(of_text) == len(earlier) else None
    return (Finding(WANTED, min(0.0, -sum(of_text)), preference.reason, action),)
