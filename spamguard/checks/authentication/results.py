"""What authentication found, and its form as an Authentication-Results field (RFC 8601)."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import islice
from typing import Self

from msgspec import Struct

from spamguard.message.edit import MAX_FIELDS_READ, RESULTS_FIELD, Fields, claimed_name
from spamguard.message.headers import without_comments

MAX_VALUE_LENGTH = 970  # With the field's name, one line of RFC 5322 section 2.1.1.
MAX_READ_LENGTH = 8192  # Of another server's value. Honest ones stay under 2,000.
POLICIES = ("none", "quarantine", "reject")  # What a domain may ask for mail that fails, mildest first.

_RESULTS = frozenset("none pass fail softfail neutral policy temperror permerror".split())
# The properties that may name each method's domain. We write the first.
_PROPERTIES = {
    "spf": ("smtp.mailfrom", "smtp.helo"),
    "dkim": ("header.d", "header.i"),
    "dmarc": ("header.from",),
    "arc": ("header.d",),
}
_PAIR = re.compile(r"(?<!\S)([\w.-]+)(?:/\d+)? ?= ?(?![\w.-]+=[^@ ]*(?: |$))(\S+)")
# OpenDMARC puts it after the result, and Rspamd after a quoted reason and the domain.
_POLICY_IN_COMMENT = re.compile(r'\bdmarc=fail(?=(?:[^;"(]|"[^"]{0,200}"){0,300}\((?:p|policy)=(\w+))')

MAX_DOMAIN_LENGTH = 253  # RFC 1035 section 2.3.4, as text.
CACHED_NAMES = 4096

_DOMAIN = re.compile(r"[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*")

_FIELDS = Fields(RESULTS_FIELD.encode())
_NAME = re.compile(r"\s*+([\w.-]++)[\s;(]", re.ASCII)


class MethodResult(Struct, frozen=True):
    result: str  # A word of RFC 8601 section 2.7, such as "pass", "fail", "none" or "temperror".
    domain: str = ""  # For which it holds: the envelope's, the signer's, the author's or the sealer's.


class Results(Struct, frozen=True):
    """A method that was not tried is None."""

    spf: MethodResult | None = None
    dkim: tuple[MethodResult, ...] = ()  # One for each signature.
    dmarc: MethodResult | None = None
    arc: MethodResult | None = None
    policy: str = ""  # Of POLICIES, if DMARC failed and the domain's wish is known.
    is_excused: bool = False  # A trusted ARC sealer saw the author's domain pass.
    is_spf_of_helo: bool = False  # The sender was null.
    author: str = ""  # The one address in From, as its signers saw it.

    @property
    def author_domain(self) -> str:
        """Of the From address, in ASCII and lower case. Empty unless there is exactly one domain."""
        return self.dmarc.domain if self.dmarc else ""

    @property
    def is_aligned_pass(self) -> bool:
        """The author's domain stands behind the message. With no DMARC record, only that very name counts."""
        if not self.dmarc or not self.dmarc.domain:
            return False
        if self.dmarc.result in ("none", "temperror"):
            return MethodResult("pass", self.dmarc.domain) in (self.spf, *self.dkim)
        return self.dmarc.result == "pass"

    @property
    def has_failed(self) -> bool:
        """DMARC failed with no excuse, or there are several authors, which must be no way around it."""
        if not self.dmarc or self.is_excused:
            return False
        return self.dmarc.result == "fail" or self.dmarc == MethodResult("permerror")

    def header_value(self, authserv_id: str) -> str:
        """One line of ASCII. It holds only fixed words and domain names, never the sender's own text."""
        value = domain_name(authserv_id) or "unknown"
        clauses = list(self._clauses()) or ["none"]
        for clause in clauses:
            if len(value) + len(clause) + 2 <= MAX_VALUE_LENGTH:
                value += f"; {clause}"
        return value

    def _clauses(self) -> Iterator[str]:
        """The weightiest first, since long names may leave no room for the last."""
        if self.dmarc:
            policy = f" policy.dmarc={self.policy}" if self.policy in POLICIES else ""
            yield _clause("dmarc", self.dmarc, "header.from") + policy
        if self.spf:
            yield _clause("spf", self.spf, "smtp.helo" if self.is_spf_of_helo else "smtp.mailfrom")
        if self.arc:
            yield _clause("arc", self.arc, "header.d")
        for signature in self.dkim:
            yield _clause("dkim", signature, "header.d")

    @classmethod
    def from_header(cls, *values: str) -> Self:
        """Read the fields of a trusted server, topmost first. What cannot be understood is left out."""
        found: dict[str, list[MethodResult]] = {method: [] for method in _PROPERTIES}
        policy, is_spf_of_helo = "", False
        for value in values:
            for method, result, properties in _read_clauses(value):
                domains = (properties.get(name, "").rpartition("@")[2] for name in _PROPERTIES[method])
                domain = next(filter(None, map(domain_name, domains)), "")
                outcome = MethodResult(result, domain)
                if method == "spf":
                    is_of_helo = not domain_name(properties.get("smtp.mailfrom", "").rpartition("@")[2])
                    if found["spf"] and (is_of_helo or not is_spf_of_helo):
                        continue  # Some report on both names. DMARC goes by the sender's.
                    found["spf"], is_spf_of_helo = [], is_of_helo and bool(domain)
                elif method == "dmarc" and result == "fail" and not found["dmarc"]:
                    # The strictest, since the sender's address is there too, and may spell a milder one.
                    comments = _POLICY_IN_COMMENT.findall(value[:MAX_READ_LENGTH].lower())
                    policy = properties.get("policy.dmarc") or strictest(comments)
                if (method, result) != ("dkim", "none"):
                    found[method].append(outcome)
        spf, dmarc, arc = (next(iter(found[method]), None) for method in ("spf", "dmarc", "arc"))
        policy = policy if policy in POLICIES else ""
        return cls(spf, tuple(found["dkim"]), dmarc, arc, policy, is_spf_of_helo=is_spf_of_helo)


