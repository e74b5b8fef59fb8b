"""Looking into the quarantine as the postmaster does."""

import json

from spamguard.site import connect
from tests.programs import spamguard

DAY = 24 * 3600


def listed(*options):
    return list(map(json.loads, spamguard.run("quarantine", "list", "--json", *options).stdout.splitlines()))


def held_for():
    return sorted(copy["recipient"].partition("@")[0] for copy in listed())


def status():
    return spamguard.run("status", check=False).stdout.partition("Quarantine")[2]


def let_days_pass(home, days):
    with connect(home) as connection:
        connection.execute("UPDATE quarantined_messages SET held_at = held_at - ?", (days * DAY,))
        connection.execute("UPDATE quarantined_copies SET announced_at = announced_at - ?", (days * DAY,))
