"""DMARC (RFC 9989): whether a domain that passed SPF or DKIM is the author's, and what follows if not."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from spamguard.checks.authentication.results import POLICIES, MethodResult
from spamguard.dns import TemporaryError
from spamguard.dns.resolver import Lookups

MAX_WALK_QUERIES = 8  # Section 4.10.
MAX_RECORD_LENGTH = 4096
CACHED_RECORDS = 512

Record = Mapping[str, str]  # Empty where there is none.

_TAGS = frozenset("v p sp np psd adkim aspf pct t".split())  # The others are about reports.
_VERSION = re.compile(r"[vV][ \t]*=[ \t]*DMARC1[ \t]*(?:;|\Z)")


class Tree:
    """The records at a domain and above it. A failed query raises TemporaryError only where it matters."""

    def __init__(self, domain: str, records: dict[str, Record | None]) -> None:
        self.domain = domain
        self._records = records  # Longest name first. None where the query failed.

    def organisation(self) -> str:
        """The organisational domain (section 4.10.2)."""
        found = self.domain
        for name in self._records:
            record = self._at(name)
            if record.get("psd") == "n":
                return name
            if record.get("psd") == "y":
                return ".".join(self.domain.split(".")[-name.count(".") - 2 :])
            if record:
                found = name
        return found

    def policy_record(self) -> Record:
        """The domain's own, else its organisation's, else its public suffix's (section 4.10.1)."""
        if own := self._at(self.domain):
            return own
        organisation = self.organisation()
        suffix = self._records.get(organisation.partition(".")[2]) or {}
        return self._at(organisation) or (suffix if suffix.get("psd") == "y" else {})

    @property
    def has_own_record(self) -> bool:
        return bool(self._records[self.domain])

    def _at(self, name: str) -> Record:
        record = self._records.get(name, {})
        if record is None:
            raise TemporaryError(f"no answer for _dmarc.{name}")
        return record


def start_walk(lookups: Lookups, domain: str) -> list[str]:
    """Asks at all levels at once, so that the walk takes one round trip. Returns their names."""
    labels = domain.split(".")
    parents = range(min(len(labels), MAX_WALK_QUERIES) - 1, 0, -1)
    names = [domain, *[".".join(labels[-count:]) for count in parents]]
    for name in names:
        lookups.start(f"_dmarc.{name}", "TXT")
    return names


async def walk(lookups: Lookups, names: list[str]) -> Tree:
    return Tree(names[0], {name: await _fetch(lookups, name) for name in names})


async def check_dmarc(
    lookups: Lookups, author: Tree, spf: MethodResult | None, signatures: Sequence[MethodResult]
) -> tuple[str, str]:
    """The result and, for a failure, the policy."""
    try:
        record = author.policy_record()
        if not record:
            return "none", ""
        if (exact := MethodResult("pass", author.domain)) == spf or exact in signatures:
            return "pass", ""
        candidates = {(outcome, record.get("adkim") == "s") for outcome in signatures}
        if spf:
            candidates.add((spf, record.get("aspf") == "s"))
        results = await asyncio.gather(*[_if_aligned(lookups, author, *each) for each in candidates])
    except TemporaryError:
        return "temperror", ""
    for result in ("pass", "temperror"):
        if result in results:
            return result, ""
    return "fail", await _policy(lookups, author, record)


async def _if_aligned(lookups: Lookups, author: Tree, outcome: MethodResult, is_strict: bool) -> str:
    """Its result, if it bears on the author. So a forger gains nothing by breaking his own DNS."""
    if outcome.domain == author.domain:
        return outcome.result
    same_top_level = outcome.domain.rpartition(".")[2] == author.domain.rpartition(".")[2]
    if is_strict or not same_top_level or outcome.result not in ("pass", "temperror"):
        return ""
    try:
        organisation = author.organisation()
        if not _is_within(outcome.domain, organisation):
            return ""
        if outcome.domain == organisation:
            return outcome.result
        other = await walk(lookups, start_walk(lookups, outcome.domain))
        return outcome.result if other.organisation() == organisation else ""
    except TemporaryError:
        return "temperror"


async def _policy(lookups: Lookups, author: Tree, record: Record) -> str:
    # Section 4.10.1: one invalid policy voids them all. pct=0 is how RFC 7489 asked for none to be applied.
    is_valid = "p" in record and all(record.get(tag, "none") in POLICIES for tag in ("p", "sp", "np"))
    if not is_valid or record.get("pct") == "0":
        return "none"
    policy = record["p"]
    if not author.has_own_record:
        policy = record.get("sp", policy)
        if record.get("np", policy) != policy and not await _may_exist(lookups, author.domain):
            policy = record["np"]
    # Section 4.7: a domain that is only testing asks for one step less.
    return POLICIES[max(0, POLICIES.index(policy) - (record.get("t") == "y"))]


async def _may_exist(lookups: Lookups, domain: str) -> bool:
    try:
        return await lookups.exists(domain)
    except TemporaryError:
        return True


async def _fetch(lookups: Lookups, name: str) -> Record | None:
    try:
        texts = [text for text in await lookups.query(f"_dmarc.{name}", "TXT") if _VERSION.match(text)]
    except TemporaryError:
        return None
    return _record_in(texts[0][:MAX_RECORD_LENGTH]) if len(texts) == 1 else {}  # Section 4.10.


@lru_cache(CACHED_RECORDS)
def _record_in(text: str) -> Record:
    pairs = [tag.partition("=") for tag in text.lower().split(";")]
    return {tag.strip(): value.strip() for tag, _, value in pairs if tag.strip() in _TAGS}


def _is_within(domain: str, parent: str) -> bool:
    return domain == parent or domain.endswith(f".{parent}")
