"""Each user's preferences: what they have said of mail like this, or else what the postmaster has.

A profile is a function of the reports that stand, and of the words that the user has named.
"""

from collections.abc import Mapping, Sequence
from functools import partial

from spamguard.checks.attachments import ATTACHMENT_POINTS
from spamguard.checks.check import Check, Found, Judgement, Pending, Scan, Title
from spamguard.checks.images import has_images
from spamguard.checks.near_copies import by_images, is_reputable
from spamguard.checks.preferences import store, terms, thresholds
from spamguard.checks.preferences.matching import Preference, ProfileMatcher
from spamguard.checks.preferences.profile import PREFERENCES, Profile, decode
from spamguard.checks.preferences.store import Profiles
from spamguard.db import background
from spamguard.db.connection import Connection
from spamguard.db.revisions import Snapshots
from spamguard.reports import SITE
from spamguard.settings import Settings
from spamguard.verdict import WANTED, Action, Finding, Tier, full_allow

UNWANTED = "UNWANTED"

_KNOWN = ("KNOWN_SENDER", "KNOWN_REPLY")  # The reputation check's findings for a correspondent.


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

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Pending:
        stored = scan.stored[Profiles].by_user
        users = {SITE}
        for one in judgements:
            users.update((one.policy.user,), one.policy.former_names)
        held = {user: stored[user] for user in users if user in stored}
        if None in held.values():
            return self._after_reading(scan, judgements, held)
        return self._judge(scan, judgements, held) if held else ()

    async def _after_reading(
        self, scan: Scan, judgements: Sequence[Judgement], held: Mapping[str, bytes | None]
    ) -> Found:
        def read(connection: Connection) -> dict[str, bytes | None]:
            return {user: profile or store.find(connection, user) for user, profile in held.items()}

        database = scan.database or scan.stored[Profiles].database
        profiles = await scan.wait_for(partial(background.run, database, read)) if database else held
        pending = self._judge(scan, judgements, profiles)
        return pending if isinstance(pending, Sequence) else await pending

    def _judge(
        self, scan: Scan, judgements: Sequence[Judgement], encoded: Mapping[str, bytes | None]
    ) -> Pending:
        profiles = {user: decode(profile) for user, profile in encoded.items() if profile}
        preferences = _Preferences(scan, self.settings, profiles)
        held = [preferences.preference(one) for one in judgements]
        found = [
            _findings(preference, one.findings) for preference, one in zip(held, judgements, strict=True)
        ]
        is_open = [
            not preference and preferences.minds_images(one)
            for preference, one in zip(held, judgements, strict=True)
        ]
        if not any(is_open):
            return found if any(found) else ()

        def judge(hashes: Sequence[int]) -> Found:
            return [_findings(preferences.by_images(one, hashes), one.findings) for one in judgements]

        async def with_images() -> Found:
            late = await by_images(scan, judge, len(judgements))
            return [late[place] if is_open[place] else early for place, early in enumerate(found)]

        return with_images()


class _Preferences:
    """What the profiles say of one message: each recipient's own, and then the site's."""

    def __init__(self, scan: Scan, settings: Settings, profiles: Mapping[str, Profile]) -> None:
        self._scan, self._profiles, self._matcher = scan, profiles, ProfileMatcher(scan, settings)
        self._doubt_points = PREFERENCES.of(settings).doubt_points
        self._said: dict[tuple[str, bool, bool], Preference | None] = {}

    def preference(self, judgement: Judgement) -> Preference | None:
        is_in_doubt = judgement.score > max(0.0, judgement.policy.tag_at - self._doubt_points)
        for user in self._profile_owners(judgement):
            found = self._ask(user, is_in_doubt, is_spared=False)
            if found and found.side < 0 and found.is_by_likeness and self._spares(user, judgement):
                found = self._ask(user, is_in_doubt, is_spared=True)
            if found:
                return found
        return None

    def minds_images(self, judgement: Judgement) -> bool:
        message = self._scan.message
        return (
            has_images(message)
            and any(self._profiles[user].spam_images for user in self._profile_owners(judgement))
            and terms.has_little_text(message)
            and not terms.is_reply(message)
        )

    def by_images(self, judgement: Judgement, hashes: Sequence[int]) -> Preference | None:
        for user in self._profile_owners(judgement):
            found = self._matcher.by_images(self._profiles[user], hashes, _whose(user))
            if found and not self._spares(user, judgement):
                return found
        return None

    def _profile_owners(self, judgement: Judgement) -> list[str]:
        policy = judgement.policy
        return [user for user in (policy.user, *policy.former_names, SITE) if user in self._profiles]

    def _ask(self, user: str, is_in_doubt: bool, is_spared: bool) -> Preference | None:
        """Once, however many recipients ask the site's."""
        if (question := (user, is_in_doubt, is_spared)) not in self._said:
            profile = self._profiles[user]
            self._said[question] = self._matcher.preference(profile, _whose(user), is_in_doubt, is_spared)
        return self._said[question]

    def _spares(self, user: str, judgement: Judgement) -> bool:
        """A sender with a good record is not to blame for what others send."""
        sender = self._matcher.sender
        return not sender.is_blamed(self._profiles[user]) and (
            any(finding.name in _KNOWN for finding in judgement.findings)
            or is_reputable(self._scan)
            or any(sender.is_rated_good(self._profiles[one]) for one in self._profile_owners(judgement))
        )


def _whose(user: str) -> str:
    return "the postmaster" if user == SITE else "the recipient"


def _findings(preference: Preference | None, earlier: Sequence[Finding]) -> Sequence[Finding]:
    if not preference or preference.side == 0 or (preference.side < 0 and full_allow(earlier)):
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
