"""A stored example scores as its message would in a scan."""

import pytest

from spamguard.classifier.model import in_service
from spamguard.envelope import Envelope
from spamguard.message.parse import parse
from spamguard.pipeline import Pipeline
from spamguard.site import settings_of
from spamguard.training.scoring import scored

# Its signs need no markup.
RAW = b"From: ourfirm.example Helpdesk <it@a.b.c.d.e.f.t5djq5y6tc.example>\nSubject: Minutes\n\nSee you.\n"
USER = "ann@ourfirm.example"


@pytest.mark.parametrize(
    ("gap", "max_points", "counts"),
    [(1, 15, True), (1, 1.5, True), (20, 15, False), (-1, 15, False), (1, 0, False)],
)
def test_signs_count_only_as_far_as_in_a_scan(gap, max_points, counts):
    def scan(settings):
        pipeline = Pipeline(settings, in_service(None, settings.classifier))
        return pipeline, pipeline.scan(Envelope(recipients=(USER,)), RAW)[0].score

    _, without_signs = scan(settings_of(signs={"max_points": 0}))
    pipeline, expected = scan(
        settings_of(signs={"max_points": max_points}, policy={"tag_at": without_signs + gap})
    )
    [(_, score)] = scored(pipeline.model, [parse(RAW)], pipeline.settings, pipeline.policies.of(USER))
    assert score == pytest.approx(expected)
    assert (score > without_signs) == counts
