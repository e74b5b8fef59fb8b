"""Whether a password is right (the postmaster's by its Argon2 hash, a user's by asking the IMAP server),
and how often one may be guessed.
"""

import ipaddress
import threading
import unicodedata

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError
from imapclient import IMAPClient
from imapclient.exceptions import IMAPClientAbortError, IMAPClientError

from spamguard.console.listener import imap_tls
from spamguard.envelope import client_address
from spamguard.errors import UserError
from spamguard.mailboxes.imap import log_in
from spamguard.settings.address import Address
from spamguard.settings.console import ConsoleSettings

MIN_CHARACTERS, MAX_CHARACTERS = 12, 1024
IMAP_SECONDS = 20  # Dovecot makes an address wait for up to 15 after its wrong guesses.
MAX_IMAP_CHECKS = 4  # At one time. Fewer than the threads, so the postmaster's login never waits for them.

WINDOW_SECONDS = 15 * 60
MAX_FOR_ACCOUNT = 10
MAX_FROM_CLIENT = 20  # More, since an office shares an address.
IPV6_PREFIX = 64  # A subscriber has all of one, and can use any address in it (RFC 8981).

_hasher = PasswordHasher()  # Argon2id, as RFC 9106 section 4 recommends where memory is limited.
_hashing = threading.Lock()  # Each takes 64 MiB.
_imap_checks = threading.Semaphore(MAX_IMAP_CHECKS)


class NoAnswerError(Exception):
    """The IMAP server said neither yes nor no."""


def hashed(password: str) -> str:
    if not (MIN_CHARACTERS <= len(password) <= MAX_CHARACTERS and password.isprintable()):
        raise UserError(
            f"Not changed: a password is one line of {MIN_CHARACTERS} to {MAX_CHARACTERS:,} characters"
        )
    return _hasher.hash(_composed(password))


def matches(stored: str, password: str) -> bool:
    try:
        with _hashing:
            return _hasher.verify(stored, _composed(password))
    except VerifyMismatchError:
        return False


def imap_accepts(settings: ConsoleSettings, login: str, password: str, client: str) -> bool:
    if not (settings.imap_server and password):  # To some directories, no password is an anonymous login.
        return False
    if not _imap_checks.acquire(blocking=False):
        raise NoAnswerError("earlier logins still wait for it")
    try:
        host, port = Address.parse(settings.imap_server)
        with IMAPClient(host, port, ssl_context=imap_tls(settings), timeout=IMAP_SECONDS) as server:
            if server.has_capability("ID"):  # RFC 2971. Dovecot can then slow down the guesser, and not us.
                server.id_({"x-originating-ip": client})
            return _logs_in(server, login, password)
    except (OSError, IMAPClientError, UserError) as error:
        raise NoAnswerError(str(error)) from error
    finally:
        _imap_checks.release()


def _logs_in(server: IMAPClient, login: str, password: str) -> bool:
    try:
        log_in(server, login, password)
    except IMAPClientError as error:
        if isinstance(error, IMAPClientAbortError) or "[UNAVAILABLE]" in str(error):  # RFC 5530 section 3.
            raise NoAnswerError("it cannot check passwords now") from None  # Its words may repeat ours.
        return False
    return True


def _composed(password: str) -> str:
    """A terminal and a browser may spell the same accent differently (RFC 8265 section 4.2.2)."""
    return unicodedata.normalize("NFC", password)


def allowances(account: str, client: str, known_browser: str | None) -> dict[str, int]:
    """Wrong guesses in one window, by what they count against.

    The counts are in the store, so several machines allow no more.
    A browser that has logged in to this account before has its own count, so no stranger can lock it out.
    """
    if known_browser:
        return {f"browser {known_browser}": MAX_FOR_ACCOUNT}
    address = client_address(client)
    network = ipaddress.ip_network((address, IPV6_PREFIX), strict=False) if address.version == 6 else address
    return {f"account {account}": MAX_FOR_ACCOUNT, f"client {network}": MAX_FROM_CLIENT}
