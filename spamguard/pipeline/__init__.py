"""The way of a message, behind every server: through the checks at each stage, to an outcome.

client says who is sending, stages runs the checks, decision makes each recipient's verdict by their policy,
and delivery makes the outcome. Reports come back by feedback.
"""

import atexit
import copy
import logging
import time
from collections.abc import Sequence
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from spamguard import signing, site
from spamguard.batches import keep_in_step, run_in_step
from spamguard.checks.authentication import forwarder_of
from spamguard.checks.authentication.settings import AUTHENTICATION, Names
from spamguard.checks.check import Batch, Context, Judgement, Scan, Stage
from spamguard.checks.dns_lists.settings import DNS_LISTS
from spamguard.checks.lists.store import EntryKind, Lists
from spamguard.checks.outgoing.settings import OUTGOING
from spamguard.checks.preferences.thresholds import OwnThresholds
from spamguard.checks.registry import CHECKS
from spamguard.checks.reputation import authenticated_author
from spamguard.classifier.model import Model, in_service
from spamguard.containers.reading import PendingMessage, read
from spamguard.db.database import Database, has_database
from spamguard.db.revisions import Snapshot, Snapshots
from spamguard.dns import is_offline
from spamguard.envelope import Direction, Envelope
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.message.record import Message
from spamguard.outcome import Outcome
from spamguard.pipeline import client, delivery
from spamguard.pipeline.batching import Batcher
from spamguard.pipeline.decision import decide
from spamguard.pipeline.delivery import Abilities, Original
from spamguard.pipeline.members import AliasMembers
from spamguard.pipeline.policy import Policies
from spamguard.pipeline.stages import FAILED, Stages
from spamguard.settings import Settings
from spamguard.settings.users import Users
from spamguard.signing.keys import Keyring
from spamguard.smtp.replies import OUR_FAULT
from spamguard.verdict import NO_MODEL, Summary, Verdict

if TYPE_CHECKING:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    from spamguard.dns.resolver import Resolver

log = logging.getLogger("spamguard")

# No message after a fault of ours, and a pending one while it has files for the child process.
_Read = tuple[Message | PendingMessage | None, Batch]
READING_THREADS = 2  # They take turns at the child process, so one costly message holds up no other for long.
_NOT_READ = "A message could not be read, so it is passed on unscanned"
_HELD = 2**26  # A command, and so the pipe, holds little more than this of a message.
_SNAPSHOTS: list[type[Snapshot]] = [
    *dict.fromkeys(kind for check in CHECKS for kind in check.snapshots),
    Keyring,
]
UNREAD = Snapshots(*(kind() for kind in _SNAPSHOTS))


