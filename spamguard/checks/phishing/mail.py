"""What the signs look at. Anything costly is worked out when a sign first asks for it."""

import re
from collections.abc import Callable
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

from msgspec import Struct
from stringzilla import contains

from spamguard.checks.phishing import known
from spamguard.message import mime
from spamguard.message.disguises import undisguise
from spamguard.message.links import MAX_LINK_CHARACTERS, hosts_of
from spamguard.message.markup import Markup, markup_of
from spamguard.message.part import Part
from spamguard.message.record import Message
from spamguard.message.sites import site_of

MAX_FIELD_CHARACTERS = 400  # Of a name, an address or a subject: more than any mail program shows.
MAX_SIGNERS = 10
MAX_WORDING_CHARACTERS = 3000  # A lure comes early.

_IN_BRACKETS = re.compile(r"<[^<>@]*+@[^<>]*+>")
_ADDRESS = re.compile(r'(?<![^\s<>(),;"])[^\s<>(),;"@]++@[^\s<>(),;"]+')
_SIGNER = re.compile(r"(?:^|;)\s*d\s*=\s*([\w.-]{1,255})", re.MULTILINE)  # RFC 6376 section 3.5.
_LOCAL_HOST = re.compile(r"[^.]+|.+\.(?:local|localdomain|lan|internal|home\.arpa)")
_ON_BEHALF = re.compile(r"\b(?:via|on behalf of|through)\b")
_PREFIX = re.compile(r"(?:\[[^]]*\] *)?\w{1,4} ?[:：]")  # "Re:", in any language.
_QUOTATION = re.compile(r"\n[ \t]*+(?:>|From: |-{2,9} ?(?:Original|Forwarded))")


class Mailbox(Struct, frozen=True, gc=False):
    name: str
    address: str  # In lower case.
    domain: str
    site: str


_NOBODY = Mailbox("", "", "", "")


def shown_by(field: str) -> Mailbox:
    """As a reader takes a decoded field: the last address, and all that comes before it as a name."""
    if not field:
        return _NOBODY
    found = list(_IN_BRACKETS.finditer(field)) or list(_ADDRESS.finditer(field))
    name, address = (field[: found[-1].start()], found[-1][0]) if found else (field, "")
    address = address[-MAX_FIELD_CHARACTERS:].strip("<> \t").lower()
    domain = address.rpartition("@")[2].rstrip(".") if "@" in address else ""
    return Mailbox(name[:MAX_FIELD_CHARACTERS].strip(" \t\"'"), address, domain, site_of(domain))


