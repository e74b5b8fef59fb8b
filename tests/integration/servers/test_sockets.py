"""Where a server can listen: the spellings of an address, IPv6, and the life of a Unix socket."""

import grp
import os
import signal
import socket
import stat
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spamguard.settings.address import listening_address
from tests.programs import LOOPBACK, free_port, is_listening, spamguard, wait_until
from tests.support.servers.clients import MilterClient, answers_ping, connect

SPELLINGS = {
    "127.0.0.1:11332": ["inet:127.0.0.1:11332", "inet:11332@127.0.0.1", " 127.0.0.1 11332 "],
    "[::1]:11332": ["inet:[::1]:11332", "inet6:11332@::1", "INET6:11332@[::1]", "::1 11332"],
    "localhost:783": ["inet:LocalHost:783", "inet:783@localhost"],
    "0.0.0.0:11332": ["*:11332", "*v4:11332"],
    "[::]:11332": ["*v6:11332"],
    "local:783": [],  # A host of that name.
    "/run/a b/milter": ["unix:/run/a b/milter", "local:/run/a b/milter", "UNIX:/run/a b/milter"],
}


@pytest.fixture
def path():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own can be too long for a socket.
        yield Path(folder, "socket")


def serve(path, *arguments):
    return spamguard.serve("--spamd", f"unix:{path}", *arguments, port=path)


def refusal(*arguments):
    result = spamguard.run("serve", *arguments, check=False)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    return line


@pytest.mark.parametrize("plain", SPELLINGS)
def test_an_address_may_be_pasted_from_another_program(plain):
    assert {str(listening_address(text)) for text in [plain, *SPELLINGS[plain]]} == {plain}


@pytest.mark.parametrize("text", ["", "783", "unix:private/milter", "inet:99999@::1", "/a\0", "/a mode=0660"])
def test_other_addresses_are_refused_with_advice(text):
    with pytest.raises(ValueError, match=r"write it like|set socket_mode"):
        listening_address(text)


@given(st.lists(st.sampled_from(["inet:", "unix:", "/", "@", ":", "[", "]", "::1", "a", "25", "*", " "])))
def test_an_address_that_we_print_reads_back_the_same(pieces):
    try:
        address = listening_address("".join(pieces))
    except ValueError:
        return
    assert listening_address(str(address)) == address


def test_ipv6():
    port = free_port()
    try:
        socket.create_server(("::1", port), family=socket.AF_INET6).close()
    except OSError:
        pytest.xfail("this machine has no IPv6 loopback address")
    with spamguard.serve("--milter", f"{LOOPBACK}:{port}", "--spamd", f"[::1]:{port}", port=port) as daemon:
        wait_until(lambda: "serving spamd" in daemon.log)
        assert answers_ping(("::1", port))


def test_a_socket_is_private_by_default_and_removed_at_exit(path):
    with spamguard.serve("--milter", path, port=path), closing(MilterClient(path)) as client:
        client.begin()
        assert b"X-Spam-Status" in client.finish()
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert not path.exists()


@pytest.mark.parametrize(("setting", "mode"), [("", 0o660), ('socket_mode = "666"', 0o666)])
def test_a_socket_gets_the_chosen_group_and_mode(home, path, setting, mode):
    group = grp.getgrnam("mail") if os.geteuid() == 0 else grp.getgrgid(os.getgid())
    home.settings.write_text(f'[spamd]\nsocket_group = "{group.gr_name}"\n{setting}')
    with serve(path):
        assert (path.stat().st_gid, stat.S_IMODE(path.stat().st_mode)) == (group.gr_gid, mode)


def test_a_new_mode_is_said_to_need_a_restart(home, path):
    with serve(path) as daemon:
        home.settings.write_text('[spamd]\nsocket_mode = "0666"')
        wait_until(lambda: "the change to [spamd] socket_mode needs a restart" in daemon.log)


def test_the_socket_outlives_a_worker(path):
    with serve(path) as daemon:
        assert answers_ping(path)
        pid = daemon.process.pid
        worker = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
        os.kill(worker, signal.SIGTERM)
        wait_until(lambda: not Path(f"/proc/{worker}").exists())
        assert answers_ping(path)


def test_a_stale_socket_is_replaced(path):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))
    with serve(path):
        assert answers_ping(path)


def test_a_live_socket_is_left_alone(path):
    with socket.create_server(str(path), family=socket.AF_UNIX):
        assert "stop the program that uses it" in refusal("--spamd", path)
        connect(path).close()


def test_a_file_is_left_alone(path):
    path.write_text("precious")
    assert "it is not a socket" in refusal("--spamd", path)
    assert path.read_text() == "precious"


def test_a_successor_keeps_its_socket(path):
    with serve(path) as first:
        path.unlink()
        with serve(path):
            first.stop()
            assert is_listening(path)


def test_a_failed_start_says_why_and_leaves_no_socket(home, path):
    assert "make its folder first" in refusal("--milter", path, "--spamd", path.parent / "missing/socket")
    assert "choose a shorter one" in refusal("--milter", path.with_name("s" * 200))
    home.settings.write_text('[milter]\nsocket_group = "no such group"')
    assert "correct socket_group" in refusal("--milter", path)
    assert not path.exists()
