"""What is to be done with a message, and then what became of it.

Verdicts are written into it in the header fields that delivery rules know from SpamAssassin.
"""

import re
from collections.abc import Callable, Sequence

from msgspec import Struct

from spamguard.envelope import Envelope
from spamguard.message.edit import RESULTS_FIELD, Fields, replace_fields, tag_subject
from spamguard.settings import MarkSettings
from spamguard.smtp.replies import Reply
from spamguard.verdict import Action, Finding, Verdict

LATER_NEWS = ("quarantine", "held")  # In place of a server, for word of a copy that we had kept.
MAX_STARS = 50  # As in SpamAssassin.
MAX_TEXT_CHARACTERS = 800  # Keeps a header within a line's 998 bytes (RFC 5322 section 2.1.1).

_VERDICT_FIELDS = Fields(rb"x-spam(?:guard)?(?:-[!-9;-~]*)?|authentication-results")
# In shadow mode the site still files mail by its present filter's headers, so those stay.
_SHADOW_FIELDS = Fields(rb"x-spamguard(?:-[!-9;-~]*)?")
_UNPRINTABLE = re.compile("[^ -~]")


class Edits(Struct, frozen=True, gc=False):
    """To a message's header."""

    added: list[tuple[str, str]]  # Names and values, for the top. A long value is folded with bare LF.
    forged: Fields  # To be taken out, though an Authentication-Results field only in one of these names:
    authserv_ids: tuple[str, ...]
    subject_tag: str  # Empty if the subject is to stay as it is.

    def applied_to(self, raw: bytes) -> bytes:
        marked = replace_fields(raw, self.forged, self.added, self.authserv_ids)
        return tag_subject(marked, self.subject_tag) if self.subject_tag else marked


class Delivery(Struct, frozen=True, gc=False):
    """One copy of a message, for the recipients whose marks are the same."""

    places: list[int]  # Theirs in the envelope.
    verdict: Verdict
    action: Action  # Stricter than a tag only where the server could not do it.
    edits: Edits
    is_shadow: bool


class Outcome(Struct, gc=False):
    """The pipeline makes it, a server carries it out and adds the result, and then subscribers hear of it."""

    server: str
    envelope: Envelope
    size: int
    verdicts: Sequence[Verdict]  # In the recipients' order. Empty after a fault of ours.
    result: str = ""
    at: float = 0.0
    refusal: Reply | None = None  # For all recipients. Nothing else is then to be done.
    deliveries: Sequence[Delivery] = ()  # Good mail comes first.
    quarantine_id: str = ""  # The recipients without a delivery have their copies there already.
    is_quarantine_away: bool = False  # So mail that it would have held is delivered, tagged.
    departures: dict[int, Finding] = {}  # By place: what was done instead of a recipient's verdict, and why.
    # Both are empty unless an alias has been replaced by its members. Then each recipient has a path, as in
    # RCPT, and a place in the envelope that we were sent, which is None for a member.
    paths: Sequence[str] = ()
    sent_places: Sequence[int | None] = ()
    # The copies that went into the spool: a recipient's place, its name there, and the next hop's reply.
    spooled: tuple[tuple[int, str, Reply | None], ...] = ()
    kept_at: float = 0.0  # In later news: when the copy went into the quarantine or the spool.

    @property
    def is_arrival(self) -> bool:
        return self.server not in LATER_NEWS

    @property
    def refused(self) -> str:
        """The result of its refusal."""
        return f"{'rejected' if self.refusal and self.refusal.permanent else 'deferred'}: {self.refusal}"


Subscriber = Callable[[Outcome], object]


def delivery_of(verdict: Verdict, marks: MarkSettings, places: list[int]) -> Delivery:
    action = enforced(verdict, marks)
    tag = "" if action is Action.ACCEPT else marks.subject_tag.strip()
    edits = Edits(verdict_headers(verdict, marks), forged_fields(marks), verdict.summary.authserv_ids, tag)
    return Delivery(places, verdict, action, edits, marks.shadow)


def enforced(verdict: Verdict, marks: MarkSettings) -> Action:
    """What is done about the verdict."""
    return Action.ACCEPT if marks.shadow else verdict.action


def forged_fields(marks: MarkSettings) -> Fields:
    """Those that a reader would take for ours. Of Authentication-Results, only those in our name."""
    return _SHADOW_FIELDS if marks.shadow else _VERDICT_FIELDS


def verdict_headers(verdict: Verdict, marks: MarkSettings) -> list[tuple[str, str]]:
    prefix = "X-Spamguard" if marks.shadow else "X-Spam"
    is_spam = verdict.action is not Action.ACCEPT
    stars = int(min(verdict.score, MAX_STARS)) if verdict.score >= 1 else 0
    headers = [(f"{prefix}-Flag", "YES")] if is_spam else []
    headers += ((f"{prefix}-Status", _status(verdict, is_spam)), (f"{prefix}-Level", "*" * stars))
    if verdict.is_wanted:
        headers.append((f"{prefix}-Grade", "wanted"))
    if verdict.spam_for:
        headers += [(f"{prefix}-For", address) for address in verdict.spam_for]
    if verdict.unscanned:
        headers.append(
            (f"{prefix}-Unscanned", _UNPRINTABLE.sub("?", verdict.unscanned[:MAX_TEXT_CHARACTERS]))
        )
    if marks.shadow:
        headers.append((f"{prefix}-Action", verdict.action.value))
    elif is_spam and marks.x_spam_header:
        headers.append((prefix, "Yes"))
    if results := verdict.summary.authentication_results:
        headers.append((f"{prefix}-{RESULTS_FIELD}" if marks.shadow else RESULTS_FIELD, results))
    return headers


def symbols(verdict: Verdict) -> str:
    """The findings' names. Lists and rules have their say even where the classifier had none."""
    names = [finding.name for finding in verdict.findings]
    return ",".join(["UNSCANNED", *names] if verdict.unscanned else names)


def _status(verdict: Verdict, is_spam: bool) -> str:
    score, required = f"{verdict.score:z.1f}", f"{verdict.threshold:z.1f}"
    tests = symbols(verdict)
    if len(tests) > MAX_TEXT_CHARACTERS:
        tests = tests[:MAX_TEXT_CHARACTERS].rpartition(",")[0]
    if not is_spam:
        # Sieve's :contains ignores case, so a rule that looks for "Yes" would find it in BAYES.
        tests = tests.upper().replace("YES", "Y_S")
        if score == required:  # Rounded up to the line, it would read as spam.
            score = f"{float(required) - 0.1:z.1f}"
    return f"{'Yes' if is_spam else 'No'}, score={score} required={required} tests={tests or 'none'}"
