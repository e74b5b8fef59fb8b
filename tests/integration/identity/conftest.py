from types import SimpleNamespace

import pytest

from spamguard.envelope import Envelope, Via
from spamguard.outcome import Outcome
from spamguard.pipeline import Pipeline
from spamguard.site import load_settings
from tests.programs import unbound
from tests.support.classifier.models import StubModel
from tests.support.identity.site import ANN, FAILING, records, settings
from tests.support.policy.marking import mark


@pytest.fixture(scope="package")
def dns():
    with unbound.serve(records(), **FAILING) as server:
        yield server


@pytest.fixture
def judge(home, dns, monkeypatch):
    def judge(
        raw,
        address,
        sender="sales@shop.example",
        *,
        more="",
        classifier=None,
        via=Via.MILTER,
        seconds=10,
        to=ANN,
    ):
        home.settings.write_text(settings(dns, more, seconds))
        with monkeypatch.context() as patch:
            patch.delenv("SPAMGUARD_OFFLINE")
            pipeline = Pipeline.open(home, load_settings(home, None))
            if classifier is not None:
                pipeline = Pipeline(pipeline.settings, StubModel(classifier), pipeline.stored)
            pipeline = pipeline.online()
        envelope = Envelope(sender, (to,), address, "out.example", via=via)
        [verdict] = pipeline.scan(envelope, raw)
        return SimpleNamespace(
            action=verdict.action,
            outcome=Outcome("milter", envelope, len(raw), [verdict]),
            points={finding.name: finding.points for finding in verdict.findings},
            marked=mark(raw, verdict, pipeline.settings.marks),
        )

    return judge
