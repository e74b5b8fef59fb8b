"""A notice to the postmaster that cannot be sent is reported, and sent later."""

import time
from contextlib import closing

from spamguard import site
from spamguard.checks.outgoing import store
from spamguard.daemon.notices import StopNotices
from spamguard.quarantine.release import CLAIM_SECONDS
from spamguard.servers import Service
from tests.programs import LOOPBACK, spamguard, wait_until
from tests.support.outgoing.mail import letter, outsiders
from tests.support.smtp.peers import Hop

OUTGOING = {"max_recipients": 1, "domains": ["example.com"]}


def test_without_a_server_status_says_so_and_the_notice_goes_once_there_is_one(worker, home, monkeypatch):
    def look(one):
        one.poll()
        StopNotices(Service(home, one.pipeline)).send_due(connection)

    first = worker(outgoing=OUTGOING)
    first.send(letter(), *outsiders(1), login="王莉")
    with site.connect(home) as connection, closing(Hop()) as hop:
        look(first)
        wait_until(lambda: store.stops(connection)[0].notice_problem)
        assert "could not be told by mail" in spamguard.run("status", home=home, check=False).stdout

        later = time.time() + CLAIM_SECONDS
        monkeypatch.setattr(time, "time", lambda: later)
        for _ in range(2):
            look(worker(outgoing=OUTGOING, quarantine={"server": f"{LOOPBACK}:{hop.port}"}))
        wait_until(lambda: not store.stops(connection)[0].notice_problem)
    [notice] = hop.mail
    assert notice.users == ["postmaster"]
    assert notice.text.isascii()
