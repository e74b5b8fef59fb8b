"""When a window is open, and what that does to rules and thresholds."""

import time
from datetime import datetime

import msgspec
import pytest

from spamguard.envelope import Envelope
from spamguard.pipeline import Pipeline
from spamguard.settings.windows import Window
from spamguard.site import settings_type

SITE = """
window.night = { zone = "UTC", hours = "22:00-06:00" }
window.sunday = { zone = "UTC", days = ["Sunday"] }
policy.during.night = { tag_at = 4, reject_at = 12 }
policy.during.sunday.tag_at = 4.5
user."ann@x.example".tag_at = 7
user."bob@x.example".during.night.reject_at = "never"
rule.late = { any = ["sale"], points = 2, during = ["night", "sunday"] }
"""


def at(moment):
    return datetime.fromisoformat(moment + "Z").timestamp()


@pytest.mark.parametrize(
    ("keys", "changes"),
    [
        ({"days": ["fri"], "hours": "22:00-06:00"}, ["2027-01-08T21:00", "2027-01-09T05:00"]),
        ({"days": ["SAT", "sun"]}, ["2027-01-08T23:00", "2027-01-10T23:00"]),
        ({"days": ["fri"], "hours": "9:30 - 24:00"}, ["2027-01-08T08:30", "2027-01-08T23:00"]),
        ({"days": ["fri"], "hours": "18:00-00:00"}, ["2027-01-08T17:00", "2027-01-08T23:00"]),
        ({"from": "2027-01-08", "until": "2027-01-09"}, ["2027-01-07T23:00", "2027-01-09T23:00"]),
        # The clocks go forward on 28 March, and back on 31 October.
        ({"days": ["sat"], "hours": "22:00-06:00"}, ["2027-03-27T21:00", "2027-03-28T04:00"]),
        ({"days": ["sun"], "hours": "02:30-04:00"}, ["2027-03-28T01:00", "2027-03-28T02:00"]),
        ({"days": ["sat"], "hours": "22:00-06:00"}, ["2027-10-30T20:00", "2027-10-31T05:00"]),
        ({"days": ["sun"], "hours": "02:00-03:00"}, ["2027-10-31T00:00", "2027-10-31T02:00"]),
    ],
)
def test_a_window_opens_and_closes_by_the_local_clock(keys, changes):
    window = msgspec.convert({"zone": "Europe/Berlin", **keys}, Window)
    opens, closes = map(at, changes)
    for moment in [*range(int(opens) - 86400, int(closes) + 86400, 1800), opens - 1, closes - 1]:
        assert window.is_open(moment) == (opens <= moment < closes)


def test_one_pipeline_follows_the_clock(monkeypatch):
    pipeline = Pipeline(msgspec.toml.decode(SITE, type=settings_type()), None)

    def seen(moment):
        monkeypatch.setattr(time, "time", lambda: at(moment))
        envelope = Envelope(recipients=("cy@x.example", "ann@x.example", "bob@x.example"))
        verdicts = pipeline.scan(envelope, b"Subject: sale\n\n")
        return verdicts[0].score, [verdict.threshold for verdict in verdicts]

    assert seen("2027-01-08T21:59:59") == (0, [5, 7, 5])
    assert seen("2027-01-08T22:00:00") == (2, [4, 7, 4])
    assert seen("2027-01-10T05:00:00") == (2, [4.5, 7, 4.5])  # Of two open windows, the more lenient.
    assert seen("2027-01-09T06:00:00") == (0, [5, 7, 5])  # The clock may be set back, too.
