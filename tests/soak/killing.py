"""Running a command again and again, with a SIGKILL at each of the moments when it changes its state folder.

A moment is just before a statement that writes, a commit, or a step in replacing a file. A statement that
is repeated within a transaction counts once.
"""

import itertools
import multiprocessing
import os
import re
import shutil
import signal
import sqlite3
import sys
from pathlib import Path

from click.testing import CliRunner

from spamguard.cli import main
from spamguard.home import Home
from tests.programs import PATIENCE

_WRITING = re.compile(r"\s*(?:COMMIT|PRAGMA user_version =|(?:INSERT|DELETE|UPDATE|CREATE|ALTER)\b[^('=]*)")
_FILE_EVENTS = {"os.rename", "os.remove"}

# Forked from a process that has done the slow imports, and has none of the tests' threads.
_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    [
        __name__,
        "spamguard.cli.maintain",
        "spamguard.checks.registry",
        "spamguard.training.upkeep",
        "sklearn.svm",
    ]
)


def killed_at_each_moment(home, scratch, *arguments):
    """Each killed run's own copy of `home`. When there are no more, the command has run on `home` itself."""
    for moment in itertools.count():
        copy = Home(shutil.copytree(home.folder, scratch / f"killed-{moment}"))
        if not _is_killed(copy, moment, arguments):
            break
        yield copy
        shutil.rmtree(copy.folder)
    shutil.rmtree(home.folder)
    copy.folder.rename(home.folder)


def _is_killed(home, moment, arguments):
    process = _forks.Process(target=_run, args=[home, moment, list(map(str, arguments))], daemon=True)
    process.start()
    process.join(PATIENCE)
    assert process.exitcode in (0, -signal.SIGKILL)
    return bool(process.exitcode)


def _run(home, last_moment, arguments):
    moments, seen, connect = itertools.count(), set(), sqlite3.connect

    def pass_moment():
        if next(moments) == last_moment:
            os.kill(os.getpid(), signal.SIGKILL)

    def on_statement(sql):
        if (writing := _WRITING.match(sql)) and writing[0] not in seen:
            seen.add(writing[0])
            if writing[0] == "COMMIT":
                seen.clear()
            pass_moment()

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(on_statement)
        return connection

    def on_event(event, details):
        if event in _FILE_EVENTS and Path(details[0]).exists():
            pass_moment()

    sqlite3.connect = traced
    sys.addaudithook(on_event)
    os.environ["SPAMGUARD_HOME"] = str(home.folder)
    sys.exit(CliRunner().invoke(main, arguments, catch_exceptions=False).exit_code)
