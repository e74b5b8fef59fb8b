"""Attachment policies. Each is matched once for a message, however many recipients share it."""

import fnmatch
import re
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache

from spamguard.checks.attachments import signs
from spamguard.checks.attachments.files import SavedFile, folded, saved_files
from spamguard.checks.attachments.settings import (
    ATTACHMENTS,
    DEFAULT_POLICIES,
    MAX_ATTACHMENT_POINTS,
    AttachmentPolicy,
)
from spamguard.checks.check import Check, Found, Judgement, Scan, Title
from spamguard.durations import HOUR_SECONDS
from spamguard.envelope import Direction, Via
from spamguard.message.record import Unread
from spamguard.settings import Settings
from spamguard.settings.owners import by_owner, demands_of
from spamguard.verdict import Action, Finding

ATTACHMENT_POINTS, UNOPENED = "ATTACHMENT_POINTS", "ATTACHMENT_UNOPENED"

MAX_NAMED_POLICIES = 3  # In a finding's reason, which the history keeps.
MAX_COMPILED_PATTERNS = 1024
MAX_DEFERRED_SECONDS = 12 * HOUR_SECONDS  # Senders give up after some days, and a few after one.

_WITHHOLDING = (Action.QUARANTINE, Action.REJECT)
_TRY_LATER = "4.7.1 The attachments could not be checked, please retry"


class AttachmentCheck(Check):
    sections = (ATTACHMENTS,)
    titles = (
        Title("ATTACHMENT_POINTS", "Points for attachments", "附件计分"),
        Title("ATTACHMENT_TAG", "Tagged for an attachment", "因附件而标记"),
        Title("ATTACHMENT_QUARANTINE", "Quarantined for an attachment", "因附件而隔离"),
        Title("ATTACHMENT_REJECT", "Rejected for an attachment", "因附件而拒收"),
        Title(UNOPENED, "Its attachments could not be checked", "未能检查其附件"),
        *signs.TITLES,
    )

    @staticmethod
    def demands(settings: Settings) -> Iterable[tuple[str, Action]]:
        return demands_of(ATTACHMENTS.of(settings).values(), settings.aliases)

    @cached_property
    def _tables(self) -> dict[str, dict[str, AttachmentPolicy]]:
        return by_owner(DEFAULT_POLICIES | ATTACHMENTS.of(self.settings), self.settings.aliases)

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Found:
        if not (scan.message.files or scan.message.unread or scan.is_cut):
            return ()
        policies = [one.policy for one in judgements]
        files = list(saved_files(scan.message.files))
        now, windows = time.time(), self.settings.window
        in_force = {
            owner: {
                name: (table, _matching(table, files))
                for name, table in self._tables.get(owner, {}).items()
                if table.is_in_force(windows, now)
            }
            for owner in {owner for policy in policies for owner in policy.owners}
        }
        doubts, unopened = signs.signs_in(scan, files), _unopened(scan, now)
        found = [
            _findings(
                {name: hit for owner in policy.owners for name, hit in in_force[owner].items()},
                files,
                unopened,
            )
            + doubts
            for policy in policies
        ]
        return found if any(found) else ()


def _matching(table: AttachmentPolicy, files: Sequence[SavedFile]) -> set[int]:
    """The places of the files that a policy is about."""
    if not table.patterns:
        return set(range(len(files)))
    endings = tuple("." + folded(extension).lstrip("*.") for extension in table.extensions)
    names, types = _wildcards(table.names), _wildcards(table.types)
    return {
        place
        for place, file in enumerate(files)
        if file.kind in table.kinds
        or file.name.endswith(endings)
        or (names and names.match(file.name))
        or (types and types.match(file.real_type))
    }


@lru_cache(MAX_COMPILED_PATTERNS)
def _wildcards(patterns: tuple[str, ...]) -> re.Pattern[str] | None:
    """fnmatch never goes back past a `*`, so the time is linear in the name. A bracket is just a bracket."""
    choices = [fnmatch.translate(folded(pattern).replace("[", "[[]")) for pattern in patterns]
    return re.compile("|".join(choices)) if choices else None


def _findings(
    matches: Mapping[str, tuple[AttachmentPolicy, set[int]]],
    files: Sequence[SavedFile],
    unopened: Finding | None,
) -> list[Finding]:
    """File names and the names of policies stand in the reason, and never in a header."""
    scoring: dict[str, float] = {}
    demands: dict[str, Action] = {}
    lifted = _lifted(matches.values())
    for name, (table, places) in matches.items():
        if left := places.difference(lifted.get(name, ())):
            reason = f'{files[min(left)]} falls under attachment policy "{name}"'
            if table.action:
                demands[reason] = Action(table.action)
            elif table.points:
                scoring[reason] = table.points
    findings = []
    if scoring:
        points = float(min(sum(scoring.values()), MAX_ATTACHMENT_POINTS))
        findings.append(Finding(ATTACHMENT_POINTS, points, "; ".join(list(scoring)[:MAX_NAMED_POLICIES])))
    if unopened and set(demands.values()).isdisjoint(_WITHHOLDING) and _could_withhold(matches):
        findings.append(unopened)
    elif demands:
        reason, action = max(demands.items(), key=lambda demand: demand[1].strictness)
        findings.append(Finding(f"ATTACHMENT_{action.name}", 0.0, reason, action))
    return findings


def _unopened(scan: Scan, now: float) -> Finding | None:
    """What stands in for a policy that rejects or holds, if by our own fault it has not seen every file.

    The date tells how long the sender has been trying. A false one only gets the message held sooner.
    """
    if Unread.BUSY not in scan.message.unread or scan.envelope.via is Via.DELIVERY:  # There it only tags.
        return None
    from email.utils import mktime_tz, parsedate_tz

    reason = "the attachment policies could not see inside a file"
    later = Finding(UNOPENED, 0.0, reason, Action.DEFER, reply=_TRY_LATER)
    if scan.envelope.direction is Direction.OUTGOING:  # It would not be held, but refused for good.
        return later
    with suppress(ValueError, OverflowError):
        date = parsedate_tz(scan.message.headers.get("date", ""))
        if date and abs(now - mktime_tz(date)) < MAX_DEFERRED_SECONDS:
            return later
    return Finding(UNOPENED, 0.0, reason, Action.QUARANTINE)


def _could_withhold(matches: Mapping[str, tuple[AttachmentPolicy, set[int]]]) -> bool:
    void = {name for table, _ in matches.values() if not table.patterns for name in table.lifts}
    return any(table.action in _WITHHOLDING for name, (table, _) in matches.items() if name not in void)


def _lifted(matches: Iterable[tuple[AttachmentPolicy, set[int]]]) -> dict[str, set[int]]:
    """For each policy, the files that another has taken out of its reach."""
    lifted: dict[str, set[int]] = {}
    for table, places in matches:
        for name in table.lifts:
            lifted.setdefault(name, set()).update(places)
    return lifted
