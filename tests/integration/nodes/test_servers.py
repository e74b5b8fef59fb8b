"""The milter, the pipe and a first start, on a machine that shares its database."""

from spamguard.home import Home
from spamguard.pipeline import local_copies as list_copy
from tests.integration.nodes.conftest import BLOCKED, BLOCKED_DOMAIN, TAG
from tests.programs import milter, spamguard, wait_until
from tests.support.classifier.models import switch_off_starter
from tests.support.cli.commands import write_settings
from tests.support.smtp.peers import MESSAGE


def test_the_milter_tags_what_it_cannot_hold(nodes, postgresql_server):
    node = nodes[0]
    node.run("block", "add", BLOCKED_DOMAIN)
    node.start()
    with postgresql_server.stopped():
        outcome = milter.send(node.milter, BLOCKED)
    assert outcome.refusal is None
    assert TAG in outcome.message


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


def test_a_start_while_the_database_is_away_heeds_the_lists_and_chosen_thresholds(nodes, postgresql_server):
    node, other = nodes
    switch_off_starter(node.home)
    node.home.settings.write_text(node.home.settings.read_text() + "\n[console]\nusers_overrule = true\n")
    other.run("block", "add", BLOCKED_DOMAIN)
    node.start()
    other.run("allow", "add", f"eve@{BLOCKED_DOMAIN}", "--user", "zoe@example.com")
    other.run("profile", "threshold", "9", "--user", "zoe@example.com")
    wait_until(lambda: list_copy.load(node.home)[1].by_user)
    node.daemon.stop()
    with postgresql_server.stopped():
        node.start()
        assert TAG in node.deliver("bob", BLOCKED)
        assert b"X-Spam-Status: No, score=-2.0 required=9.0" in node.deliver("zoe", BLOCKED)
    other.run("block", "remove", BLOCKED_DOMAIN)
    wait_until(lambda: TAG not in (node.deliver("bob", BLOCKED) or TAG))


def test_a_machine_keeps_a_private_copy_of_the_keys_in_use(nodes):
    """The soak run shows that it signs with them."""
    node, other = nodes
    node.start()
    other.run("dkim", "create", "example.com", "--selector", "first")
    wait_until(lambda: list_copy.load(node.home)[2].of("example.com"))
    assert not node.home.list_copy.stat().st_mode & 0o077
    other.run("dkim", "remove", "example.com", "first")
    wait_until(lambda: not list_copy.load(node.home)[2].by_domain)


def test_the_pipe_uses_its_copy_of_the_lists_and_delivers_despite_a_damaged_one(nodes, postgresql_server):
    node = nodes[0]
    node.run("block", "add", BLOCKED_DOMAIN)
    marked = node.run("filter", stdin=BLOCKED)
    assert TAG.decode() in marked
    with postgresql_server.stopped():
        assert node.run("filter", stdin=BLOCKED) == marked
        node.home.list_copy.write_bytes(b"damaged")
        assert node.run("filter", stdin=BLOCKED).endswith(BLOCKED.decode())


def test_the_pipe_heeds_the_lists_when_the_server_has_no_connection_to_spare(home, postgresql_server):
    url = postgresql_server.new_database()
    write_settings(Home(home.folder, url), "")
    spamguard.run("block", "add", BLOCKED_DOMAIN)
    spamguard.run("filter", stdin=BLOCKED)
    postgresql_server.administer(f"ALTER DATABASE {url.rpartition('/')[2]} CONNECTION LIMIT 1")
    result = spamguard.run("filter", stdin=BLOCKED)
    assert "too many connections" in result.stderr
    assert TAG.decode() in result.stdout
