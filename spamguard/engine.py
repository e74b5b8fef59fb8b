"""The one call behind every door: an envelope and raw bytes in, a verdict for each recipient out."""

import copy
import logging
import math
from collections.abc import Coroutine, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from spamguard.checks.check import AsksDns, Case
from spamguard.checks.company import Company
from spamguard.checks.correspondents import authenticated_author
from spamguard.checks.pipeline import Stored, checks_for
from spamguard.checks.running import run_checks
from spamguard.classifier.model import Model
from spamguard.convoy import Convoy
from spamguard.dns import is_offline
from spamguard.envelope import Envelope
from spamguard.errors import UserError
from spamguard.fingerprints.on_demand import OnDemand
from spamguard.home import Home
from spamguard.identity.names import Names
from spamguard.message.ends import both_ends
from spamguard.message.parse import parse
from spamguard.message.record import Message
from spamguard.policy.judgement import Judgement
from spamguard.policy.resolve import Policies
from spamguard.settings import Settings
from spamguard.settings.users import Users
from spamguard.store.database import connect, has_database
from spamguard.store.profiles import Profiles
from spamguard.store.reports import SITE
from spamguard.store.thresholds import OwnThresholds
from spamguard.verdict import NO_MODEL, Summary, Verdict

if TYPE_CHECKING:
    from spamguard.identity.inquiry import Inquiry

log = logging.getLogger("spamguard")

_FAILED = "scanning failed"
_NOTHING_STORED = Stored()

_Read = tuple[Message | None, Company]  # No message after a fault of ours.


