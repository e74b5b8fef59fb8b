"""One model for the site, whichever machine made it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from spamguard.classifier import live_models as models
from spamguard.classifier.model import Model
from spamguard.pipeline.local_copies import SharedModel
from spamguard.site import connect
from tests.programs import PATIENCE, spamguard, wait_until
from tests.support.smtp.peers import MESSAGE

UNSCANNED = b"X-Spam-Unscanned"


def version(node):
    return Model.load(node.home.model).about.version


def test_training_and_rollback_on_one_reach_the_others_daemon(sharing, sample_home):
    one, other = sharing
    first = Model.load(sample_home.model).about.version
    other.start()
    wait_until(lambda: UNSCANNED not in other.deliver("zoe", MESSAGE))
    loads = other.daemon.log.count("loaded the model")
    one.run("train", "--ham", spamguard.HAM, "--spam", spamguard.SPAM, "--model", "bernoulli")
    second = version(one)
    wait_until(lambda: other.daemon.log.count("loaded the model") > loads)
    assert version(other) == second != first
    assert "nothing new to learn" in other.run("maintain")
    other.run("model", "rollback")
    assert version(other) == first
    assert [line.split()[1] for line in one.run("model", "list").splitlines()[1:]] == [first, second]


def test_a_command_gets_the_model_and_a_daemon_starts_on_the_copy(sharing, postgresql_server):
    node = sharing[0]
    scored = node.run("score", "-", stdin=MESSAGE)
    with postgresql_server.stopped():
        assert node.run("score", "-", stdin=MESSAGE) == scored
        assert UNSCANNED not in node.start().deliver("zoe", MESSAGE)


@pytest.mark.parametrize("spoil", [lambda path: path.unlink(), lambda path: path.write_bytes(b"damaged")])
def test_a_lost_copy_is_fetched_again(sharing, sample_home, spoil):
    home = sharing[0].home
    following = SharedModel(home)
    with connect(home) as connection:
        following.follow(connection)
        following.follow(connection)
        spoil(home.model)
        following.follow(connection)
    assert home.model.read_bytes() == sample_home.model.read_bytes()


def test_a_model_of_another_release_does_not_replace_the_copy(sharing, sample_home, caplog):
    node = sharing[0]
    following = SharedModel(node.home)
    with connect(node.home) as connection:
        following.follow(connection)
        connection.execute("UPDATE shared_models SET checksum = ?, content = ?", (b"new", b"a later format"))
        for _ in range(3):
            following.follow(connection)
    assert node.home.model.read_bytes() == sample_home.model.read_bytes()
    assert caplog.text.count("run the same release on every machine") == 1


def test_a_previous_model_that_only_one_folder_has_is_not_the_sites(sharing, sample_home):
    home = sharing[0].home
    models.previous_path(home).write_bytes(sample_home.model.read_bytes())
    assert "no previous model" in spamguard.run("model", "rollback", home=home, check=False).stderr


def test_one_machine_trains_at_a_time(nodes):
    one, other = nodes
    entered = threading.Event()

    def train_on_the_other():
        with connect(other.home) as theirs, models.turn(other.home, theirs):
            entered.set()

    with connect(one.home) as ours, ThreadPoolExecutor(1) as pool:
        with models.turn(one.home, ours):
            pool.submit(train_on_the_other)
            assert not entered.wait(0.3)
        assert entered.wait(PATIENCE)
