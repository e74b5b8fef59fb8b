"""The database's versions and transactions, and the examples in it."""

import pytest

from spamguard.classifier.examples import Example, Examples
from spamguard.db.database import writing
from spamguard.errors import UserError
from spamguard.message.parse import parse
from spamguard.site import connect

MESSAGE = parse("From: 王 <wang@example.com>\nSubject: 发票\n\nSee http://a.example/\0".encode())


def example(is_spam, source="inbox"):
    return Example.of(MESSAGE, is_spam, source, 1.5)


def stored(home):
    with connect(home) as connection:
        return Examples(connection).all()


@pytest.mark.both_engines
def test_examples_come_back_whole_and_in_order(home):
    examples = {b"z": example(True), b"a": example(False, "caf\udce9'); DROP TABLE examples; --")}
    with connect(home) as connection:
        Examples(connection).put(examples)
    assert list(stored(home).items()) == list(examples.items())
    assert stored(home)[b"z"].message() == MESSAGE


@pytest.mark.both_engines
def test_putting_an_example_again_relabels_it(home):
    with connect(home) as connection:
        store = Examples(connection)
        store.put({b"a": example(False), b"b": example(False)})
        store.put({b"a": example(True, "junk")})
        assert store.counts() == (1, 1)
        assert store.all()[b"a"].source == "junk"


def test_the_state_is_private(home):
    home.folder.rmdir()
    with connect(home):
        assert [path for path in (home.folder, *home.folder.iterdir()) if path.stat().st_mode & 0o077] == []


def test_a_folder_that_we_did_not_make_keeps_its_mode(home):
    home.folder.chmod(0o755)
    with connect(home):
        assert [path for path in home.folder.iterdir() if path.stat().st_mode & 0o077] == []
    assert home.folder.stat().st_mode & 0o777 == 0o755


@pytest.mark.both_engines
def test_an_interrupted_write_leaves_nothing(home):
    with connect(home) as connection:
        store = Examples(connection)
        store.put({b"a": example(False)})
        store.set_word_counts([("agenda", 2, 0)])
        with pytest.raises(KeyboardInterrupt), writing(connection):
            store.clear()
            store.put({b"b": example(True)})
            store.set_word_counts([("casino", 0, 2)])
            raise KeyboardInterrupt
        assert list(store.all()) == [b"a"]
        assert list(store.word_counts(["agenda", "casino"])) == [("agenda", 2, 0)]


@pytest.mark.both_engines
def test_a_reader_does_not_wait_for_a_writer(home):
    with connect(home) as connection, writing(connection):
        Examples(connection).put({b"a": example(False)})
        assert stored(home) == {}


def test_a_later_releases_database_is_refused_and_left_alone(home):
    with connect(home) as connection:
        connection.execute(f"PRAGMA user_version = {connection.version + 1}")
    before = home.database.read_bytes()
    with pytest.raises(UserError, match="later release: upgrade"):
        stored(home)
    assert home.database.read_bytes() == before


def test_a_file_that_is_no_database_is_refused_and_left_alone(home):
    home.database.write_bytes(b"not a database" * 100)
    with pytest.raises(UserError, match="damaged"):
        stored(home)
    assert home.database.read_bytes() == b"not a database" * 100


def test_a_replaced_file_is_noticed(home):
    with connect(home) as connection:
        assert not connection.is_lost
        home.database.rename(home.folder / "elsewhere")
        assert connection.is_lost
        home.database.touch()
        assert connection.is_lost
