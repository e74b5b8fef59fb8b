"""Which checks there are, in the order in which they run, and what they take from the database."""

from dataclasses import dataclass, field

from spamguard.checks.attachments.check import AttachmentCheck
from spamguard.checks.authentication import AuthenticationCheck
from spamguard.checks.campaigns import CampaignCheck, Campaigns
from spamguard.checks.check import Check
from spamguard.checks.classifier import ClassifierCheck
from spamguard.checks.correspondents import CorrespondentCheck
from spamguard.checks.keywords import KeywordCheck, Keywords
from spamguard.checks.link_hosts import LinkHostCheck
from spamguard.checks.lists.check import ListCheck
from spamguard.checks.signs.check import SignCheck
from spamguard.classifier.model import Model
from spamguard.dns import is_offline
from spamguard.fingerprints.reported import Fingerprints
from spamguard.settings import Settings
from spamguard.store.connection import Connection
from spamguard.store.correspondents import Known
from spamguard.store.link_hosts import ListedHosts
from spamguard.store.lists import Lists
from spamguard.store.profiles import Profiles
from spamguard.store.thresholds import OwnThresholds


@dataclass(frozen=True)
class Stored:
    """The engine's part of the database, held in memory so that no message waits for it."""

    lists: Lists = field(default_factory=Lists)
    link_hosts: ListedHosts = field(default_factory=ListedHosts)
    correspondents: Known = field(default_factory=Known)
    keywords: Keywords = field(default_factory=Keywords)
    fingerprints: Fingerprints = field(default_factory=Fingerprints)
    profiles: Profiles = field(default_factory=Profiles)
    thresholds: OwnThresholds = field(default_factory=OwnThresholds)

    def refreshed(self, connection: Connection) -> "Stored":
        """Equal to this one if nothing has changed."""
        return Stored(
            lists=self.lists.refreshed(connection),
            link_hosts=self.link_hosts.refreshed(connection),
            correspondents=self.correspondents.refreshed(connection),
            keywords=self.keywords.refreshed(connection),
            fingerprints=self.fingerprints.refreshed(connection),
            profiles=self.profiles.refreshed(connection),
            thresholds=self.thresholds.refreshed(connection),
        )


def checks_for(settings: Settings, model: Model | None, stored: Stored) -> list[Check]:
    checks: list[Check] = [
        ListCheck(stored.lists),
        LinkHostCheck(stored.link_hosts, stored.lists, settings.lists.automatic),
        CorrespondentCheck(stored.correspondents, settings.correspondents.enabled),
    ]
    if settings.dns_list and not is_offline():
        from spamguard.checks.dns_lists import DnsListCheck

        checks.append(DnsListCheck(settings, stored.lists))
    if settings.rule:
        from spamguard.checks.rules import RuleCheck

        checks.append(RuleCheck.of(settings))
    checks.append(AttachmentCheck(settings))
    checks.append(keywords := KeywordCheck(stored.keywords, settings.keywords.max_points))
    if model:
        checks.append(ClassifierCheck(model))
    checks.append(SignCheck(settings.signs.max_points))
    checks.append(CampaignCheck(stored.fingerprints, campaigns := Campaigns(settings)))
    if stored.fingerprints.has_images:
        from spamguard.checks.image_campaigns import ImageCampaignCheck

        checks.append(ImageCampaignCheck(stored.fingerprints, campaigns, settings.images.little_text))
    if stored.profiles.by_user:
        from spamguard.checks.preferences import PreferenceCheck

        checks.append(PreferenceCheck(stored.profiles, settings))
    if settings.images.read_text:
        from spamguard.checks.image_text import ImageTextCheck

        checks.append(ImageTextCheck(settings.images, model, keywords))
    if settings.authentication.trusted_authserv_ids or not is_offline():
        checks.append(AuthenticationCheck())
    return [check for check in checks if not check.is_idle]
