"""Mail as the daemon hands it to the reputation check."""

import time

from spamguard.checks.reputation import ReputationCheck
from spamguard.db.database import writing
from spamguard.envelope import Envelope
from spamguard.message.sites import site_of
from spamguard.outcome import Outcome
from spamguard.settings import Settings
from spamguard.site import connect
from spamguard.verdict import Action, Finding, Summary, Verdict
from tests.support.lists.mail import ANN

HOST = "pills.spam.example"
LINK = f"http://{HOST}/buy"


def passes(home, hosts, sender="a@a.example", points=20.0, hours_ago=0, is_authenticated=True):
    links = tuple(f"http://{host}" for host in hosts)
    summary = Summary(sender, links=links, authenticated_author=sender if is_authenticated else "")
    action, score = (Action.TAG, 50.0) if points else (Action.ACCEPT, 0.0)
    judged = Verdict(action, score, 5.0, (Finding("CLASSIFIER", points, ""),), summary=summary)
    finished = Outcome("smtp", Envelope(sender, (ANN,)), 1, [judged], "", time.time() - 3600 * hours_ago)
    with connect(home) as connection, writing(connection):
        ReputationCheck.learn(connection, Settings(), [finished])


def good_mail(home, *hosts, days=(0,), **how):
    for days_ago in days:
        passes(home, hosts, points=0.0, hours_ago=24 * days_ago, **how)


def campaign(home, *hosts, senders="a.example b.example {own}", hours=(2, 1, 0), **how):
    """`own` is the domain of the first host."""
    domains = senders.format(own=site_of(hosts[0].partition("/")[0])).split()
    for domain, hours_ago in zip(domains, hours, strict=True):
        passes(home, hosts, f"x@{domain}", hours_ago=hours_ago, **how)
