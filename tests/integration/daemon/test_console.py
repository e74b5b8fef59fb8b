"""The console's process, and what `/metrics` and `/healthz` say of the others."""

import json
import os
import signal
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families
from starlette.requests import Request

from spamguard.console import app
from tests.integration.daemon.conftest import QUICK_TO_CALL_A_STALL, WITH_A_BROKEN_PARSER, fetch, patched
from tests.programs import CHECKOUT, LOOPBACK, free_port, spamguard, wait_until
from tests.support.classifier.models import switch_off_starter

SPAM = (CHECKOUT / "demo/mail/invoices-zh.eml").read_bytes().replace(b"\n", b"\r\n")
PASSED = 'messages_total{door="smtp",outcome="passed"}'


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def start(site, port):
    def start(**options):
        daemon = site.start("--console", f"{LOOPBACK}:{port}", **options)
        wait_until(lambda: "workers" not in health(port)[1]["problems"])
        return daemon

    return start


def health(port):
    status, text = fetch(port, "/healthz")
    return status, json.loads(text)


def metrics(port):
    lines = [line.rpartition(" ") for line in fetch(port, "/metrics").text.splitlines() if line[0] != "#"]
    return {name.removeprefix("spamguard_"): float(value) for name, _, value in lines}


def listening_ports(pid):
    held = {str(path.readlink()) for path in Path(f"/proc/{pid}/fd").iterdir()}
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    return {int(row[1][-4:], 16) for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in held}


def test_the_console_is_kept_apart_and_is_replaced(site, start, port):
    daemon = start()
    worker, console = site.workers()
    assert (listening_ports(worker), listening_ports(console)) == ({daemon.port}, {port})
    assert os.getpriority(os.PRIO_PROCESS, console) > os.getpriority(os.PRIO_PROCESS, worker)
    os.kill(console, signal.SIGSTOP)
    assert "X-Spam-Status" in site.deliver()
    os.kill(console, signal.SIGKILL)
    site.wait_for_log(f"console process {console} was killed")
    assert metrics(port)[PASSED] == 1
    assert worker in site.workers()


def test_the_console_alone_is_a_daemon_and_gets_reloads(home, sample_home, port):
    switch_off_starter(home)
    with spamguard.serve("--console", f"{LOOPBACK}:{port}", "--workers", 4, port=port) as daemon:
        assert health(port) == (200, {"status": "degraded", "problems": ["model"]})
        assert metrics(port)["workers"] == 0
        home.model.write_bytes(sample_home.model.read_bytes())
        wait_until(lambda: health(port) == (200, {"status": "ok", "problems": []}))
        home.settings.write_text("[ruined")
        wait_until(lambda: health(port)[1]["problems"] == ["reload"])
        assert daemon.stop() == 0


def test_counts_are_summed_over_workers_and_outlive_them(site, start, port, trained_home):
    start(workers=2)
    first, second, _ = site.workers()
    for paused in (first, second):
        os.kill(paused, signal.SIGSTOP)
        site.connect().send("bob", "eve", text=SPAM)
        os.kill(paused, signal.SIGCONT)
    for worker in (first, second):
        os.kill(worker, signal.SIGKILL)
    site.hop.on(".", "451 later")
    site.connect().send(expect=451)
    found = metrics(port)
    assert (found[PASSED], found[PASSED.replace("passed", "deferred")]) == (2, 1)
    assert found['verdicts_total{action="tag"}'] == 4
    assert (found['score_points_bucket{le="5.0"}'], found['score_points_bucket{le="+Inf"}']) == (1, 5)
    assert found['message_bytes_total{door="smtp"}'] > 2 * len(SPAM)
    assert (found["lost_processes_total"], found["model_loaded"]) == (2, 1)
    assert found['cpu_seconds_total{role="worker"}'] > 0


def test_the_metrics_are_well_formed_documented_and_name_nobody(site, start, port, trained_home):
    start(command=WITH_A_BROKEN_PARSER)
    site.deliver()
    text, manual = fetch(port, "/metrics").text, (CHECKOUT / "docs/monitoring.md").read_text()
    assert 'spamguard_unscanned_messages_total{reason="failed"} 1.0' in text
    assert "example" not in text
    assert LOOPBACK not in text
    for family in text_string_to_metric_families(text):
        assert family.name.startswith("spamguard_")
        assert f"`{family.name.removeprefix('spamguard_')}" in manual


def test_it_is_down_only_when_no_worker_serves(site, start, port, trained_home):
    start(workers=2, command=QUICK_TO_CALL_A_STALL)
    first, second, _ = site.workers()
    os.kill(first, signal.SIGSTOP)
    wait_until(lambda: health(port) == (200, {"status": "degraded", "problems": ["workers"]}))
    os.kill(second, signal.SIGSTOP)
    wait_until(lambda: health(port) == (503, {"status": "down", "problems": ["workers"]}))
    for worker in (first, second):
        os.kill(worker, signal.SIGCONT)
    wait_until(lambda: health(port)[1]["status"] == "ok")


def test_neither_needs_the_database(site, start, port, trained_home):
    trained_home.settings.write_text(f'[store]\nurl = "postgresql://{LOOPBACK}:{free_port()}/mail"')
    start(command=patched("spamguard.console.app", "MAX_DATABASE_LAG_SECONDS = 1"))
    site.deliver()
    wait_until(lambda: health(port) == (200, {"status": "degraded", "problems": ["database"]}))
    assert metrics(port)[PASSED] == 1
    assert metrics(port)["database_lag_seconds"] > 1


def test_what_a_proxy_forwards_is_refused(start, port, home):
    home.settings.write_text('[console]\nurl = "https://spam.example.com"')
    start()
    for path in ("/metrics", "/healthz"):
        for header in (
            ("X-Forwarded-For", LOOPBACK),
            ("X-Forwarded-Proto", "https"),
            ("Forwarded", "for=192.0.2.1"),
            ("X-Real-IP", "192.0.2.1"),
            ("Via", "1.1 proxy"),
            ("Host", "spam.example.com"),
        ):
            assert fetch(port, path, [header]).status == 403


def test_another_machine_is_refused_whatever_host_it_names():
    headers = [(b"host", LOOPBACK.encode())]
    request = Request({"type": "http", "path": "/metrics", "client": ("192.0.2.1", 1024), "headers": headers})
    assert app._metrics(request).status_code == 403
