"""A relay, and DNS lists in every state of health."""

import pytest

from tests.integration.daemon.conftest import site  # noqa: F401
from tests.programs import unbound

LISTED = {"A": "127.0.0.2"}
RECORDS = {
    "2.0.0.127.bl.test": LISTED,
    "1.2.0.192.bl.test": LISTED,
    "2.2.0.192.bl.test": {"A": "127.0.0.10"},
    "3.2.0.192.bl.test": {"A": "127.255.255.255"},
    "1.0.0.10.bl.test": LISTED,
    "1." + "0." * 23 + "8.b.d.0.1.0.0.2.bl.test": LISTED,
    "spam.example": {"TXT": "v=spf1 ip4:192.0.2.1 -all"},
    "test.dbl.test": LISTED,
    "spam.example.dbl.test": {"A": "127.0.0.6"},
    "grey.example.dbl.test": {"A": "127.0.0.4"},
    "2.0.0.127.wl.test": {"A": "127.0.10.0"},
    "1.2.0.192.wl.test": {"A": "127.0.5.3"},
    "*.all.test": LISTED,
    "*.parked.test": {"A": "192.0.2.80"},
    "*.refusing.test": {"A": "127.255.255.254"},
    "1.2.0.192.untested.test": LISTED,
}


@pytest.fixture
def dns(monkeypatch, home):
    """Online, with settings that name this server alone. `dns.configure` adds to them."""
    with unbound.serve(
        RECORDS,
        timeout=["4.2.0.192.bl.test", "silent.test"],
        servfail=["5.2.0.192.bl.test", "broken.test"],
        refused=["6.2.0.192.bl.test", "closed.test"],
    ) as server:
        server.configure = lambda *tables: home.settings.write_text(
            server.settings + "max_seconds = 1\n" + "\n".join(tables)
        )
        server.configure()
        monkeypatch.delenv("SPAMGUARD_OFFLINE")
        yield server


def table(name, zone=None, more='codes = ["127.0.0.2"]'):
    return f'[dns_list.{name}]\nzone = "{zone or name}.test"\n{more}\n'
