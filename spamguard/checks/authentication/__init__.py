"""Who sent a message, by SPF, DKIM, DMARC and ARC, and points for mail that fails.

Forwarders and mailing lists make good mail fail, and show signs of deceit as well. So a failure takes mail
over a line only if the classifier doubts it too, and never the mail of a list. Only `verify` and what it
imports load the libraries.
"""

from collections.abc import Awaitable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from spamguard.checks.authentication.settings import AUTHENTICATION, Names
from spamguard.checks.check import Check, Found, Judgement, Scan, Title
from spamguard.checks.classifier import CLASSIFIER
from spamguard.db.revisions import Snapshots
from spamguard.dns import is_offline
from spamguard.message.addresses import senders_of
from spamguard.verdict import Finding, Reach, Tier

if TYPE_CHECKING:
    from spamguard.checks.authentication.results import Results
    from spamguard.dns.resolver import Lookups

# By what the author's domain asks for. With p=none it is only watching, and asks for nothing.
DMARC_POINTS = {"reject": 2.5, "quarantine": 1.5}
SPF_POINTS = 1.0

_LIST_FIELDS = ("list-id", "list-post")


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
            from spamguard.checks.authentication.results import reported_by

            scan.authentication = reported_by(front_servers, scan.raw)
        if scan.lookups and not scan.authentication and AUTHENTICATION.of(self.settings).enabled:
            return self._verify(scan, scan.lookups)
        return None

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Found:
        if not (scan.authentication and (failure := _failure(scan.authentication))):
            return ()
        is_of_list = any(name in scan.message.headers for name in _LIST_FIELDS)
        alone = replace(failure, reach=Reach.NOWHERE)
        return [(failure if _is_doubted(one) and not is_of_list else alone,) for one in judgements]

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
    from spamguard.checks.authentication.canonical import Header

    # Both readings must agree, or one user of a domain could name another in a comment or a display name.
    author = Header(scan.raw).author() or ""
    is_agreed = senders_of("", scan.message.headers.get("from", ""), scan.raw) == {author}
    return author if is_agreed and author.endswith(f"@{results.author_domain}") else ""


def _failure(results: "Results") -> Finding | None:
    """One at most, since SPF's failure is a part of DMARC's."""
    if results.is_aligned_pass or results.is_excused:
        return None
    if results.has_failed and (points := DMARC_POINTS.get(policy := results.policy)):
        reason = f"{results.author_domain} does not vouch for it, and asks receivers to {policy} such mail"
        return Finding(f"DMARC_{policy.upper()}", points, reason)
    is_unsure = results.dmarc and results.dmarc.result == "temperror"  # A signature might have passed.
    if results.spf and results.spf.result == "fail" and not is_unsure:
        return Finding("SPF_FAIL", SPF_POINTS, f"{results.spf.domain} does not send from this address")
    return None


def _is_doubted(judgement: Judgement) -> bool:
    return any(finding.name == CLASSIFIER and finding.points > 0 for finding in judgement.findings)
