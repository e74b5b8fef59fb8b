"""All servers in one daemon: bad clients, limits, reloading and stopping."""

import signal
import struct

import pytest

from tests.programs import PATIENCE, free_port, is_listening, spamguard, wait_until
from tests.programs.milter import packet
from tests.support.servers.clients import answers_ping, connect, process_request, read_to_end
from tests.support.servers.site import LISTENING_SERVERS, all_servers

MARKED = b"X-Spam-Status: "
LONG_BODY = b"At noon?\r\n" * 2_000_000  # More than the system buffers for a connection.
BAD_PACKETS = [
    ("milter", struct.pack("!I", 2**32 - 1) + b"B"),
    ("milter", bytes(5)),
    ("milter", packet(b"O", b"short")),
    ("milter", b"EHLO client.example\r\n"),
    ("spamd", b"EHLO client.example\r\n\r\n"),
    ("spamd", b"CHECK SPAMC/1.5\r\nContent-length: many\r\n\r\n"),
    ("spamd", b"CHECK SPAMC/1.5\r\nUser: " + b"a" * 100_000),
]


def test_a_bad_packet_closes_its_own_connection_and_no_other(trained_home):
    with all_servers(trained_home) as site:
        others = site.begin_at_every_server()
        for server, bad in BAD_PACKETS:
            line = f"warning {server}: closed the connection from 127.0.0.1: "
            before = site.daemon.log.count(line)
            with connect(site.ports[server]) as connection:
                connection.sendall(bad)
                assert b"EX_OK" not in read_to_end(connection)
            assert site.daemon.log.count(line) == before + 1, bad[:50]
        assert all(MARKED in client.finish() for client in others)
        assert " error " not in site.daemon.log


def test_sigterm_lets_every_server_finish_its_message(trained_home):
    with all_servers(trained_home) as site:
        clients = site.begin_at_every_server()
        idle = site.connect("milter")
        site.daemon.process.terminate()
        assert read_to_end(idle.socket) == b""
        wait_until(lambda: not any(map(is_listening, site.ports.values())))
        assert all(MARKED in client.finish() for client in clients)
        assert site.daemon.process.wait(PATIENCE) == 0
        assert "the daemon is stopping" not in site.daemon.log  # Nobody had to be cut off.


def test_sigterm_waits_until_a_long_reply_has_been_read(trained_home):
    with all_servers(trained_home) as site, connect(site.ports["spamd"]) as connection:
        connection.sendall(process_request(b"Subject: Lunch\r\n\r\n" + LONG_BODY))
        site.wait_for_log("door=spamd")
        site.daemon.process.terminate()
        wait_until(lambda: not is_listening(site.ports["spamd"]))
        assert read_to_end(connection).endswith(LONG_BODY)


def test_a_client_that_leaves_a_long_reply_unread_loses_its_place(home):
    home.settings.write_text("[spamd]\nmax_connections = 1\nidle_timeout = 0.5\n")
    with all_servers(home) as site, connect(site.ports["spamd"]) as connection:
        connection.sendall(process_request(b"Subject: Lunch\r\n\r\n" + LONG_BODY))
        site.wait_for_log("door=spamd")
        wait_until(lambda: answers_ping(site.ports["spamd"]))
        assert len(read_to_end(connection)) < len(LONG_BODY)


def test_a_reload_reaches_every_server_and_drops_no_connection(trained_home):
    with all_servers(trained_home) as site:
        clients = site.begin_at_every_server()
        trained_home.settings.write_text("[policy]\ntag_at = 77.0\n")
        site.daemon.process.send_signal(signal.SIGHUP)
        for server in LISTENING_SERVERS:
            wait_until(lambda server=server: b"required=77.0" in site.marks_from(server))
        assert all(MARKED in client.finish() for client in clients)


def test_status_names_every_server(trained_home):
    with all_servers(trained_home) as site:
        site.marks_from("spamd")
        wait_until(lambda: "running as" in spamguard.run("status", check=False).stdout)
        report = spamguard.run("status").stdout
    assert all(f"{server} on 127.0.0.1:{port}" in report for server, port in site.ports.items())


def test_only_allowed_networks_are_served(home):
    home.settings.write_text('[spamd]\nallowed_networks = ["127.0.0.2"]\n')
    with all_servers(home) as site:
        assert answers_ping(site.ports["spamd"], source="127.0.0.2")
        assert not answers_ping(site.ports["spamd"], source="127.0.0.3")
        site.wait_for_log("from 127.0.0.3: it is not in allowed_networks")


@pytest.mark.parametrize("server", ["milter", "spamd"])
def test_listening_beyond_loopback_needs_allowed_networks(server):
    result = spamguard.run("serve", f"--{server}", f"*:{free_port()}", check=False)
    assert result.returncode == 1
    assert f"list your mail servers in [{server}]" in result.stderr


def test_a_client_beyond_max_connections_is_turned_away_until_there_is_room(home):
    home.settings.write_text("[spamd]\nmax_connections = 1\n")
    with all_servers(home) as site:
        first = site.connect("spamd")
        first.begin()
        assert not answers_ping(site.ports["spamd"])
        site.wait_for_log("max_connections is reached")
        assert MARKED in first.finish()
        assert answers_ping(site.ports["spamd"])


@pytest.mark.parametrize("server", ["milter", "spamd"])
def test_a_silent_client_is_dropped(home, server):
    home.settings.write_text(f"[{server}]\nidle_timeout = 0.05\n")
    with all_servers(home) as site, connect(site.ports[server]) as connection:
        assert read_to_end(connection) == b""
        site.wait_for_log(f"{server}: closed the connection from 127.0.0.1: timed out")
