"""Who sent a message, by SPF, DKIM, DMARC and ARC, and what becomes of mail that fails.

Mail that fails DMARC is tagged if its author's domain asks for that. Forwarders and mailing lists make good
mail fail too, so one that is proven and known here excuses it. Only `verify` and what it imports load the
libraries.
"""

import re
from collections.abc import Awaitable, Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from spamguard.checks.authentication.settings import AUTHENTICATION, Names
from spamguard.checks.check import Check, Found, Judgement, Scan, Title
from spamguard.checks.classifier import CLASSIFIER
from spamguard.checks.outgoing.settings import own_domains
from spamguard.db.revisions import Snapshots
from spamguard.dns import is_offline
from spamguard.message.addresses import senders_of
from spamguard.message.sites import site_of
from spamguard.settings import Settings
from spamguard.settings.users import canonical_domain
from spamguard.verdict import Action, Finding, Reach, Tier, full_allow

if TYPE_CHECKING:
    from spamguard.checks.authentication.results import Results
    from spamguard.dns.resolver import Lookups

# By what the author's domain asks for. With p=none it is only watching, and asks for nothing.
DMARC_POINTS = {"reject": 2.5, "quarantine": 1.5}
SPF_POINTS = 1.0

KNOWN_FORWARDER = "KNOWN_FORWARDER"  # The reputation check's finding, for a forwarder with a record.

_REWRITTEN_SENDER = re.compile(r"srs[01][=+-]|\+srs=|\+caf_=", re.IGNORECASE)  # SRS, Microsoft's and Gmail's.


class AuthenticationCheck(Check):
    tier = Tier.LISTS
    sections = (AUTHENTICATION,)
    titles = (
        Title("SPF_FAIL", "Fails SPF", "SPF 验证失败"),
        Title("DMARC_QUARANTINE", "Fails DMARC, whose policy is quarantine", "DMARC 验证失败（策略为隔离）"),
        Title("DMARC_REJECT", "Fails DMARC, whose policy is reject", "DMARC 验证失败（策略为拒收）"),
    )

    def is_needed(self, stored: Snapshots) -> bool:
        return bool(AUTHENTICATION.of(self.settings).trusted_authserv_ids) or not is_offline()

    def prepare(self, scan: Scan) -> Awaitable[None] | None:
        if front_servers := self._names.believed(scan.envelope.via):
            from spamguard.checks.authentication.canonical import Header
            from spamguard.checks.authentication.results import reported_by

            scan.authentication = reported = reported_by(front_servers, scan.raw)
            if reported and reported.is_aligned_pass:  # Only then is the author asked for.
                scan.authentication = replace(reported, author=Header(scan.raw).author() or "")
        if scan.lookups and not scan.authentication and AUTHENTICATION.of(self.settings).enabled:
            return self._verify(scan, scan.lookups)
        return None

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Found:
        if not ((results := scan.authentication) and (failure := _failure(results))):
            return ()
        table = AUTHENTICATION.of(self.settings)
        excused = replace(failure, reach=Reach.NOWHERE)
        if _is_passed_by(table.trusted_forwarders, results):
            return [(excused,)] * len(judgements)
        if action := table.dmarc_actions.get(results.policy):
            reply = f"5.7.1 The message fails the DMARC policy of {results.author_domain or 'its author'}"
            failure = replace(failure, action=action, reply=reply if action is Action.REJECT else "")
        # The points add to other evidence only where the classifier has doubts of its own.
        alone = replace(failure, reach=Reach.NOWHERE)
        return [
            (excused if _is_excused(one) else failure if _is_doubted(one) else alone,) for one in judgements
        ]

    @cached_property
    def _names(self) -> Names:
        return Names(self.settings)

    async def _verify(self, scan: Scan, lookups: "Lookups") -> None:
        from spamguard.checks.authentication.verify import verify

        found = await verify(
            lookups, AUTHENTICATION.of(self.settings), scan.spf_envelope, scan.whole, not scan.is_cut
        )
        scan.authentication, scan.authentication_results = found, found.header_value(self._names.own)


def has_failed(scan: Scan) -> bool:
    """Also where that costs no points, as under a DMARC policy of none."""
    results = scan.authentication
    return results is not None and (results.has_failed or _failure(results) is not None)


def proven_author(scan: Scan) -> str:
    """The address in From, if its domain or its owner's login stands behind it. No other is proven."""
    results = scan.authentication
    if scan.logged_in_author or results is None or not results.is_aligned_pass:
        return scan.logged_in_author
    # Both readings must agree, or one user of a domain could name another in a comment or a display name.
    author = results.author
    is_agreed = senders_of("", scan.message.headers.get("from", ""), scan.raw) == {author}
    return author if is_agreed and author.endswith(f"@{results.author_domain}") else ""


def forwarder_of(scan: Scan) -> str:
    """Who has passed the message on, if it looks passed on: a proven domain, or else the client's address."""
    if (results := scan.authentication) is None:
        return ""
    proofs = [results.spf] if _REWRITTEN_SENDER.search(scan.spf_envelope.sender) else []
    if "list-post" in scan.message.headers:
        proofs = [results.spf, *results.dkim]
    for proof in proofs:
        if proof and proof.result == "pass" and proof.domain:
            return proof.domain
    # One that keeps the original sender fails SPF, and has only its address to show.
    return scan.client_address if results.spf and results.spf.result in ("fail", "softfail") else ""


def claims_own_domain(scan: Scan, settings: Settings, addresses: Iterable[str]) -> bool:
    """Whether any is in a registered domain that the settings or the recipients show to be ours."""
    ours = (*scan.envelope.recipients, *own_domains(settings), *settings.domain)
    return not set(map(_site_of, addresses)).isdisjoint(map(_site_of, ours))


def _site_of(address_or_domain: str) -> str:
    return site_of(canonical_domain(address_or_domain.rpartition("@")[2]))


def _is_passed_by(forwarders: Sequence[str], results: "Results") -> bool:
    passed = {one.domain for one in (results.spf, *results.dkim) if one and one.result == "pass"}
    return not passed.isdisjoint(map(str.lower, forwarders))


def _failure(results: "Results") -> Finding | None:
    """One at most, since SPF's failure is a part of DMARC's."""
    if results.is_aligned_pass or results.is_excused:
        return None
    if results.has_failed and (points := DMARC_POINTS.get(policy := results.policy)):
        domain = results.author_domain or "a domain in From"
        reason = f"{domain} does not vouch for it, and asks receivers to {policy} such mail"
        return Finding(f"DMARC_{policy.upper()}", points, reason)
    is_unsure = results.dmarc and results.dmarc.result == "temperror"  # A signature might have passed.
    if results.spf and results.spf.result == "fail" and not is_unsure:
        return Finding("SPF_FAIL", SPF_POINTS, f"{results.spf.domain} does not send from this address")
    return None


def _is_excused(judgement: Judgement) -> bool:
    findings = judgement.findings
    return bool(full_allow(findings)) or any(finding.name == KNOWN_FORWARDER for finding in findings)


def _is_doubted(judgement: Judgement) -> bool:
    return any(finding.name == CLASSIFIER and finding.points > 0 for finding in judgement.findings)
