"""Whom we trust and whose mail we take. The next hop trusts us, so relay control is ours to do."""

import re

from spamguard.networks import is_within
from spamguard.settings.relay import RelaySettings
from spamguard.settings.users import domain_spellings

# Once it has seen that the domain is its own, a server may route on these, quoted or not.
_ROUTING = re.compile(rb"[%!@]")


class Access:
    def __init__(self, settings: RelaySettings) -> None:
        self._networks = settings.trusted_networks
        self._domains = {form for name in settings.accept_domains for form in domain_spellings(name)}

    def trusts(self, address: str) -> bool:
        return is_within(address, self._networks)

    def takes_mail_for(self, address: str, *, from_loopback: bool) -> bool:
        if not self._domains:
            return from_loopback
        # As bytes, because str.lower() turns some other letters into ASCII ones.
        lowered = address.encode(errors="surrogateescape").lower()
        local_part, at, domain = lowered.rpartition(b"@")
        if not at:
            return lowered == b"postmaster"  # RFC 5321 section 4.5.1.
        return domain in self._domains and not _ROUTING.search(local_part)