class Pipeline:
    """Never changed once made: a reload makes another."""

    def __init__(self, settings: Settings, model: Model | None, stored: Snapshots = UNREAD) -> None:
        self.settings, self.model, self.names = settings, model, Names(settings)
        self.database: Database | None = None
        self._resolver: Resolver | None = None
        self._batcher = Batcher(partial(_read_together, settings))
        self._checks = [check(settings, model) for check in CHECKS]
        self.policies = Policies(settings)
        self.has_alias_tables = self.policies.users.tables is not None
        self._with_direction = partial(client.with_direction, networks=OUTGOING.of(settings).networks)
        self._take(stored)

    @classmethod
    def open(cls, home: Home, settings: Settings, only_for: str | None = None) -> "Pipeline":
        """For a command, with the model and the data that the site has now. It makes nothing there.

        `only_for` is the one recipient that it will be asked about, which saves reading others' profiles.
        """
        model = in_service(Model.load(home.model), settings.classifier)
        stored, database = UNREAD, site.database(home)
        users = Users(settings.aliases)
        user = None if only_for is None or users.tables else users.of(only_for)  # Aliases bring in others.
        if has_database(home):
            try:
                with database.connect() as connection:
                    unread = Snapshots(*(kind.for_command(database, user) for kind in _SNAPSHOTS))
                    stored = unread.refreshed(connection)
            except UserError as error:
                log.warning("Judging without lists and keywords. %s", error)
        return cls(settings, model, stored)

    def with_stored(self, stored: Snapshots) -> "Pipeline":
        pipeline = copy.copy(self)
        pipeline._take(stored)
        return pipeline

    def live(self, home: Home) -> "Pipeline":
        """One for mail on its way, which may use the database. Others only look at mail."""
        pipeline = copy.copy(self)
        pipeline.database = site.database(home)
        return pipeline

    def online(self, earlier: "Pipeline | None" = None) -> "Pipeline":
        """One that asks DNS, unless SPAMGUARD_OFFLINE forbids it. It takes over what `earlier` has cached."""
        settings = self.settings
        if is_offline() or not (AUTHENTICATION.of(settings).enabled or DNS_LISTS.of(settings)):
            return self
        from spamguard.dns.resolver import Resolver

        pipeline, kept = copy.copy(self), earlier._resolver if earlier else None
        pipeline._resolver = kept if kept and kept.settings == settings.dns else Resolver(settings.dns)
        return pipeline

    # For servers.

    @property
    def early_stages(self) -> frozenset[Stage]:
        """Those at which a server that can refuse mail is to ask. In shadow mode none may be acted on."""
        return frozenset() if self.settings.marks.shadow else self._stages.early

    async def objection(self, server: str, stage: Stage, envelope: Envelope) -> Outcome | None:
        """The refusal, if a check objects at this stage before the message."""
        envelope = self._with_direction(envelope, b"")
        context = Context(envelope=envelope, stored=self.stored, database=self.database, has_loop=True)
        if self._resolver:
            context.lookups = self._resolver.for_message()
        judgements = self._judgements(envelope)
        await self._stages.run_early(stage, context, judgements)
        if not judgements[0].demand:
            return None
        verdicts = [decide(judgement, Summary(), "") for judgement in judgements]
        return Outcome(server, envelope, 0, verdicts, refusal=delivery.refusal_for(verdicts[0]))

    async def handle(
        self,
        server: Abilities,
        envelope: Envelope,
        raw: bytes,
        original: Original | None = None,
        is_cut: bool = False,
    ) -> Outcome:
        """The message stage. `original` is for the quarantine: what cannot be held is only tagged.

        `is_cut` says that `raw` is only the start of the message.
        """
        envelope = self._with_direction(envelope, raw)
        members = self._members(envelope) if self.has_alias_tables else None
        _, batch = read = await self._batcher.join(raw)
        verdicts = await self._judge(envelope, raw, read, True, server.stages_run, is_cut, members)
        if batch.has_several:
            await keep_in_step()
        outcome = Outcome(server.name, envelope, len(raw), verdicts)
        if (
            members
            and members.disagree
            and original
            and await self._can_copy(server)
            and (sent := original())
        ):
            original = partial(sent._replace, paths=members.expand(outcome, sent))
        if client.is_queued_elsewhere(envelope, self.settings.relay.trusted_networks):
            server = replace(server, can_reject=False)
        to_hold = delivery.plan(outcome, server, self.settings, self.policies)
        if self.database and not (outcome.refusal or self.settings.marks.shadow):
            context = Context(envelope=envelope, stored=self.stored, database=self.database, has_loop=True)
            if objection := await self._stages.admit(context, outcome.verdicts):
                return delivery.deferred(outcome, objection)
        if to_hold and self.database and original:
            message, must_hold = original(), verdicts[0].is_infected or not outcome.deliveries
            if message and (must_hold or len(message.text) <= self.settings.quarantine.max_message_bytes):
                await delivery.hold(
                    outcome, to_hold, message, self.database, self.settings, self.policies.users
                )
            if must_hold and not outcome.quarantine_id:
                outcome.refusal = OUR_FAULT
        if server.most_copies and len(outcome.deliveries) > 1 and not outcome.refusal:
            delivery.fit(
                outcome, await server.most_copies(), self.settings.marks, self.policies.of(None).tag_at
            )
        if (keyring := self.stored[Keyring]).by_domain:
            await signing.sign(outcome, raw, is_cut, keyring, self.settings, self.policies.users)
        return outcome

    async def withdraw(self, outcome: Outcome) -> None:
        """For a message that the server does not accept after all, and so will see again."""
        if outcome.quarantine_id and self.database:
            await delivery.withdraw(self.database, outcome.quarantine_id)

    # For commands, which have no event loop and nothing else to do meanwhile.

    def scan(self, envelope: Envelope, raw: bytes) -> list[Verdict]:
        """A verdict for each recipient, in order, or the site's if there is none. Never raises."""
        return self.scan_all(envelope, [raw])[0]

    def scan_all(self, envelope: Envelope, raws: Sequence[bytes]) -> list[list[Verdict]]:
        async def judged(raw: bytes, read: _Read) -> list[Verdict]:
            directed = self._with_direction(envelope, raw)
            members = self._members(directed) if self.has_alias_tables else None
            return await self._judge(directed, raw, read, False, is_cut=len(raw) >= _HELD, members=members)

        judging = map(judged, raws, _read_together(self.settings, raws))
        return list(map(self._runner.run, judging)) if self._resolver else run_in_step(list(judging))

    def handle_now(self, server: Abilities, envelope: Envelope, raw: bytes) -> Outcome:
        outcome = Outcome(server.name, envelope, len(raw), self.scan(envelope, raw))
        delivery.plan(outcome, server, self.settings, self.policies)
        return outcome

    def read(self, raw: bytes) -> Message:
        """The message as a scan sees it."""
        return read(raw, self.settings)

    def _take(self, stored: Snapshots) -> None:
        self.stored = stored
        names = stored.users() if self.has_alias_tables else ()
        self.policies = self.policies.with_chosen(stored[OwnThresholds].by_user, names)
        self._stages = Stages([check for check in self._checks if check.is_needed(stored)])

    @cached_property
    def _runner(self) -> "asyncio.Runner":
        """The same event loop for all of a command's messages, since they share the resolver."""
        import asyncio

        runner = asyncio.Runner()
        atexit.register(runner.close)
        return runner

    def _judgements(self, envelope: Envelope) -> list[Judgement]:
        return list(map(Judgement, map(self.policies.of, envelope.recipients or (None,))))

    def _members(self, envelope: Envelope) -> AliasMembers | None:
        """Outgoing mail is marked for nobody."""
        is_incoming = envelope.direction is Direction.INCOMING
        return AliasMembers(self.policies, envelope.recipients) if is_incoming else None

    async def _can_copy(self, server: Abilities) -> bool:
        if not server.can_split or self.settings.marks.shadow:
            return False
        return not server.most_copies or await server.most_copies() > 1

    async def _judge(
        self,
        envelope: Envelope,
        raw: bytes,
        read: _Read,
        has_loop: bool,
        done: frozenset[Stage] = frozenset(),
        is_cut: bool = False,
        members: AliasMembers | None = None,
    ) -> list[Verdict]:
        judgements, forged = self._judgements(envelope), self.names.forged(envelope.via)
        message, batch = read
        if isinstance(message, PendingMessage):
            message = await _on_thread(message) if has_loop else _finished(message)
        if message is None:
            if checks := self._stages.indispensable:
                blank = Scan(
                    envelope=envelope,
                    database=self.database,
                    has_loop=has_loop,
                    message=self.read(b""),
                    whole=raw,
                    is_cut=is_cut,
                )
                await Stages(checks).run(blank, judgements, done)
            return [decide(judgement, Summary(authserv_ids=forged), FAILED) for judgement in judgements]
        scan = Scan(
            envelope=envelope,
            stored=self.stored,
            database=self.database,
            has_loop=has_loop,
            message=message,
            raw=raw[: self.settings.scan.max_bytes],
            whole=raw,
            is_cut=is_cut,
            batch=batch,
        )
        if self._resolver:
            scan.lookups = self._resolver.for_message()
        if self._resolver or EntryKind.NETWORK in self.stored[Lists].kinds:
            border = client.at_border(envelope, scan.raw, self.settings.relay.trusted_networks)
            scan.real_client, scan.client_address, scan.spf_envelope = border
        everybody = judgements + members.judgements if members else judgements
        unscanned = await self._stages.run(scan, everybody, done) or ("" if self.model else NO_MODEL)
        summary = Summary(
            message.headers.get("from", ""),
            message.subject,
            message.headers.get("message-id", ""),
            tuple(message.links),
            self.model.about.version if self.model else "",
            authenticated_author(scan),
            scan.authentication_results,
            forged,
            forwarder_of(scan),
        )
        verdicts = [decide(judgement, summary, unscanned) for judgement in judgements]
        if members:
            members.settle(judgements, verdicts, unscanned)
        return verdicts


def _read_together(settings: Settings, raws: Sequence[bytes]) -> list[_Read]:
    messages: list[Message | PendingMessage | None] = []
    for raw in raws:
        try:
            pending = PendingMessage(raw, settings)
            messages.append(pending if pending.needs_child else pending.finished())
        except Exception:
            log.exception(_NOT_READ)
            messages.append(None)
    batch = Batch([message for message in messages if isinstance(message, Message)])
    return [(message, batch) for message in messages]


def _finished(pending: PendingMessage, queued_at: float | None = None) -> Message | None:
    try:
        return pending.finished(time.monotonic() - queued_at if queued_at else 0.0)
    except Exception:
        log.exception(_NOT_READ)
        return None


async def _on_thread(pending: PendingMessage) -> Message | None:
    import asyncio

    return await asyncio.get_running_loop().run_in_executor(
        _reading_threads(), _finished, pending, time.monotonic()
    )


@cache
def _reading_threads() -> "ThreadPoolExecutor":
    """Not the event loop's own, for which the database's work would then wait."""
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(READING_THREADS)
