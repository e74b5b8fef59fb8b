"""Who is at the other end of a session, and for whom it speaks."""

from functools import lru_cache

from spamguard.doors.smtp.trace import received_from
from spamguard.doors.smtp.xforward import Origin, tidy
from spamguard.networks import MAX_REMEMBERED_CLIENTS, client_address


class Client:
    def __init__(self, host: str, port: int, *, proxied: bool = False) -> None:
        self.address, self.network, is_loopback = _located(host)
        self.is_loopback = is_loopback and not proxied
        self.forwarded: dict[str, str] = {}  # From XFORWARD, for one transaction.
        self.received_from = ""
        self.extended = False
        self._own = {"ADDR": self.address, "PORT": str(port), "SOURCE": "REMOTE"}

    @property
    def origin(self) -> Origin:
        """What a front server has told us or else what we see, never a mixture (XFORWARD_README)."""
        return self.forwarded or self._own

    def greet(self, helo: str, hostname: str, *, extended: bool) -> None:
        self.extended = extended
        self._own |= {"HELO": tidy(helo), "PROTO": "ESMTP" if extended else "SMTP"}
        self.received_from = received_from(self._own["HELO"], self.address, hostname)


@lru_cache(MAX_REMEMBERED_CLIENTS)  # Postfix connects again for every message.
def _located(host: str) -> tuple[str, bytes, bool]:
    """The address as we spell it, its network, and whether it is this machine's."""
    address = client_address(host)
    network = address.packed[:8]  # All of IPv4. One IPv6 host commonly has a whole /64.
    return str(address), network, address.is_loopback
