"""The overview in real Chromium, while a real daemon has real faults."""

import os
import signal
import socket
import time

import pytest
from playwright.sync_api import expect

from spamguard.durations import when
from tests.integration.daemon.conftest import QUICK_TO_CALL_A_STALL, site  # noqa: F401
from tests.integration.daemon.test_console import SPAM
from tests.programs import LOOPBACK, PATIENCE, free_port, spamguard
from tests.support.console.mail import ANN, add_settings
from tests.support.console.site import POSTMASTER, served

IN_ORDER = "Everything is in order"


@pytest.fixture
def console(home):
    """The test starts the daemon that serves it."""
    with served(home, free_port()) as console:
        yield console


def flag(console):
    return "--console", f"{LOOPBACK}:{console.port}"


def wait_for(page, words, selector="#health .notice"):
    """Loads the overview until it says so, and returns all that it says there."""
    deadline = time.monotonic() + PATIENCE
    while True:
        page.goto("/overview")
        if words in (shown := "\n".join(page.locator(selector).all_inner_texts())):
            return shown
        assert time.monotonic() < deadline, page.inner_text("main")
        time.sleep(0.2)


def test_each_fault_is_named_at_the_top_until_it_is_over(browse, console, home, site):  # noqa: F811
    add_settings(home, "[marks]\nshadow = true\n")  # Spam counts as such though it is delivered.
    daemon = site.start(*flag(console), command=QUICK_TO_CALL_A_STALL)
    page, chinese = browse(POSTMASTER), browse(POSTMASTER, locale="zh-CN")
    wait_for(page, IN_ORDER, "#health h2")
    assert "none in the last" in wait_for(page, "no login is stopped", ".glance")

    before = time.time()
    site.connect().send("ann", text=SPAM)
    wait_for(page, "1 (100.0%)", "#spam")
    shown = wait_for(page, "Last mail", ".glance")
    assert when(before) in shown or when(time.time()) in shown

    worker, _ = site.workers()
    os.kill(worker, signal.SIGSTOP)
    wait_for(page, f"process {worker} has stopped serving")
    wait_for(chinese, f"进程 {worker} 已停止响应")
    os.kill(worker, signal.SIGCONT)
    wait_for(page, IN_ORDER, "#health h2")

    good = home.settings.read_text()
    add_settings(home, "[policy]\ntag_att = 4\n")
    wait_for(page, "did you mean tag_at?; until the file is corrected")
    wait_for(chinese, "设置文件有误")
    home.settings.write_text(good)
    wait_for(page, IN_ORDER, "#health h2")

    site.hop.close()
    shown = wait_for(page, "Connection refused; mail is deferred until that server runs")
    expect(page.locator("#health h2")).to_have_text("1 problem needs you")
    expect(page.locator("#health .problem.notice")).to_be_in_viewport()
    assert shown.removeprefix("Next hop ") in spamguard.run("status", check=False).stdout
    wait_for(chinese, "请启动该服务器")

    user = browse(ANN)
    assert user.goto("/overview").status == 403
    assert not user.locator("#health").count()
    assert "Traceback" not in daemon.log


def test_the_page_does_not_wait_for_a_next_hop_that_hangs(browse, console):
    with (
        socket.create_server((LOOPBACK, 0)) as silent,
        spamguard.relay(silent.getsockname()[1], *flag(console)),
    ):
        page = browse(POSTMASTER)
        wait_for(page, "Next hop no answer yet")  # So the page came before the probe had ended.
        wait_for(page, "gave no answer in 5 s; mail is deferred")


def test_a_console_of_its_own_sees_the_daemon_stop(browse, console, home, site, tmp_path):  # noqa: F811
    add_settings(home, "")
    (named := tmp_path / "console.toml").write_text(home.settings.read_text())
    with spamguard.serve(*flag(console), port=console.port, command=(*spamguard.COMMAND, "--config", named)):
        page, daemon = browse(POSTMASTER), site.start()
        wait_for(page, IN_ORDER, "#health h2")
        daemon.stop()
        wait_for(page, "no daemon on this machine takes mail")

        daemon = site.start()
        wait_for(page, IN_ORDER, "#health h2")
        daemon.process.kill()
        daemon.process.wait()
        wait_for(page, f"process {daemon.process.pid} was killed; run spamguard serve again")

        named.write_text("[ruined")
        wait_for(page, f"Settings {named}: not valid TOML")
