"""The postmaster's first page: whether all is well, what became of the mail, and how the model is doing."""

import time
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from starlette.responses import Response

from spamguard import reports
from spamguard.classifier import live_models as models
from spamguard.console import charts
from spamguard.console.language import finding_title, phrase
from spamguard.console.request import PageRequest
from spamguard.console.routing import Who, page
from spamguard.durations import DAY_SECONDS, HOUR_SECONDS
from spamguard.history.tallies import Step, overview


class Period(NamedTuple):
    """Whole local hours or days, of which the last is still running."""

    name: str
    step: Step
    steps: int

    def start(self, now: float) -> float:
        hour = datetime.fromtimestamp(now).replace(minute=0, second=0, microsecond=0)
        if self.step == "hour":
            return hour.timestamp() - (self.steps - 1) * HOUR_SECONDS
        return (hour.replace(hour=0) - timedelta(days=self.steps - 1)).timestamp()


PERIODS = {
    "day": Period(phrase("24 hours"), "hour", 24),
    "week": Period(phrase("7 days"), "day", 7),
    "month": Period(phrase("30 days"), "day", 30),
}


def show(request: PageRequest) -> Response:
    chosen = asked if (asked := request.query.get("period", "")) in PERIODS else "day"
    period, now = PERIODS[chosen], time.time()
    since, threshold = period.start(now), request.pipeline.policies.of(None).tag_at
    figures = overview(request.connection, since, now, period.step)
    about = request.pipeline.model.about if request.pipeline.model else None
    return request.render(
        "overview.html",
        periods=[(key, request.say(one.name)) for key, one in PERIODS.items()],
        chosen=chosen,
        figures=figures,
        has_undelivered=figures.totals.undelivered > 0,
        has_deferred=figures.totals.defer > 0,
        timeline=charts.timeline(figures.timeline, period.step),
        distribution=charts.distribution(figures.scores, threshold),
        threshold=threshold,
        segments=charts.bar,
        title_of=partial(finding_title, request.language),
        topics=request.http.app.state.monitor.topics(request.home, request.settings),
        model=about,
        model_age=_age(request, now - about.trained_at) if about and about.trained_at else "",
        refit=models.last_attempt(request.connection),
        reported=reports.counts_since(request.connection, since),
    )


def _age(request: PageRequest, seconds: float) -> str:
    if seconds < HOUR_SECONDS:
        return request.say("Less than an hour old")
    if seconds < 2 * DAY_SECONDS:
        return request.say_count("{count} hour old", "{count} hours old", int(seconds // HOUR_SECONDS))
    return request.say("{count} days old", count=int(seconds // DAY_SECONDS))


ROUTES = [page("/overview", show, Who.POSTMASTER, menu=phrase("Overview"))]