class Engine:
    """Never changed once made: a reload makes another."""

    def __init__(self, settings: Settings, model: Model | None, stored: Stored = _NOTHING_STORED) -> None:
        self.settings, self.model, self.stored = settings, model, stored
        self.policies = Policies(settings).with_chosen(stored.thresholds.by_user)
        self.names = Names(settings)
        self._inquiry: Inquiry | None = None
        self._convoy = Convoy(partial(_read_together, settings))
        self._checks = checks_for(settings, model, stored)
        actions = {
            table.action for tables in (settings.rule, settings.attachment) for table in tables.values()
        }
        self._has_quarantine_action = "quarantine" in actions

    @classmethod
    def open(cls, home: Home, settings: Settings, only_for: str | None = None) -> "Engine":
        """With the model and the lists that the state folder holds now. It makes nothing there.

        `only_for` is the one recipient that it will be asked about, which saves reading others' profiles.
        """
        model, stored = Model.load(home.model), _NOTHING_STORED
        user = None if only_for is None else Users(settings.aliases).of(only_for)
        unread = Stored(
            fingerprints=OnDemand(home=home),
            profiles=Profiles(only=None if user is None else (SITE, user)),
            thresholds=OwnThresholds(only=user),
        )
        if has_database(home):
            try:
                with connect(home) as connection:
                    stored = unread.refreshed(connection)
            except UserError as error:
                log.warning("Judging without lists and keywords. %s", error)
        return cls(settings, model, stored)

    def with_stored(self, stored: Stored) -> "Engine":
        engine = copy.copy(self)
        engine.stored, engine._checks = stored, checks_for(self.settings, self.model, stored)
        engine.policies = self.policies.with_chosen(stored.thresholds.by_user)
        return engine

    def online(self, earlier: "Engine | None" = None) -> "Engine":
        """One that asks DNS, unless SPAMGUARD_OFFLINE forbids it. It takes over what `earlier` has cached."""
        if is_offline() or not (self.settings.authentication.enabled or self.settings.dns_list):
            return self
        from spamguard.identity.inquiry import Inquiry

        engine = copy.copy(self)
        engine._inquiry = Inquiry(self.settings, earlier._inquiry if earlier else None)
        return engine

    async def judge(self, envelope: Envelope, raw: bytes) -> list[Verdict]:
        """A verdict for each recipient, in order, or the site's if there is none. Never raises."""
        return await self._judge(envelope, raw, await self._convoy.join(raw), has_loop=True)

    def scan(self, envelope: Envelope, raw: bytes) -> list[Verdict]:
        return self.scan_all(envelope, [raw])[0]

    def scan_all(self, envelope: Envelope, raws: Sequence[bytes]) -> list[list[Verdict]]:
        """`judge` a few messages, for a command, which has no event loop and nothing else to do meanwhile."""
        run = self._inquiry.runner.run if self._inquiry else _without_waiting
        return [
            run(self._judge(envelope, raw, read, has_loop=False))
            for raw, read in zip(raws, _read_together(self.settings, raws), strict=True)
        ]

    def read(self, raw: bytes) -> Message:
        """The message as a scan sees it."""
        return _read(self.settings, raw)

    def may_quarantine(self, recipients: Sequence[str]) -> bool:
        policies = map(self.policies.of, recipients)
        return self._has_quarantine_action or any(policy.quarantine_at < math.inf for policy in policies)

    async def _judge(self, envelope: Envelope, raw: bytes, read: _Read, has_loop: bool) -> list[Verdict]:
        judgements = list(map(Judgement, map(self.policies.of, envelope.recipients or (None,))))
        forged = self.names.forged(envelope.via)
        message, company = read
        if message is None:
            return [judgement.verdict(Summary(authserv_ids=forged), _FAILED) for judgement in judgements]
        case = Case(envelope, message, raw[: self.settings.scan.max_bytes], has_loop, judgements, company)
        results = ""
        try:
            if front_servers := self.names.believed(envelope.via):
                from spamguard.identity.front import reported_by

                case = replace(case, authentication=reported_by(front_servers, case.raw))
            if self._inquiry:
                case, results = await self._looked_up(self._inquiry, case)
        except Exception:
            log.exception("The sender could not be authenticated, so the message is judged without that")
        unscanned = "" if self.model else NO_MODEL
        if not await run_checks(self._checks, case):
            unscanned = _FAILED
        field = message.headers.get
        version = self.model.about.version if self.model else ""
        summary = Summary(
            field("from", ""),
            message.subject,
            field("message-id", ""),
            tuple(message.links),
            version,
            authenticated_author=authenticated_author(case),
            authentication_results=results,
            authserv_ids=forged,
        )
        return [judgement.verdict(summary, unscanned) for judgement in judgements]

    async def _looked_up(self, inquiry: "Inquiry", case: Case) -> tuple[Case, str]:
        """Starts all look-ups together. Returns also our Authentication-Results, if we did the verifying."""
        address, envelope = inquiry.client_of(case.envelope, case.raw)
        lookups = inquiry.resolver.for_message()
        case = replace(case, client_address=address, lookups=lookups)
        for check in self._checks:
            if isinstance(check, AsksDns):
                check.start(case, lookups)
        if case.authentication or not self.settings.authentication.enabled:
            return case, ""
        found = await inquiry.verified(lookups, envelope, case.raw)
        return replace(case, authentication=found), found.header_value(self.names.own)


def _read(settings: Settings, raw: bytes) -> Message:
    return parse(both_ends(raw, settings.scan.max_bytes), settings.marks.subject_tag)


def _read_together(settings: Settings, raws: Sequence[bytes]) -> list[_Read]:
    messages: list[Message | None] = []
    for raw in raws:
        try:
            messages.append(_read(settings, raw))
        except Exception:
            log.exception("A message could not be read, so it is passed on unscanned")
            messages.append(None)
    company = Company([message for message in messages if message is not None])
    return [(message, company) for message in messages]


def _without_waiting(judging: Coroutine[Any, Any, list[Verdict]]) -> list[Verdict]:
    try:
        judging.send(None)
    except StopIteration as done:
        return list(done.value)
    raise AssertionError("a check waited, with no event loop to wake it")
