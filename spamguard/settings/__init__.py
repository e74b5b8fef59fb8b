"""Typed settings. Each key's type, default and help text stand together, in its table's class.

`Settings` has the tables that no check owns. A check adds its own as a `Section`.
"""

import ipaddress
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Generic, Literal, TypeVar

from msgspec import Meta, Struct

from spamguard.settings.address import Address
from spamguard.settings.aliases import AliasTableSettings
from spamguard.settings.classifier import ClassifierSettings
from spamguard.settings.console import ConsoleSettings
from spamguard.settings.policy import GroupPolicy, OwnPolicy, SitePolicy, check_thresholds
from spamguard.settings.servers import (
    MilterSettings,
    RelaySettings,
    ReportSettings,
    SpamdSettings,
    check_domains,
)
from spamguard.settings.users import check_names
from spamguard.settings.windows import Window

MAX_RESOLVERS = 3  # As in resolv.conf(5).

_DNS_PORT = 53

_HIDDEN_PASSWORD = "***"

# With a bare `@` or `/` in a password, libpq would take a part of it for the host, and name that in errors.
_DATABASE_URL = re.compile(r"postgres(ql)?://([^@/\s]*@)?[^@\s]*")
_PASSWORD = re.compile(r"(://[^:@/]*:)[^@/]*(?=@)|([?&]\w*(?:password|secret)=)[^&]*")

MAX_TAG_BYTES = 40  # Fits one encoded word, which RFC 2047 section 2 limits to 75 characters.

Content = TypeVar("Content")


class DnsSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """How [DNS](senders.md#dns) is asked. `SPAMGUARD_OFFLINE=1` turns every look-up off."""

    resolvers: Annotated[
        tuple[str, ...],
        Meta(
            max_length=MAX_RESOLVERS,
            description='Addresses such as `"127.0.0.1"` or `"[::1]:5353"`. With none, the system\'s.',
        ),
    ] = ()
    max_seconds: Annotated[
        float, Meta(ge=0.1, le=30, description="The longest that a message waits, for all its look-ups.")
    ] = 3.0
    max_queries: Annotated[
        int, Meta(ge=1, le=1000, description="The most look-ups that one message may cause.")
    ] = 100
    max_list_points: Annotated[
        float,
        Meta(gt=0, le=1000, description="The most that all DNS lists together move a score, up or down."),
    ] = 6.0

    def __post_init__(self) -> None:
        for resolver in self.resolvers:
            resolver_address(resolver)


def resolver_address(text: str) -> Address:
    with suppress(ValueError):
        return Address(str(ipaddress.ip_address(text.strip())), _DNS_PORT)
    with suppress(ValueError):
        ipaddress.ip_address((address := Address.parse(text)).host)
        return address
    raise ValueError(f"the resolver {text!r} is not an IP address; write it like 127.0.0.1 or [::1]:5353")


class StoreSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The database. A change needs a restart."""

    url: Annotated[
        str | None,
        Meta(description="A `postgresql://` URL, for several machines. Absent: SQLite in the state folder."),
    ] = None

    def __post_init__(self) -> None:
        if self.url is not None and not _DATABASE_URL.fullmatch(self.url):
            raise ValueError(
                "url must be like postgresql://USER:PASSWORD@HOST/DATABASE; "
                "in a password, write `@` as %40, `/` as %2F, `%` as %25 and a space as %20"
            )


def without_password(url: str) -> str:
    return _PASSWORD.sub(lambda found: (found[1] or found[2]) + _HIDDEN_PASSWORD, url)


class LogSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The daemon's log."""

    format: Annotated[
        Literal["text", "json"],
        Meta(description="Each [line](monitoring.md#the-log) as `key=value` pairs, or as a JSON object."),
    ] = "text"


class MarkSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """How a verdict is written into a message."""

    subject_tag: Annotated[
        str,
        Meta(
            description='Put before the subject of spam, such as `"***SPAM***"`. This breaks DKIM signatures.'
        ),
    ] = ""
    x_spam_header: Annotated[
        bool, Meta(description="Also add `X-Spam: Yes` to spam, for delivery rules written for Rspamd.")
    ] = False
    shadow: Annotated[
        bool,
        Meta(
            description="Only try it: record verdicts in `X-Spamguard-*` headers, act on none, and leave "
            "another filter's `X-Spam` headers as they are."
        ),
    ] = False

    def __post_init__(self) -> None:
        tag = self.subject_tag
        if not tag.isprintable() or "=?" in tag or len(tag.encode()) > MAX_TAG_BYTES:
            raise ValueError(f"subject_tag must be one line of plain text, of at most {MAX_TAG_BYTES} bytes")


class QuarantineSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """Mail that is held back. Nothing is, until `quarantine_at` or a rule asks for it."""

    server: Annotated[
        str | None,
        Meta(description="HOST:PORT of the server for released mail and digests. Absent: the next hop."),
    ] = None
    domains: Annotated[
        tuple[str, ...],
        Meta(description="The only domains that digests go to. Empty: the relay's `accept_domains`."),
    ] = ()
    language: Annotated[
        Literal["en", "zh"], Meta(description="Of digests, for users who have chosen none in the console.")
    ] = "en"
    keep_days: Annotated[
        float, Meta(gt=0, le=36_500, description="Days that mail is kept after the digest that listed it.")
    ] = 30.0
    max_message_bytes: Annotated[
        int, Meta(ge=2**10, le=2**29, description="Larger mail is tagged instead of held.")
    ] = 32 * 2**20

    def __post_init__(self) -> None:
        if self.server is not None:
            Address.parse(self.server)
        check_domains("domains", self.domains)


class HistorySettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The record that `spamguard history` searches: addresses, subjects and verdicts, but no bodies."""

    keep_days: Annotated[
        int,
        Meta(
            ge=0,
            le=36_500,
            description="How long a message stays in the history. "
            "With 0 nothing is recorded, and the history and its daily totals are removed.",
        ),
    ] = 30


class ScanSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """How much work one message may cause."""

    max_bytes: Annotated[
        int,
        Meta(
            ge=2**10,  # Less would not hold a header.
            le=2**26,
            description="This much of a message's text and HTML is read, and a quarter as much of its end.",
        ),
    ] = 2**20


class UpkeepSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """When [`spamguard maintain`](operating.md#nightly-upkeep) runs, and what the model is refitted on."""

    nightly: Annotated[
        bool, Meta(description="Whether `serve` runs it. Turn this off if a timer does so.")
    ] = True
    hour: Annotated[
        int, Meta(ge=0, le=23, description="The hour of local time at which `serve` runs it.")
    ] = 3
    reports_per_user: Annotated[
        int,
        Meta(
            ge=0,
            le=10_000,
            description="How many of one user's latest reports of each kind may teach the site's model. "
            "With 0 only the postmaster's do.",
        ),
    ] = 200
    keep_days: Annotated[
        int, Meta(ge=1, le=36_500, description="How long after its arrival an example is kept.")
    ] = 730
    keep_examples: Annotated[
        int, Meta(ge=50, description="How many of the latest examples of each class are kept, however old.")
    ] = 5000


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
    group: Annotated[dict[str, GroupPolicy], Meta(description="Thresholds for a list of users.")] = {}
    user: Annotated[dict[str, OwnPolicy], Meta(description="Thresholds for one address or login.")] = {}
    aliases: Annotated[
        dict[str, str],
        Meta(
            description='Other addresses and logins of a user: `"info@example.com" = "ann@example.com"`. '
            "They choose whose thresholds apply, and do not redirect mail."
        ),
    ] = {}
    alias_tables: AliasTableSettings = AliasTableSettings()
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
        # Without the mail server's tables, whose changes must not make the settings invalid.
        check_names(dict(self.aliases), self.domain, self.user, self.group)
        check_thresholds(
            self.policy, {"domain": self.domain, "group": self.group, "user": self.user}, self.window
        )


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
