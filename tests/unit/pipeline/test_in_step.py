"""Whatever befalls one message of a batch, the others get their own verdicts without waiting for it."""

import asyncio

import pytest

from spamguard import pipeline as module
from spamguard.checks.check import Check
from spamguard.envelope import Envelope
from spamguard.pipeline import Pipeline
from spamguard.pipeline.delivery import Abilities
from spamguard.site import settings_of
from spamguard.verdict import Finding
from tests.programs import PATIENCE


class BySubject(Check):
    async def message(self, scan, judgements):
        assert scan.batch.has_several
        match subject := scan.message.subject:
            case "slow":
                await asyncio.Event().wait()
            case "faulty":
                raise RuntimeError
            case "cancelled":
                asyncio.current_task().cancel()
        return [[Finding(subject, 0.0, "")]]


@pytest.mark.parametrize("trouble", ["slow", "faulty", "cancelled"])
def test_one_message_in_trouble_leaves_the_others_alone(monkeypatch, trouble):
    monkeypatch.setattr(module, "CHECKS", [BySubject])
    pipeline = Pipeline(settings_of(), None)

    async def main():
        raws = [f"Subject: {subject}\n\nHello\n".encode() for subject in ("a", trouble, "b")]
        first, _, last = [
            asyncio.create_task(pipeline.handle(Abilities("test"), Envelope(), r)) for r in raws
        ]
        return await asyncio.gather(first, last)

    outcomes = asyncio.run(asyncio.wait_for(main(), PATIENCE))
    assert [[one.name for one in outcome.verdicts[0].findings] for outcome in outcomes] == [["a"], ["b"]]