class ShownMail:
    """`raw` is empty for a stored example. `proven` is the domain that authentication found behind the
    message, or empty for none. Where nobody verified, it is None, and the signatures are taken at their word.
    `is_internal` says that it was handed in by one of the site's own users or machines.
    """

    def __init__(
        self,
        message: Message,
        raw: bytes = b"",
        own_sites: frozenset[str] = frozenset(),
        proven: str | None = None,
        has_record: bool = False,
        is_internal: bool = False,
    ) -> None:
        self.message, self.raw, self.own_sites = message, raw, own_sites
        fields = message.headers
        self.subject = message.subject[:MAX_FIELD_CHARACTERS]
        self.author = shown_by(fields.get("from", ""))
        self.reply_to = shown_by(fields.get("reply-to", ""))
        self.is_threaded = "in-reply-to" in fields or "references" in fields
        signers = _SIGNER.findall(fields.get("dkim-signature", "").lower()) if proven is None else [proven]
        site, self.is_verified = self.author.site, proven is not None
        self.is_free_mail = site in known.FREE_MAIL
        # A provider does not vouch for the person behind one of its mailboxes.
        self.is_signed = bool(site) and not self.is_free_mail and site in map(site_of, signers[:MAX_SIGNERS])
        self.has_record = self.is_signed and has_record
        # Only such a sender is believed to be passing on what others wrote.
        self.is_trusted = self.has_record or (
            site in own_sites and (is_internal or (self.is_signed and bool(proven)))
        )
        # A printer or a cron job writes from its host's name, which has no web site to hang together with.
        self.is_own_machine = is_internal and bool(_LOCAL_HOST.fullmatch(self.author.domain))
        self.is_html = "part text/html" in message.traits

    @cached_property
    def hosts(self) -> list[str]:
        """Of links and pictures."""
        return sorted(hosts_of(self.message.links))

    @cached_property
    def claim(self) -> str:
        """The display name, unless a trusted sender owns up to speaking for another."""
        name = undisguise(self.author.name).lower()
        is_passed_on = self.is_trusted and (self.is_conversation or _ON_BEHALF.search(name))
        return "" if is_passed_on or not self.author.domain else name

    @property
    def recipient(self) -> str:
        """The last address in To, which unlike the envelope is there in a stored example too."""
        return shown_by(self.message.headers.get("to", "")[-MAX_FIELD_CHARACTERS:]).address

    @cached_property
    def _tree(self) -> Part:
        return self.message.tree or mime.split(self.raw)[0]

    @cached_property
    def written_from(self) -> str:
        """The From fields, with their encoded words still encoded."""
        return self._tree.fields.get("from", "")[:MAX_FIELD_CHARACTERS]

    @cached_property
    def markup(self) -> Markup:
        return markup_of(self._tree) if self.is_html or self.message.files else Markup()

    @cached_property
    def _lower_case(self) -> str:
        return self.message.plain[: 4 * MAX_WORDING_CHARACTERS].lower()

    def mentions(self, *words: str) -> bool:
        """Whether any of them may be in the wording. Far quicker than a pattern, so it is asked first."""
        return any(map(contains, repeat(self._lower_case), words))

    @cached_property
    def wording(self) -> str:
        """The subject and the opening of the text, undisguised and in lower case."""
        return " ".join(self._lower_case.split())[:MAX_WORDING_CHARACTERS]

    @property
    def is_conversation(self) -> bool:
        """Whether it passes on what others wrote, which says nothing of its own author."""
        return self.is_trusted and (self.answers or "list-post" in self.message.headers)

    @cached_property
    def answers(self) -> bool:
        """Whether it has the form of a reply or a forward."""
        if self.is_threaded and _PREFIX.match(self.subject):
            return True
        opening = "\n" + self.message.text[:MAX_WORDING_CHARACTERS]
        return "wrote:" in opening or bool(_QUOTATION.search(opening))

    @cached_property
    def targets(self) -> list[str]:
        """The hosts that a click leads to."""
        if not (self.is_html and self.hosts and self.raw):
            return self.hosts
        return sorted({host_of(anchor.target) for anchor in self.markup.anchors} - {""})

    @cached_property
    def leads_away(self) -> bool:
        """Whether it has links, and none leads to its author's site, as far as can be told."""
        return bool(self.targets) and not any(
            self.is_authors(host) or site_of(host) in known.CLICK_COUNTERS for host in self.targets
        )

    def is_authors(self, host: str) -> bool:
        site = site_of(host)
        return site not in known.FREE_MAIL and are_related(site, self.author.site)


def host_of(link: str) -> str:
    """Empty if it leads to no web site."""
    return "".join(hosts_of([link[:MAX_LINK_CHARACTERS]]))  # Punycode takes quadratic time.


def are_related(site: str, other: str) -> bool:
    """Firms spread over domains that share a name: example.com, example.de, examplemail.com."""
    shorter, longer = sorted((site.partition(".")[0], other.partition(".")[0]), key=len)
    return shorter == longer or (len(shorter) > 3 and shorter in longer.replace("-", "") + " " + longer)


Test = Callable[[ShownMail], str | None]


class Sign(NamedTuple):
    name: str
    strength: float  # Beside the others, as first guessed. The starter model learns what each is worth.
    reason_in: Test


class Family(list[Sign]):
    """Signs that tend to come together, in honest mail too, so only the strongest of them counts."""

    def sign(self, strength: float) -> Callable[[Test], Test]:
        def add(test: Test) -> Test:
            self.append(Sign(test.__name__.upper(), strength, test))
            self.sort(key=lambda sign: -sign.strength)
            return test

        return add
