"""Upkeep is the site's, however many machines ask for it."""

from concurrent.futures import ThreadPoolExecutor

from spamguard import site
from spamguard.site import connect
from tests.integration.nodes.conftest import BLOCKED, BLOCKED_DOMAIN


def together(nodes, *arguments):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda node: node.run(*arguments), nodes))


def test_two_runs_at_once_send_one_digest(nodes):
    one = nodes[0]
    one.run("block", "add", BLOCKED_DOMAIN)
    assert one.start().deliver("zoe", BLOCKED) is None
    together(nodes, "maintain")
    assert [mail.users for mail in one.hop.mail] == [["zoe"]]


def test_one_machine_has_the_night(nodes):
    assert sorted(said.split()[0] for said in together(nodes, "maintain", "--nightly")) == [
        "Digests",
        "Nothing",
    ]


def test_machines_in_any_two_time_zones_make_one_run_a_day(postgresql_home):
    with connect(postgresql_home) as connection:

        def claim_after(hours):
            connection.execute("UPDATE nightly_runs SET started_at = started_at - ?", (hours * 3600,))
            return site.claim_nightly_run(connection)

        for apart in (1, 11, 12, 13, 23):
            connection.execute("DELETE FROM nightly_runs")
            runs = [claim_after(hours) for hours in (24 - apart, apart) * 4]
            assert runs[2:].count(True) == 3
