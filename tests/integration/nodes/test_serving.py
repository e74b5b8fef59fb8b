"""Two daemons on one database, which comes and goes."""

import os
import re
import signal
from contextlib import closing
from http.client import HTTPConnection

import pytest

from spamguard.db.database import writing
from spamguard.site import connect
from tests.integration.nodes.conftest import BLOCKED, BLOCKED_DOMAIN, TAG
from tests.programs import LOOPBACK, free_port, wait_until
from tests.support.campaigns.mail import copy
from tests.support.nodes.load import numbers_in, under_load

PROMISED_SECONDS = 5


@pytest.fixture
def serving(nodes):
    nodes[0].run("block", "add", BLOCKED_DOMAIN)
    return [node.start() for node in nodes]


def delivered_and_held(node):
    held = [text for (text,) in node.query("SELECT text FROM quarantined_messages")]
    return numbers_in(mail.text for mail in node.hop.mail), numbers_in(held)


def test_under_load_a_report_on_one_takes_effect_on_the_other(serving):
    one, other = serving
    with under_load(serving):
        assert TAG not in other.deliver("zoe", copy("Zoe"))
        one.run("learn", "--spam", "--user", "zoe@example.com", "-", stdin=copy("Zoe"))
        wait_until(lambda: TAG in other.deliver("zoe", copy("Zoe")), PROMISED_SECONDS)
        one.run("learn", "--forget", "--user", "zoe@example.com", "-", stdin=copy("Zoe"))
        wait_until(lambda: TAG not in other.deliver("zoe", copy("Zoe")), PROMISED_SECONDS)


def test_killing_a_node_loses_no_accepted_message(serving):
    one, other = serving
    with under_load(serving) as load:
        os.killpg(one.daemon.process.pid, signal.SIGKILL)
        load.wait_for_more()
    delivered, held = delivered_and_held(other)
    assert set(load.accepted) <= {*delivered, *held}
    assert held
    assert not load.refused


@pytest.mark.parametrize("absence", ["restart", "crash", "silence"])
def test_mail_flows_while_the_database_is_away_and_both_catch_up(serving, postgresql_server, absence):
    one, other = serving
    server = postgresql_server
    with under_load(serving) as load:
        with server.frozen() if absence == "silence" else server.stopped(crash=absence == "crash"):
            load.wait_for_more(150)
            for node in serving:
                assert TAG in node.deliver("zoe", BLOCKED)
        one.run("block", "add", "later.example")
        for node in serving:
            wait_until(
                lambda node=node: node.deliver("zoe", b"From: eve@later.example\r\n\r\nHi\r\n") is None
            )
    delivered, held = delivered_and_held(other)
    assert set(load.accepted) <= {*delivered, *held}
    assert len(set(delivered)) == len(delivered)
    assert not load.refused
    recorded = "SELECT count(*) FROM history WHERE instr(recipients, CAST('load@' AS bytea)) > 0"
    wait_until(lambda: other.query(recorded)[0][0] >= len(load.accepted))
    assert "Traceback" not in one.daemon.log + other.daemon.log


def test_a_machine_that_hangs_while_writing_stops_no_mail(serving):
    one, other = serving
    with connect(one.home) as connection, writing(connection):
        assert TAG in other.deliver("zoe", BLOCKED)
    wait_until(lambda: other.deliver("zoe", BLOCKED) is None)
    assert len(one.quarantined()) == 1


def test_mail_held_on_one_is_released_on_the_other_and_passes_either(serving):
    one, other = serving
    assert one.deliver("zoe", BLOCKED) is None
    settings = other.home.settings
    settings.write_text(settings.read_text().replace(f':{one.hop.port}"', f':{one.daemon.port}"'))
    [held] = other.quarantined()
    other.run("quarantine", "release", held["id"])
    [mail] = one.hop.mail
    assert b"FROM_QUARANTINE" in mail.text
    assert mail.text.endswith(BLOCKED)
    assert one.quarantined() == []


def test_a_pass_that_cannot_be_checked_defers_nothing(serving, postgresql_server):
    with postgresql_server.stopped():
        assert TAG in serving[0].deliver("zoe", b"X-Quarantine-Pass: 00\r\n" + BLOCKED)


def test_what_postgresql_cannot_store_as_it_is_costs_no_history_and_no_hold(serving):
    one, _ = serving
    odd = b"Message-ID: <\0\xff>\r\nSubject: \0\xff\r\n" + BLOCKED + b"\0 http://%b.example/\r\n"
    with one.client() as client:
        client.envelope("zoe", sender=f"<{'e' * 200}@client.example>")
        assert "Ok: id" in client.data(odd % b".".join(b"%d" % number**3 for number in range(900)))
    wait_until(lambda: one.query("SELECT count(*) FROM history") == [(1,)])
    assert len(one.quarantined()) == 1


def test_a_server_that_has_turned_read_only_shows_in_status_and_metrics(nodes, postgresql_server):
    node, address = nodes[0], f"{LOOPBACK}:{free_port()}"
    node.home.settings.write_text(f'{node.home.settings.read_text()}console.listen = "{address}"\n')
    node.run("block", "add", BLOCKED_DOMAIN)
    node.start()

    def lag():
        with closing(HTTPConnection(address)) as console:
            console.request("GET", "/metrics")
            return float(
                re.search(rb"\nspamguard_database_lag_seconds (\S+)", console.getresponse().read())[1]
            )

    with postgresql_server.read_only():
        assert TAG in node.deliver("zoe", BLOCKED)
        assert "read-only" in node.run("status", check=False)
        wait_until(lambda: lag() > 2)
    wait_until(lambda: lag() < 1)
