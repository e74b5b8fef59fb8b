"""The one interface that checks share. A check overrides only the parts that it needs."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from enum import Enum, StrEnum, auto
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

from msgspec import Struct

from spamguard.classifier.model import Model
from spamguard.db import background
from spamguard.db.connection import Connection
from spamguard.db.database import Database
from spamguard.db.revisions import Snapshot, Snapshots
from spamguard.db.store import Store
from spamguard.envelope import Envelope
from spamguard.message.record import Message
from spamguard.outcome import Outcome
from spamguard.reports import Report
from spamguard.settings import Section, Settings
from spamguard.verdict import Action, Finding, Policy, Tier, Verdict

if TYPE_CHECKING:
    from spamguard.checks.authentication.results import Results
    from spamguard.checks.phishing.mail import ShownMail
    from spamguard.dns.resolver import Lookups

Result = TypeVar("Result")


class Stage(StrEnum):
    """Those before the message. Each is the name of a method of `Check`."""

    CONNECT = "connect"
    MAIL = "mail"
    RCPT = "rcpt"


class OnFailure(Enum):
    """What becomes of a message when a check raises."""

    PASS = auto()  # It is judged by the other checks, and a finding says so.
    PASS_UNSCANNED = auto()  # Likewise, but it is marked as unscanned.
    DEFER = auto()


class Title(NamedTuple):
    """What a finding is called in plain words."""

    name: str  # The finding's. One that ends in "_" stands for all that begin so, whose rest fills `{name}`.
    english: str
    chinese: str


class Batch:
    """Messages that were read together, and the work that is cheaper when done for them all."""

    def __init__(self, messages: Sequence[Message] = ()) -> None:
        self._messages = messages
        self.has_several = len(messages) > 1
        self._done: dict[object, dict[int, Any]] = {}

    def share(self, work: Callable[[Sequence[Message]], Sequence[Result]], message: Message) -> Result:
        """This message's part of the results. The first to ask has the work done for all.

        One that is not in the batch, such as a check's altered copy, is worked on alone.
        """
        if self.has_several and work not in self._done:
            self._done[work] = {}
            with suppress(Exception):  # Each then tries alone, so that only the one at fault fails.
                self._done[work] = dict(zip(map(id, self._messages), work(self._messages), strict=True))
        results: dict[int, Result] = self._done.get(work, {})
        return results[id(message)] if id(message) in results else work([message])[0]


class Context(Struct, kw_only=True):
    """What a check has at every stage."""

    envelope: Envelope  # As far as it is known. At `rcpt` its one recipient is the new one.
    stored: Snapshots = Snapshots()
    database: Database | None = None  # None where the mail is only looked at, so nothing may be changed.
    has_loop: bool = False  # Whether other mail shares an event loop with this message.
    lookups: "Lookups | None" = None  # None where DNS is not to be asked.

    async def wait_for(self, work: Callable[[], Result], threads: Executor | None = None) -> Result:
        """Blocking work, such as a query. A command has nothing else to do, so does it on the spot."""
        if not self.has_loop:
            return work()
        import asyncio

        return await asyncio.get_running_loop().run_in_executor(threads, work)

    async def query(self, work: background.Work[Result], seconds: float) -> Result:
        """Raises `Unavailable`. `seconds` is for a locked SQLite, and the wait for a thread counts too."""
        assert self.database
        if not self.has_loop:
            return background.run(self.database, work, None, seconds)
        return await background.query(self.database, work, seconds)


class Scan(Context, kw_only=True):
    """And what it has once the message is there."""

    message: Message
    raw: bytes = b""  # Its first `scan.max_bytes`.
    whole: bytes = b""
    is_cut: bool = False  # The server could not keep all of it, so even `whole` is only its start.
    batch: Batch = Batch()
    real_client: str = ""  # Its address, behind our own relays too. Found only if DNS or the lists need it.
    client_address: str = ""  # The same, but empty where SPF and the DNS lists cannot speak of it.
    spf_envelope: Envelope = Envelope()
    logged_in_author: str = ""  # The address in From, if its owner's login sent the message.
    shown: "ShownMail | None" = None  # What the facts about the sender and the signs both look at.
    authentication: "Results | None" = None
    authentication_results: str = ""  # The value of our field of that name, if we did the verifying.


class Judgement:
    """One recipient's findings so far."""

    __slots__ = ("demand", "findings", "is_settled", "policy", "score", "tiers")

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.findings: list[Finding] = []
        self.tiers: list[Tier] = []  # Of each finding.
        self.score = 0.0  # Before any limit is applied.
        self.demand: tuple[Action, Tier] | None = None  # The strictest action that a finding has named.
        self.is_settled = False  # No later check could change the action.

    def add(self, findings: Iterable[Finding], tier: Tier) -> None:
        for finding in findings:
            self.findings.append(finding)
            self.tiers.append(tier)
            self.score += finding.points
            action = finding.action
            if action and (not self.demand or action.strictness > self.demand[0].strictness):
                self.demand = action, tier
                # Mail that is to be tagged may yet turn out bad enough to reject.
                most = max(self.policy.strictest.strictness, self.policy.most_demanded.strictness)
                self.is_settled = action is Action.ACCEPT or action.strictness >= most

    def withdraw(self, name: str) -> None:
        """A finding that is about to be stated anew. What it has demanded stands."""
        for place in reversed([at for at, finding in enumerate(self.findings) if finding.name == name]):
            self.score -= self.findings.pop(place).points
            del self.tiers[place]


