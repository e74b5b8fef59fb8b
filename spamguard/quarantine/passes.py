"""How we know a released message or a digest, should it come by us on its way to a mailbox.

It carries a random token in a header field, which stands for two passes of one use each:
- at the entrance (milter or relay), only while we are handing the message to the mail server;
- at delivery (pipe or spamd), which may be much later, and so only together with the same body.
"""

import contextlib
import hashlib
import re
import secrets
import time
from collections.abc import Iterator

from stringzilla import find

from spamguard.db.clock import expiry_time
from spamguard.db.connection import Connection, Unavailable
from spamguard.durations import DAY_SECONDS
from spamguard.message.edit import Fields
from spamguard.verdict import Action, Finding

FIELD = "X-Quarantine-Pass"  # Not X-Spam..., which the entrance would remove before delivery.
DELIVERY_SECONDS = 5 * DAY_SECONDS  # As long as Postfix keeps trying a mailbox.
MAX_SEARCH_BYTES = 2**14  # Only our own servers' fields are above ours.
_SPELLING = FIELD.encode()
_FIELDS = Fields(_SPELLING)
_BLANK_LINE = re.compile(rb"\n\r?\n")
FINDING = Finding("FROM_QUARANTINE", 0.0, "released from the quarantine, or its digest", Action.ACCEPT)


def issue(connection: Connection, secret: bytes, seconds: float) -> None:
    connection.execute(
        "INSERT INTO passes (secret, expires_at) VALUES (?, ?)", (secret, time.time() + seconds)
    )


def redeem(connection: Connection, secret: bytes) -> bool:
    """Use it up. True for one caller at most."""
    valid, values = "FROM passes WHERE secret = ? AND expires_at > ?", (secret, time.time())
    # Reading first, so that a forged pass never waits for the lock that writing needs.
    is_known = connection.execute(f"SELECT 1 {valid}", values).fetchall()
    return bool(is_known and connection.execute(f"DELETE {valid}", values).rowcount)


def expire(connection: Connection) -> None:
    connection.execute("DELETE FROM passes WHERE expires_at <= ?", (expiry_time(connection),))


@contextlib.contextmanager
def issued(connection: Connection, message: bytes, seconds: float) -> Iterator[bytes]:
    """The message with a token on top. It opens the entrance until the block ends, at most for `seconds`."""
    token = secrets.token_hex(16).encode()
    issue(connection, for_entrance(token), seconds)
    issue(connection, for_delivery(token, message), DELIVERY_SECONDS)
    try:
        yield b"%b: %b\r\n%b" % (_SPELLING, token, message)
    finally:
        with contextlib.suppress(Unavailable):  # The caller must still learn what became of the message.
            redeem(connection, for_entrance(token))


def token_in(message: bytes) -> bytes | None:
    if find(message, _SPELLING, 0, MAX_SEARCH_BYTES) < 0:
        return None
    top = b"\n" + message[:MAX_SEARCH_BYTES]
    return next((top[value:end].strip() for _, value, end in _FIELDS.find(top, 0)), None)


def for_entrance(token: bytes) -> bytes:
    """A recipient can work out the pass for delivery, so no field may be able to spell that one."""
    return b"entrance " + token


def for_delivery(token: bytes, message: bytes) -> bytes:
    # Without white space, since mail servers change line ends and fold long lines.
    body = message[blank.end() :] if (blank := _BLANK_LINE.search(message)) else b""
    return hashlib.sha256(b"%b\n%b" % (token, body.translate(None, b" \t\r\n"))).digest()
