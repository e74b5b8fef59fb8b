"""Starting, stopping and losing the daemon's processes."""

import os
import signal
import socket
import sys
import threading
from pathlib import Path

import pytest

from tests.programs import LOOPBACK, PATIENCE, free_port, is_listening, spamguard, wait_until


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def refusal(*arguments):
    result = spamguard.run("serve", *arguments, check=False)
    assert result.returncode != 0
    [line] = result.stderr.splitlines()
    return line


def flags(port):
    return "--smtp", f"{LOOPBACK}:{port}", "--next-hop", f"{LOOPBACK}:{free_port()}"


def test_a_port_in_use():
    with socket.create_server((LOOPBACK, 0)) as taken:
        assert "choose another port" in refusal(*flags(taken.getsockname()[1]))


def test_a_damaged_model_at_the_start(home):
    home.model.write_bytes(b"not a model")
    assert str(home.model) in refusal(*flags(free_port()))


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ((), "nothing to serve"),
        (("--smtp", "25"), "HOST:PORT"),
        (("--smtp", "127.0.0.1:10025"), "--next-hop"),
    ],
)
def test_flags_that_cannot_work(arguments, complaint):
    assert complaint in refusal(*arguments)


def test_a_dead_worker_is_replaced(site):
    site.start(workers=2)
    victim, survivor = site.workers()
    os.kill(victim, signal.SIGKILL)
    wait_until(lambda: len(set(site.workers()) - {victim}) == 2)
    assert survivor in site.workers()
    assert "X-Spam-Status" in site.deliver()
    assert f"worker {victim} was killed by signal 9" in site.daemon.log


def test_workers_that_keep_dying_are_started_ever_more_slowly(site):
    site.start()
    for deaths in range(1, 4):
        os.kill(wait_until(site.workers)[0], signal.SIGKILL)
        site.wait_for_log("starting another", deaths)
    assert [line.rpartition(" in ")[2] for line in site.daemon.log.splitlines()[-3:]] == [
        "0 s",
        "0.25 s",
        "0.5 s",
    ]
    assert "X-Spam-Status" in site.deliver()


def test_no_worker_outlives_the_supervisor(site):
    daemon = site.start(workers=3)
    workers = site.workers()
    daemon.process.kill()
    wait_until(lambda: all(map(is_gone, workers)))
    assert not is_listening(daemon.port)


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGTERM), (os.killpg, signal.SIGINT)],
    ids=["kill", "service manager", "Ctrl-C"],
)
def test_stopping_finishes_transactions_in_flight(site, send, number):
    daemon = site.start()
    idle, writing, waiting, slow_hop = site.connect(), site.connect(), site.connect(), threading.Event()
    site.hop.on(".", slow_hop)
    waiting.send(expect=None)
    wait_until(lambda: "." in site.hop.commands)
    writing.envelope()
    send(daemon.process.pid, number)
    idle.hear(421)
    wait_until(lambda: not is_listening(daemon.port))
    writing.data()
    slow_hop.set()
    waiting.hear(250)
    assert daemon.process.wait(PATIENCE) == 0
    assert len(site.hop.mail) == 2
    assert " error " not in daemon.log


@pytest.mark.parametrize("redirection", ["2>&-", "2>/dev/full"])
def test_mail_flows_without_a_log(site, redirection):
    site.start(command=("sh", "-c", f'exec "$@" {redirection}', "sh", *spamguard.COMMAND))
    assert "X-Spam-Status" in site.deliver()
    assert site.daemon.stop() == 0


def test_serving_imports_nothing_heavy(site, trained_home):
    daemon = site.start(command=(sys.executable, "-X", "importtime", "-m", "spamguard"))
    assert "UNSCANNED" not in site.deliver()
    imported = {line.rpartition("|")[2].strip() for line in daemon.log.splitlines()}
    assert "uvloop" in imported
    assert not imported & {"sklearn", "scipy", "sqlite_utils", "rich", "psycopg"}
    assert not imported & {"starlette", "jinja2", "uvicorn", "prometheus_client"}
