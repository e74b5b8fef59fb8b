"""Typed settings. Each key's type, default and help text stand together, in its table's module."""

from typing import Annotated

from msgspec import Meta, Struct

from spamguard.settings.attachments import AttachmentPolicy, check_attachment_policies
from spamguard.settings.authentication import AuthenticationSettings
from spamguard.settings.campaigns import CampaignSettings
from spamguard.settings.classifier import ClassifierSettings
from spamguard.settings.console import ConsoleSettings
from spamguard.settings.correspondents import CorrespondentSettings
from spamguard.settings.dns import DnsList, DnsSettings, check_dns_lists
from spamguard.settings.history import HistorySettings
from spamguard.settings.images import ImageSettings
from spamguard.settings.keywords import KeywordSettings
from spamguard.settings.listener import MilterSettings, SpamdSettings
from spamguard.settings.lists import ListSettings
from spamguard.settings.log import LogSettings
from spamguard.settings.marks import MarkSettings
from spamguard.settings.policy import Group, OwnPolicy, SitePolicy, check_thresholds
from spamguard.settings.preferences import PreferenceSettings
from spamguard.settings.quarantine import QuarantineSettings
from spamguard.settings.relay import RelaySettings
from spamguard.settings.reports import ReportSettings
from spamguard.settings.rules import Rule
from spamguard.settings.scan import ScanSettings
from spamguard.settings.signs import SignSettings
from spamguard.settings.store import StoreSettings
from spamguard.settings.upkeep import UpkeepSettings
from spamguard.settings.users import check_names
from spamguard.settings.windows import Window


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    relay: RelaySettings = RelaySettings()
    milter: MilterSettings = MilterSettings()
    spamd: SpamdSettings = SpamdSettings()
    reports: ReportSettings = ReportSettings()
    console: ConsoleSettings = ConsoleSettings()
    store: StoreSettings = StoreSettings()
    log: LogSettings = LogSettings()
    campaigns: CampaignSettings = CampaignSettings()
    policy: SitePolicy = SitePolicy()
    domain: Annotated[
        dict[str, OwnPolicy], Meta(description="Thresholds for one domain, not counting its subdomains.")
    ] = {}
    group: Annotated[dict[str, Group], Meta(description="Thresholds for a list of users.")] = {}
    user: Annotated[dict[str, OwnPolicy], Meta(description="Thresholds for one address or login.")] = {}
    aliases: Annotated[
        dict[str, str],
        Meta(
            description='Other addresses and logins of a user: `"info@example.com" = "ann@example.com"`. '
            "They choose whose thresholds apply, and do not redirect mail."
        ),
    ] = {}
    rule: Annotated[
        dict[str, Rule],
        Meta(description="A [rule](rules.md) about words. It is the site's unless it names an owner."),
    ] = {}
    attachment: Annotated[
        dict[str, AttachmentPolicy],
        Meta(
            description="An [attachment policy](attachments.md). It is the site's unless it names an owner."
        ),
    ] = {}
    window: Annotated[
        dict[str, Window],
        Meta(description="A [time window](rules.md#time-windows), open when all that it names holds."),
    ] = {}
    marks: MarkSettings = MarkSettings()
    quarantine: QuarantineSettings = QuarantineSettings()
    history: HistorySettings = HistorySettings()
    scan: ScanSettings = ScanSettings()
    authentication: AuthenticationSettings = AuthenticationSettings()
    lists: ListSettings = ListSettings()
    correspondents: CorrespondentSettings = CorrespondentSettings()
    dns: DnsSettings = DnsSettings()
    dns_list: Annotated[
        dict[str, DnsList], Meta(description="A [DNS list](dns.md#dns-lists). There are none by default.")
    ] = {}
    keywords: KeywordSettings = KeywordSettings()
    signs: SignSettings = SignSettings()
    classifier: ClassifierSettings = ClassifierSettings()
    upkeep: UpkeepSettings = UpkeepSettings()
    preferences: PreferenceSettings = PreferenceSettings()
    images: ImageSettings = ImageSettings()

    def __post_init__(self) -> None:
        check_names(self.aliases, self.domain, self.user, self.group)
        check_thresholds(
            self.policy, {"domain": self.domain, "group": self.group, "user": self.user}, self.window
        )
        for name, rule in self.rule.items():
            rule.check_references("rule", name, self.group, self.window)
        check_dns_lists(self.dns_list)
        check_attachment_policies(self.attachment, self.group, self.window)
