"""TLS towards browsers, and towards the IMAP server."""

import contextlib
import ssl
from collections.abc import Callable
from pathlib import Path

from spamguard.errors import UserError
from spamguard.settings.console import ConsoleSettings
from spamguard.smtp.wire import server_context


def server_tls(settings: ConsoleSettings) -> ssl.SSLContext:
    try:
        return server_context(settings.tls_certificate or "", settings.tls_key)
    except OSError as error:
        raise _unusable("tls_certificate or tls_key", error) from error


def renewing_tls(settings: Callable[[], ConsoleSettings]) -> ssl.SSLContext:
    """Takes up a renewed certificate at the next handshake. The old one serves until the new one loads."""
    latest = listening = server_tls(settings())
    loaded: object = None

    def choose(connection: ssl.SSLSocket | ssl.SSLObject, _name: str | None, _context: object) -> None:
        nonlocal latest, loaded
        now = settings()
        with contextlib.suppress(OSError, UserError):
            files = [
                (name, Path(name).stat().st_ctime_ns) for name in (now.tls_certificate, now.tls_key) if name
            ]
            if files != loaded:
                latest, loaded = server_tls(now), files
        connection.context = latest

    listening.sni_callback = choose  # OpenSSL calls it also for a client that names no host.
    return listening


def imap_tls(settings: ConsoleSettings) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=settings.imap_ca)
    except OSError as error:
        raise _unusable("imap_ca", error) from error


def _unusable(keys: str, error: OSError) -> UserError:
    return UserError(
        f"Cannot use {keys} in [console] ({error.strerror}): name a readable, unencrypted PEM file."
    )
