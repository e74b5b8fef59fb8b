"""The lists that need only their name in the settings. Each entry holds the keys of its [dns_list] table.

The codes agree with Spamhaus's table of zones, and with what SpamAssassin and Rspamd ship.
"""

from typing import Any

_SBL, _CSS, _DROP, _BOTNET_CONTROLLER = "127.0.0.2", "127.0.0.3", "127.0.0.9", "127.0.0.30"
_XBL = ("127.0.0.4", "127.0.0.5", "127.0.0.6", "127.0.0.7")

WELL_KNOWN: dict[str, dict[str, Any]] = {
    "spamhaus": {
        "zone": "zen.spamhaus.org",
        "codes": (_SBL, _CSS, *_XBL, _DROP, _BOTNET_CONTROLLER),
        "points": 4.0,
    },
    "spamhaus_policy": {"zone": "zen.spamhaus.org", "codes": ("127.0.0.10", "127.0.0.11"), "points": 2.0},
    "spamhaus_domains": {
        "zone": "dbl.spamhaus.org",
        "checks": ("sender", "links"),
        "codes": ("127.0.1.2", "127.0.1.4", "127.0.1.5", "127.0.1.6"),  # From 102 on are good sites, abused.
        "test_entry": "dbltest.com",
    },
    "spamcop": {"zone": "bl.spamcop.net", "codes": ("127.0.0.2",), "points": 1.5},
    "barracuda": {"zone": "b.barracudacentral.org", "codes": ("127.0.0.2",), "points": 1.5},
    "psbl": {"zone": "psbl.surriel.com", "codes": ("127.0.0.2",), "points": 1.5},
    "mailspike": {
        "zone": "bl.mailspike.net",
        "codes": (
            "127.0.0.2",
            "127.0.0.10",
            "127.0.0.11",
            "127.0.0.12",
        ),  # A wave, and the three worst grades.
        "points": 1.5,
    },
    "uribl": {"zone": "multi.uribl.com", "checks": ("links",), "bits": (2,), "test_entry": "test.uribl.com"},
    "surbl": {
        "zone": "multi.surbl.org",
        "checks": ("links",),
        "bits": (8, 16, 64),  # Phishing, malware and abuse. 128 is for good sites that were cracked.
        "test_entry": "test.surbl.org",
    },
    "dnswl": {"zone": "list.dnswl.org", "codes": ("127.0.*.2", "127.0.*.3"), "points": -2.0},
}

# With a key, for Spamhaus's Data Query Service.
KEYED_ZONES = {"zen.spamhaus.org": "zen.dq.spamhaus.net", "dbl.spamhaus.org": "dbl.dq.spamhaus.net"}
