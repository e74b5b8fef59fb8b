"""Mail as the recorder hands it to automatic listing."""

import time

from spamguard.checks.reputation.link_hosts import learn_from_traffic
from spamguard.db.database import writing
from spamguard.envelope import Envelope
from spamguard.outcome import Outcome
from spamguard.settings import Settings
from spamguard.site import connect
from spamguard.verdict import Action, Finding, Summary, Verdict
from tests.support.lists.mail import ANN

HOST = "pills.spam.example"
LINK = f"http://{HOST}/buy"


def passes(home, hosts, sender="a@a.example", points=20.0, hours_ago=0, action=Action.TAG, others=()):
    summary = Summary(links=tuple(f"http://{host}" for host in hosts))
    findings = Finding("CLASSIFIER", points, ""), *others
    score = sum(finding.points for finding in findings) if others else 50.0
    judged = Verdict(action, score, 5.0, findings, summary=summary)
    finished = Outcome("smtp", Envelope(sender, (ANN,)), 1, [judged], "", time.time() - 3600 * hours_ago)
    with connect(home) as connection, writing(connection):
        learn_from_traffic(connection, Settings(), [finished])


def good_mail(home, *hosts):
    passes(home, hosts, points=0.0, action=Action.ACCEPT)


def campaign(home, *hosts, senders="a.example b.example c.example", hours=(2, 1, 0), points=20.0):
    for domain, hours_ago in zip(senders.split(), hours, strict=True):
        passes(home, hosts, f"x@{domain}", points, hours_ago)