def strictest(policies: Collection[str]) -> str:
    return next((policy for policy in reversed(POLICIES) if policy in policies), "")


def _clause(method: str, outcome: MethodResult, property_name: str) -> str:
    domain = domain_name(outcome.domain)
    return f"{method}={outcome.result}" + (f" {property_name}={domain}" if domain else "")


def _read_clauses(value: str) -> Iterator[tuple[str, str, dict[str, str]]]:
    clauses = without_comments(value[:MAX_READ_LENGTH]).lower().split(";")
    if len(value) > MAX_READ_LENGTH:
        clauses.pop()  # A name that was cut short is another name.
    for clause in clauses[1:]:
        if pairs := _PAIR.findall(" ".join(clause.split())):
            (method, result), *properties = pairs
            if method in _PROPERTIES and result in _RESULTS:
                yield method, result, dict(reversed(properties))


def domain_name(text: str) -> str:
    """As DNS knows it, in lower case. Empty if it is no name, so the result is safe in a query or a field."""
    return _domain_name(text) if len(text) <= MAX_DOMAIN_LENGTH + 1 else ""


@lru_cache(CACHED_NAMES)
def _domain_name(text: str) -> str:
    if not text.isascii():
        from ada_url import idna_to_ascii

        text = idna_to_ascii(text.encode(errors="replace")).decode("latin_1")
    name = text.lower().removesuffix(".")
    return name if len(name) <= MAX_DOMAIN_LENGTH and _DOMAIN.fullmatch(name) else ""


def reported_by(servers: Collection[str], raw: bytes) -> Results | None:
    """The results of a front server that has verified the message already (RFC 8601 section 4.1).

    From its topmost field alone, since any below it may have come with the message.
    """
    text = b"\n" + raw
    for _, start, end in islice(_FIELDS.find(text, 0), MAX_FIELDS_READ):
        value = text[start:end]
        if claimed_name(value) in servers:
            report = value[: MAX_READ_LENGTH + 1].decode(errors="replace")
            # The server spells its name plainly, and may not know a forger's other spellings for its own.
            name = _NAME.match(report)
            return Results.from_header(report) if name and name[1].lower() in servers else None
    return None
