"""How our doors know a released message or a digest, should it come by them on its way to a mailbox.

It carries a random token in a header field, which stands for two passes of one use each:
- at the entrance (milter or relay), only while we are handing the message to the mail server;
- at delivery (pipe or spamd), which may be much later, and so only together with the same body.
"""

import contextlib
import hashlib
import logging
import re
import secrets
from collections.abc import Iterator

from msgspec.structs import replace

from spamguard.doors import errands
from spamguard.durations import DAY_SECONDS
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.message.edit import Fields
from spamguard.store import passes
from spamguard.store.connection import Connection, Unavailable
from spamguard.store.database import has_database
from spamguard.verdict import Action, Finding, Tier, Verdict

FIELD = "X-Quarantine-Pass"  # Not X-Spam..., which the entrance would remove before delivery.
DELIVERY_SECONDS = 5 * DAY_SECONDS  # As long as Postfix keeps trying a mailbox.
MAX_SEARCH_BYTES = 2**14  # Only our own servers' fields are above ours.

log = logging.getLogger("spamguard")

_FIELDS = Fields(FIELD.encode())
_BLANK_LINE = re.compile(rb"\n\r?\n")
_FINDING = Finding("FROM_QUARANTINE", 0.0, "released from the quarantine, or its digest", Action.ACCEPT)


@contextlib.contextmanager
def issued(connection: Connection, message: bytes, seconds: float) -> Iterator[bytes]:
    """The message with a token on top. It opens the entrance until the block ends, at most for `seconds`."""
    token = secrets.token_hex(16).encode()
    passes.issue(connection, _alone(token), seconds)
    passes.issue(connection, _with_body(token, message), DELIVERY_SECONDS)
    try:
        yield b"%b: %b\r\n%b" % (FIELD.encode(), token, message)
    finally:
        with contextlib.suppress(Unavailable):  # The caller must still learn what became of the message.
            passes.redeem(connection, _alone(token))


def token_to_check(message: bytes, verdicts: list[Verdict]) -> bytes | None:
    """None for nearly all mail: good mail needs no pass."""
    for verdict in verdicts:
        if verdict.action is not Action.ACCEPT:
            top = b"\n" + message[:MAX_SEARCH_BYTES]
            return next((top[value:end].strip() for _, value, end in _FIELDS.find(top, 0)), None)
    return None


def at_entrance(home: Home, token: bytes, verdicts: list[Verdict]) -> list[Verdict]:
    """The verdicts that hold, given this token. It may wait for the database."""
    try:
        return _redeemed(home, _alone(token), verdicts)
    except Unavailable as error:
        if not home.database_url:  # The message is deferred, as is mail for the quarantine.
            raise
        return _unchecked(verdicts, error)


def at_delivery(home: Home, token: bytes, message: bytes, verdicts: list[Verdict]) -> list[Verdict]:
    try:
        return _redeemed(home, _with_body(token, message), verdicts)
    except UserError as error:
        return _unchecked(verdicts, error)


def exempted(verdict: Verdict) -> Verdict:
    score = min(0.0, verdict.threshold - 1)  # Some delivery rules go by the numbers alone.
    return replace(
        verdict, action=Action.ACCEPT, score=score, findings=(_FINDING,), unscanned="", decided_by=Tier.LISTS
    )


def _redeemed(home: Home, secret: bytes, verdicts: list[Verdict]) -> list[Verdict]:
    if not has_database(home):
        return verdicts
    is_valid = errands.run(home, lambda connection: passes.redeem(connection, secret))
    return list(map(exempted, verdicts)) if is_valid else verdicts


def _unchecked(verdicts: list[Verdict], error: UserError) -> list[Verdict]:
    log.warning("Judging without a look at the message's pass. %s", error)
    return verdicts


def _alone(token: bytes) -> bytes:
    """A recipient can work out the pass for delivery, so no field may be able to spell that one."""
    return b"entrance " + token


def _with_body(token: bytes, message: bytes) -> bytes:
    # Without white space, since mail servers change line ends and fold long lines.
    body = message[blank.end() :] if (blank := _BLANK_LINE.search(message)) else b""
    return hashlib.sha256(b"%b\n%b" % (token, body.translate(None, b" \t\r\n"))).digest()
