"""The milter and spamd servers keep only so much of large messages, and no account gets a whole server."""

import os
import pwd
import zlib
from contextlib import ExitStack

import pytest

from spamguard.servers import ROOM_FOR_ALL, SMALL_MESSAGE_BYTES
from spamguard.servers.spamd import MAX_REPORTS_PER_ACCOUNT
from tests.integration.quarantine.conftest import listed
from tests.integration.reports.conftest import public  # noqa: F401
from tests.programs import LOOPBACK, free_port, milter, spamguard, wait_until
from tests.support.servers.clients import MilterClient, answers_ping, connect, process_request, read_to_end
from tests.support.smtp.peers import MESSAGE

LIMIT = 2 * SMALL_MESSAGE_BYTES
LARGE = MESSAGE + (b"x" * 998 + b"\r\n") * (LIMIT // 1000 - 1)


def is_discarded(client):
    client.put(b"E")
    return client.get() == b"d"


def test_the_milter_tags_what_it_has_no_room_to_keep(trained_home):
    trained_home.settings.write_text(
        f"milter.max_message_bytes = {LIMIT}\n[policy]\ntag_at = -1000.0\nquarantine_at = -999.0"
    )
    port = free_port()
    with spamguard.serve("--milter", f"{LOOPBACK}:{port}", port=port), ExitStack() as stack:
        *first, last = clients = [stack.enter_context(MilterClient(port)) for _ in range(ROOM_FOR_ALL + 1)]
        for client in clients:
            milter.Client.begin(client, LARGE, "ann@example.com")
        assert b"X-Spam-Flag: YES" in last.finish()
        assert all(map(is_discarded, first))
        milter.Client.begin(last, LARGE, "ann@example.com")
        assert is_discarded(last)
    assert [copy["size"] for copy in listed()] == [len(LARGE)] * len(clients)


def test_spamd_defers_what_it_has_no_room_for(home, public):  # noqa: F811
    home.settings.write_text(f"spamd.max_message_bytes = {LIMIT}")
    path, packed = public / "spamd", zlib.compress(LARGE)

    def ask(request):
        with connect(path) as client:
            client.sendall(request)
            return read_to_end(client)

    inflating = b"CHECK SPAMC/1.5\r\nCompress: zlib\r\nContent-length: %d\r\n\r\n%b" % (len(packed), packed)
    with spamguard.serve("--spamd", path, port=path):
        with ExitStack() as stack:
            for _ in range(ROOM_FOR_ALL):
                # A reply that is left unread keeps its room.
                client = stack.enter_context(connect(path))
                client.sendall(process_request(LARGE))
                assert client.recv(1) == b"S"
            assert b"EX_TEMPFAIL" in ask(inflating)
            assert b"EX_OK" in ask(process_request(MESSAGE))
        wait_until(lambda: b"EX_OK" in ask(inflating))


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can connect as another account")
def test_one_account_cannot_take_the_report_server(home, public):  # noqa: F811
    home.settings.write_text('reports.socket_mode = "0666"')
    path = public / "reports"
    with spamguard.serve("--reports", path, port=path) as daemon, ExitStack() as stack:
        os.seteuid(pwd.getpwnam("nobody").pw_uid)
        try:
            clients = [stack.enter_context(connect(path)) for _ in range(MAX_REPORTS_PER_ACCOUNT + 1)]
        finally:
            os.seteuid(0)
        assert read_to_end(clients[-1]) == b""
        assert daemon.log.count("reports under way already") == 1
        assert answers_ping(path)
