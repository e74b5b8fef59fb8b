"""The milter, the pipe and a first start, on a machine that shares its database."""

from tests.nodes.conftest import BLOCKED, BLOCKED_DOMAIN
from tests.programs import milter
from tests.smtp.peers import MESSAGE


def test_the_milter_tags_what_it_cannot_hold(nodes, postgresql_server):
    node = nodes[0]
    node.run("block", "add", BLOCKED_DOMAIN)
    node.start()
    with postgresql_server.stopped():
        outcome = milter.send(node.milter, BLOCKED)
    assert outcome.refusal is None
    assert b"X-Spam-Flag: YES" in outcome.message


def test_the_pipe_gets_the_model_and_delivers_past_a_silent_database(sharing, postgresql_server):
    node = sharing[0]
    marked = node.run("filter", stdin=MESSAGE)
    assert "CLASSIFIER" in marked
    assert node.query("SELECT count(*) FROM history") == [(1,)]
    with postgresql_server.frozen():
        assert node.run("filter", stdin=MESSAGE) == marked


def test_a_daemon_starts_with_the_sites_model_whatever_its_copy_was(sharing):
    node = sharing[0]
    node.home.model.write_bytes(b"damaged")
    assert b"CLASSIFIER" in node.start().deliver("zoe", MESSAGE)
