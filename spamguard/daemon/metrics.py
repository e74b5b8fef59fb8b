"""The counters in Prometheus's terms. Every label's values are fixed here, so none can hold an address."""

from collections.abc import Iterator, Mapping
from importlib.metadata import version
from itertools import accumulate

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from spamguard.checks.outgoing.store import Stops
from spamguard.daemon import counters as columns
from spamguard.daemon.counters import counters
from spamguard.daemon.health import lists_set_aside
from spamguard.home import Home
from spamguard.pipeline import Pipeline
from spamguard.spool.store import Spool

_VERSION = version("spamguard")


class Metrics(Collector):
    def __init__(self, home: Home, pipeline: Pipeline, daemon: int) -> None:
        self._home, self._model, self._stored, self._daemon = home, pipeline.model, pipeline.stored, daemon

    def collect(self) -> Iterator[Metric]:
        yield from _mail()
        yield from _processes()
        yield _gauge("model_loaded", "Whether there is a model.", self._model is not None)
        if self._model:
            trained_at = self._model.about.trained_at
            yield _gauge("model_trained_timestamp_seconds", "When the model was fitted.", trained_at)
        yield _gauge(
            "held_copies", "Copies that the next hop has not taken.", Spool(self._home).count_waiting()
        )
        yield _gauge("stopped_logins", "Logins that may not send.", len(self._stored[Stops].by_login))
        set_aside = lists_set_aside(self._home, self._daemon)
        yield _gauge("dns_lists_set_aside", "DNS lists that fail their tests.", len(set_aside))


def _mail() -> Iterator[Metric]:
    messages = CounterMetricFamily(
        "spamguard_messages", "Messages, by door and by what became of them.", labels=("door", "outcome")
    )
    for server, outcomes in columns.MESSAGES.items():
        for outcome, column in outcomes.items():
            messages.add_metric((server, outcome), counters.total(column))
    yield messages
    yield _counter("message_bytes", "The size of those messages.", "door", _totals(columns.BYTES))
    actions = {action.value: column for action, column in columns.ACTIONS.items()}
    yield _counter("verdicts", "Verdicts, one for each recipient.", "action", _totals(actions))
    reasons = {"no_model": columns.WITHOUT_MODEL, "failed": columns.FAILED_SCANS}
    yield _counter(
        "unscanned_messages", "Messages that the classifier did not judge.", "reason", _totals(reasons)
    )
    # No sum: with scores below zero it could fall, which OpenMetrics forbids.
    counts = accumulate(map(counters.total, columns.SCORES))
    buckets = list(zip(map(floatToGoString, columns.SCORE_BOUNDS), counts, strict=True))
    yield HistogramMetricFamily("spamguard_score_points", "The scores of those verdicts.", buckets=buckets)


def _processes() -> Iterator[Metric]:
    build = GaugeMetricFamily("spamguard_build_info", "The version that runs.", labels=("version",))
    build.add_metric((_VERSION,), 1)
    yield build
    yield _gauge("start_time_seconds", "When the daemon started.", counters.total(columns.STARTED_AT))
    yield _gauge("workers", "Workers that there should be.", len(counters.workers))
    yield _gauge("workers_responsive", "Workers that are serving.", counters.responsive(counters.workers))
    yield CounterMetricFamily(
        "spamguard_lost_processes",
        "Workers and console processes that died.",
        counters.total(columns.LOST_WORKERS),
    )
    roles = {"worker": counters.workers, "console": counters.console}
    used = {role: counters.total(columns.CPU_SECONDS, slots) for role, slots in roles.items()}
    yield _counter("cpu_seconds", "Processor time used.", "role", used)
    yield _gauge(
        "reload_problems", "Files that are not in force as they stand.", counters.total(columns.PROBLEMS)
    )
    yield _gauge(
        "database_lag_seconds",
        "How long a worker has been unable to use the database.",
        counters.database_lag(),
    )


def _totals(named_columns: Mapping[str, int]) -> dict[str, float]:
    return {name: counters.total(column) for name, column in named_columns.items()}


def _counter(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = CounterMetricFamily(f"spamguard_{name}", meaning, labels=(label,))
    for label_value, value in values.items():
        family.add_metric((label_value,), value)
    return family


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"spamguard_{name}", meaning, value)
