"""Typed settings. Each key's type, default and help text stand together, in its table's class.

`Settings` has the tables that no check owns. A check adds its own as a `Section`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from msgspec import Meta, Struct

from spamguard.settings.classifier import ClassifierSettings
from spamguard.settings.console import ConsoleSettings
from spamguard.settings.dns import DnsSettings
from spamguard.settings.history import HistorySettings
from spamguard.settings.listener import MilterSettings, SpamdSettings
from spamguard.settings.log import LogSettings
from spamguard.settings.marks import MarkSettings
from spamguard.settings.policy import Group, OwnPolicy, SitePolicy, check_thresholds
from spamguard.settings.quarantine import QuarantineSettings
from spamguard.settings.relay import RelaySettings
from spamguard.settings.reports import ReportSettings
from spamguard.settings.scan import ScanSettings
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
    window: Annotated[
        dict[str, Window],
        Meta(description="A [time window](rules.md#time-windows), open when all that it names holds."),
    ] = {}
    marks: MarkSettings = MarkSettings()
    quarantine: QuarantineSettings = QuarantineSettings()
    history: HistorySettings = HistorySettings()
    scan: ScanSettings = ScanSettings()
    dns: DnsSettings = DnsSettings()
    classifier: ClassifierSettings = ClassifierSettings()
    upkeep: UpkeepSettings = UpkeepSettings()

    def __post_init__(self) -> None:
        check_names(self.aliases, self.domain, self.user, self.group)
        check_thresholds(
            self.policy, {"domain": self.domain, "group": self.group, "user": self.user}, self.window
        )


Content = TypeVar("Content")


@dataclass(frozen=True, eq=False)
class Section(Generic[Content]):
    name: str
    kind: object  # Its type, as msgspec reads it.
    default: Content
    validate: Callable[[Settings], None] = lambda _: None  # Raises ValueError where it and others disagree.

    def of(self, settings: Settings) -> Content:
        return getattr(settings, self.name, self.default)


def table(name: str, kind: type[Content]) -> Section[Content]:
    """As `[keywords]`. The class's docstring is its help."""
    return Section(name, kind, kind())


def named_tables(
    name: str, kind: type[Content], help: str, validate: Callable[[Settings], None]
) -> Section[dict[str, Content]]:
    """As `[rule."NAME"]`."""
    return Section(name, Annotated[dict[str, kind], Meta(description=help)], {}, validate)  # type: ignore[valid-type]
