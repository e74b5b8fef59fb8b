"""Keeping the starter model out of tests that count other checks' points, or need a site with no model."""

from types import SimpleNamespace

from msgspec.structs import replace

from spamguard.pipeline import Pipeline
from spamguard.site import load_settings

NO_STARTER = "classifier.starter = false\n"  # It goes before the first table of the settings.


def switch_off_starter(home):
    """In the settings file, whose other settings stay."""
    text = home.settings.read_text("utf-8") if home.settings.exists() else ""
    home.settings.write_text(NO_STARTER + text.removeprefix(NO_STARTER), "utf-8")


def open_without_starter(home):
    """The site's pipeline, whatever its settings say of the starter."""
    settings = load_settings(home, None)
    return Pipeline.open(home, replace(settings, classifier=replace(settings.classifier, starter=False)))


class StubModel:
    """Gives every message the same points, and knows no facts about senders."""

    about = SimpleNamespace(version="stub")
    is_starter = heeds_starter = False

    def __init__(self, points=0.0):
        self._points, self.opinions, self.fact_points = points, [(self, 1.0)], {}

    def points_of(self, messages):
        return [self._points] * len(messages)
