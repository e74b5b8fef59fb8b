"""Whether a message is from the sender whose mail a user has rated, since anybody can copy a text.

Where nothing proves its From address, its links must: a forger needs one that leads somewhere new.
"""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from spamguard.checks.authentication import DMARC_POINTS, has_failed, proven_author
from spamguard.checks.check import Scan
from spamguard.checks.preferences import terms
from spamguard.checks.preferences.profile import HASH, RATED, Profile
from spamguard.reports import NEUTRAL


class ClaimedSender:
    def __init__(self, scan: Scan) -> None:
        self._scan = scan

    @cached_property
    def key(self) -> int:
        return terms.sender_of(self._scan.message)

    @cached_property
    def is_forged(self) -> bool:
        """It fails DMARC, and its domain has asked that such mail be kept out."""
        results = self._scan.authentication
        return bool(results and has_failed(self._scan) and results.policy in DMARC_POINTS)

    def is_genuine(self, profile: Profile, is_copy: bool) -> bool:
        """A new issue may link to a few new sites. A copy with a new link is how phishing is made."""
        if self.is_forged:
            return False
        is_proven = (author := proven_author(self._scan)) and author == terms.address_of(self._scan.message)
        if is_proven or not (new := self._new_sites(profile)):
            return True
        has_address = any(site[-1].isdigit() or ":" in site for site in new)
        return not (is_copy or has_address) and len(new) < len(self._sites) - len(new)

    def has_familiar_link(self, profile: Profile) -> bool:
        return len(self._new_sites(profile)) < len(self._sites)

    def is_rated_good(self, profile: Profile) -> bool:
        is_rated = (self._reports_in(profile)["rating"] > NEUTRAL).any()
        return bool(self.key and is_rated and self.is_genuine(profile, is_copy=True))

    def is_blamed(self, profile: Profile) -> bool:
        """Whether mail of its own is unwanted. Mail with a strange link, which this lacks, was a forgery."""
        reports = self._reports_in(profile)
        unwanted = reports[reports["rating"] < NEUTRAL]
        return bool(len(unwanted) and (self._new_sites(profile) or not unwanted["has_strange_link"].all()))

    def _reports_in(self, profile: Profile) -> NDArray[np.void]:
        rated = np.frombuffer(profile.rated, RATED)
        own: NDArray[np.void] = rated[rated["sender"] == self.key]
        return own

    @cached_property
    def _sites(self) -> set[str]:
        return terms.linked_sites(self._scan.message)

    def _new_sites(self, profile: Profile) -> list[str]:
        familiar = set(np.frombuffer(profile.familiar_links, HASH).tolist())
        foreign = terms.foreign_links(self._scan.message, self._sites)
        return [site for site, key in foreign.items() if key not in familiar]
