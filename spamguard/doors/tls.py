"""TLS as every door that listens offers it."""

import ssl


def server_context(certificate: str, key: str | None) -> ssl.SSLContext:
    """Raises OSError unless these are readable, unencrypted PEM files."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    # With no password given, OpenSSL would wait for one to be typed.
    context.load_cert_chain(certificate, key, password="")
    return context
