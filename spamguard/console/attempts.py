"""How often a password may be guessed. The counts are in the store, so several machines allow no more."""

import ipaddress

from spamguard.envelope import client_address

WINDOW_SECONDS = 15 * 60
MAX_FOR_ACCOUNT = 10
MAX_FROM_CLIENT = 20  # More, since an office shares an address.
IPV6_PREFIX = 64  # A subscriber has all of one, and can use any address in it (RFC 8981).


def allowances(account: str, client: str, known_browser: str | None) -> dict[str, int]:
    """Wrong guesses in one window, by what they count against.

    A browser that has logged in to this account before has its own count, so no stranger can lock it out.
    """
    if known_browser:
        return {f"browser {known_browser}": MAX_FOR_ACCOUNT}
    address = client_address(client)
    network = ipaddress.ip_network((address, IPV6_PREFIX), strict=False) if address.version == 6 else address
    return {f"account {account}": MAX_FOR_ACCOUNT, f"client {network}": MAX_FROM_CLIENT}