Found = Sequence[Sequence[Finding]]
Pending: TypeAlias = Found | Awaitable[Found]
Objection: TypeAlias = Finding | Awaitable[Finding | None] | None
ReportTaker = Callable[[Connection, Report], object]


class Check:
    """Made anew when the settings or the model change. What it holds of the database is in its snapshots.

    A stage with slow work returns a coroutine. That may wait only by `wait_for` or for `lookups`, or if
    `has_loop`.
    """

    tier = Tier.RULES
    on_failure = OnFailure.PASS
    sections: Sequence[Section[Any]] = ()
    stores: Sequence[Store] = ()
    snapshots: Sequence[type[Snapshot]] = ()
    titles: Sequence[Title] = ()
    # If set, it is asked only about mail that is under `tag_at`, and within so many points of it.
    borderline_points: float | None = None

    def __init__(self, settings: Settings, model: Model | None) -> None:
        self.settings, self.model = settings, model

    def is_needed(self, stored: Snapshots) -> bool:
        """False while it has nothing to look for. It then costs a message nothing."""
        return True

    @staticmethod
    def demands(settings: Settings) -> Iterable[tuple[str, Action]]:
        """Each owner for whose mail it may demand more than the thresholds can lead to, with that action."""
        return ()

    # Before the message, a check can only object: with a finding that rejects or defers.

    def connect(self, context: Context) -> Objection:
        return None

    def mail(self, context: Context) -> Objection:
        return None

    def rcpt(self, context: Context) -> Objection:
        return None

    def prepare(self, scan: Scan) -> Awaitable[None] | None:
        """Before any check judges: to start look-ups, or to add to the scan what other checks need."""
        return None

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Pending:
        """The findings for each of these recipients, at most one with an action. Empty for none at all."""
        return ()

    def admit(self, context: Context, verdicts: Sequence[Verdict]) -> Objection:
        """Last, for live mail that is about to be accepted: to count it, or to defer it after all."""
        return None

    # These run in a transaction, and any of them may be undone with it.

    @staticmethod
    def learn(connection: Connection, settings: Settings, outcomes: Sequence[Outcome]) -> None:
        """From live mail, a moment after it has passed."""

    @staticmethod
    def read_report(raw: bytes, message: Message) -> ReportTaker | None:
        """Before the transaction, so it may be slow. Returns what to do with a report of this message."""
        return None

    @staticmethod
    def withdraw_report(connection: Connection, report: Report) -> None:
        """Undo all that was done with it."""

    @staticmethod
    def reports_changed(connection: Connection, settings: Settings, user: str) -> None:
        """Once, after any number of this user's reports have come or gone."""
