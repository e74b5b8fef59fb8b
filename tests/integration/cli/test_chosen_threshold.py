"""`config show` and `evaluate` go by a threshold that their `--user` has chosen."""

import json
import sqlite3
import tomllib
from contextlib import closing

import pytest

from spamguard.home import Home
from tests.programs import LOOPBACK, free_port
from tests.support.cli.commands import labelled, query, run, write_settings
from tests.support.training.samples import letters

ANN = "ann@example.com"


def shown():
    return tomllib.loads(run("config", "show", "--user", "Ann+news@example.com"))["user"][ANN]["tag_at"]


def test_config_show(any_home):
    assert shown() == 5
    run("profile", "threshold", "2.5", "--user", ANN)
    assert shown() == 2.5


def test_config_show_needs_neither_a_migration_nor_the_server(home):
    query(home, "DROP TABLE thresholds")
    with closing(sqlite3.connect(home.database)) as earlier:
        earlier.execute("PRAGMA user_version = 1")
    assert shown() == 5
    write_settings(Home(home.folder, f"postgresql://{LOOPBACK}:{free_port()}/mail"), "")
    assert shown() == 5


@pytest.mark.parametrize("mode", [(), ("--online", "--refit-every", 100)])
def test_evaluate(home, tmp_path, mode):
    mail = labelled(tmp_path, letters(24, False), letters(20, True))

    def report():
        return json.loads(run("evaluate", "--model", "bernoulli", "--json", "--user", ANN, *mode, *mail))

    write_settings(home, "policy.tag_at = 15.0")
    by_settings = report()
    write_settings(home, "")
    assert report() != by_settings
    run("profile", "threshold", "15", "--user", ANN)
    assert report() == by_settings
