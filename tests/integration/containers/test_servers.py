"""Containers and large messages, through the commands and the servers."""

import asyncio
import json
import threading

from benchmarks.documents import CONTAINERS, pdf, qr_code
from spamguard.child.process import CHILD
from spamguard.envelope import Envelope
from spamguard.pipeline import Pipeline
from spamguard.pipeline.delivery import Abilities
from spamguard.settings import Settings
from tests.integration.reports.test_long_mail import flagged, marked_by_milter
from tests.programs import PATIENCE, spamguard
from tests.support.attachments.samples import PROGRAM, carrying, mail, part
from tests.support.containers.files import LINK, TEXT
from tests.support.servers.site import all_servers

PHOTO = part(b"\xff\xd8\xff" + bytes(3_000_000), "filename=a.jpg")


def test_a_blocked_link_is_blocked_in_every_container(trained_home, tmp_path):
    spamguard.run("block", "add", "link:bad-shop.example", home=trained_home)
    parts = [part(qr_code(LINK)), *(one.part("Hello", LINK) for one in CONTAINERS.values())]
    paths = [tmp_path / f"{number}.eml" for number in range(len(parts))]
    for path, one in zip(paths, parts, strict=True):
        path.write_bytes(carrying(one))
    lines = spamguard.run("score", "--json", *paths, home=trained_home).stdout.splitlines()
    assert len(lines) == len(parts) and all("BLOCKED" in json.dumps(json.loads(line)) for line in lines)


def test_every_server_sees_past_a_large_photograph(trained_home):
    spamguard.run("block", "add", "link:bad-shop.example", home=trained_home)
    trained_home.settings.write_text("[policy]\ntag_at = 500.0")
    with all_servers(trained_home) as site:
        assert flagged(site, carrying(PHOTO, PHOTO)) == [False] * 3
        assert flagged(site, carrying(PHOTO, part(PROGRAM, "filename=invoice.pdf"), PHOTO)) == [True] * 3
        assert flagged(site, carrying(PHOTO, part(pdf("Hello", LINK)), PHOTO)) == [True] * 3


def test_what_the_milter_cannot_keep_is_a_finding(trained_home):
    trained_home.settings.write_text("[milter]\nmax_message_bytes = 65536")
    with all_servers(trained_home) as site:
        assert b"PARTLY_UNREAD" in marked_by_milter(site, carrying(part(bytes(100_000))))


def test_other_mail_flows_while_the_child_works(monkeypatch):
    asked, go_on, run = threading.Event(), threading.Event(), CHILD.run

    def held(*arguments, **options):
        asked.set()
        assert go_on.wait(PATIENCE)
        return run(*arguments, **options)

    async def both():
        pipeline, server = Pipeline(Settings(), None), Abilities("test")
        slow = asyncio.ensure_future(pipeline.handle(server, Envelope(), mail("a.pdf", pdf(TEXT, LINK))))
        await asyncio.to_thread(asked.wait, PATIENCE)
        await pipeline.handle(server, Envelope(), b"Subject: Lunch\n\nAt noon?\n")
        assert not slow.done()
        go_on.set()
        return await slow

    monkeypatch.setattr(CHILD, "run", held)
    assert LINK in asyncio.run(both()).verdicts[0].summary.links
