"""Costly mail is answered under a memory cap, and idle clients shut no server."""

import email
import struct
from contextlib import ExitStack

import pytest

from benchmarks.shapes import SHAPES
from spamguard.message.edit import MAX_FIELDS_READ, MAX_HEADER_BYTES
from spamguard.servers.pipe import mark_stored
from spamguard.settings import MarkSettings
from spamguard.verdict import Action, Summary, Verdict
from tests.programs import LOOPBACK, free_port, require, spamguard, wait_until
from tests.support.policy.marking import edits
from tests.support.servers.clients import connect, process_request, read_to_end
from tests.support.servers.site import LISTENING_SERVERS, Site

VERDICT = Verdict(Action.ACCEPT, 0.0, 5.0, summary=Summary(authserv_ids=("mx.example",)))


@pytest.fixture
def process(trained_home):
    """Has a message marked by a daemon with 512 MiB of address space."""
    trained_home.settings.write_text("policy.tag_at = 50\nsigns.max_points = 100")  # Signs are sought.
    port, capped = free_port(), (require("prlimit"), f"--as={2**29}", *spamguard.COMMAND)

    def marked(message):
        with connect(port) as client:
            client.sendall(process_request(message))
            return read_to_end(client).partition(b"\r\n\r\n")[2]

    with spamguard.serve("--workers=1", f"--spamd={LOOPBACK}:{port}", port=port, command=capped):
        yield marked


def test_every_costly_shape_is_judged_and_comes_back(process):
    for shapes in SHAPES.values():
        for name, shape in shapes.items():
            message = shape.of_size(2**17)
            status, _, rest = process(message).partition(b"X-Spam-Level")
            assert b"X-Spam-Status: " in status and b"UNSCANNED" not in status, name
            assert b"CHECK_FAILED" not in status and rest.endswith(message[-7:]), name


def test_spamd_edits_only_whole_fields_of_a_huge_header(process):
    beyond = b"X-Spam-Flag: YES" + b"\n more" * (MAX_HEADER_BYTES // 6) + b"\nTo: bob\n\ntext\n"
    assert process(b"X-Spam-Flag: YES\n" + beyond).split(b"\n", 2)[2] == beyond
    assert process(beyond).split(b"\n", 2)[2] == beyond


@pytest.mark.parametrize("before", [b"To: a", b"X-Spam: a\r\r\nTo: a"])
@pytest.mark.parametrize("field", [b"Authentication-Results: mx.example; dmarc=pass", b"x-spam-flag: YES"])
def test_a_bare_cr_hides_no_forged_field(before, field):
    body = b"\n\nquoted\r" + field + b"\n"
    marked = mark_stored(before + b"\r" + field + body, edits(VERDICT, MarkSettings()))
    assert email.message_from_bytes(marked).keys() == ["X-Spam-Status", "X-Spam-Level", "To"]
    assert marked.endswith(b"To: a " + field + body)


def test_results_beyond_the_limit_are_removed_unread():
    field = b"Authentication-Results: other.example; none\n"
    assert (
        mark_stored(field * 2 * MAX_FIELDS_READ, edits(VERDICT, MarkSettings())).count(field)
        == MAX_FIELDS_READ
    )


@pytest.mark.parametrize("server", LISTENING_SERVERS)
def test_an_idle_client_gives_way_at_a_full_server(home, server):
    home.settings.write_text(f"{server.replace('smtp', 'relay')}.max_connections = 1")
    with ExitStack() as stack:
        site = Site(stack, home)

        def is_served_in_anothers_place():
            try:
                assert b"X-Spam-Status" in site.marks_from(server)
            except (AssertionError, OSError, struct.error):
                return False
            if "the slowest" not in site.daemon.log:  # The idle one came before the last had quite left.
                stack.enter_context(connect(site.ports[server])).sendall(b"\0")
                return False
            return True

        wait_until(is_served_in_anothers_place)
