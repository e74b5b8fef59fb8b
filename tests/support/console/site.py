"""The real console server on a thread, and an HTTP client that fills in forms as a browser would."""

import asyncio
import hmac
import socket
import threading
from contextlib import ExitStack, contextmanager

import httpx
from selectolax.lexbor import LexborHTMLParser

from spamguard import logins
from spamguard.console.listener import ConsoleServer
from spamguard.logins import POSTMASTER
from spamguard.pipeline import Pipeline
from spamguard.site import connect, load_settings
from tests.programs import LOOPBACK, PATIENCE

__all__ = ["POSTMASTER", "Client", "Console", "html", "running", "served", "text"]


class Client(httpx.Client):
    def submit(self, path, files=None, **fields):
        """POST with the CSRF token. A list is several fields of one name."""
        if "spamguard-session" not in self.cookies:
            self.get("/login")
        token = hmac.new(self.cookies["spamguard-session"].encode(), b"form", "sha256").hexdigest()
        return self.post(path, data={"csrf": token, **fields}, files=files)


class Console:
    def __init__(self, home, port, closing):
        self.home, self.port, self._closing = home, port, closing
        scheme = "https" if load_settings(home, None).console.tls_certificate else "http"
        self.url = f"{scheme}://{LOOPBACK}:{port}"

    @property
    def pipeline(self):
        """As a Service's, but never out of date."""
        return Pipeline.open(self.home, load_settings(self.home, None))

    def session(self, user):
        with connect(self.home) as connection:
            return logins.issue(connection, logins.TokenKind.SESSION, user, 3600)

    def client(self, user=None, **options):
        """Logged in as a user, as POSTMASTER, or not at all. It follows redirects."""
        options = {
            "follow_redirects": True,
            "timeout": PATIENCE,
            "trust_env": False,
            "verify": False,
        } | options
        client = self._closing.enter_context(Client(base_url=self.url, **options))
        if user is not None:
            client.cookies.set("spamguard-session", self.session(user), LOOPBACK)
        return client


@contextmanager
def running(home):
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    with ExitStack() as closing:
        for last_step in (loop.close, thread.join, lambda: loop.call_soon_threadsafe(loop.stop)):
            closing.callback(last_step)
        listener = closing.enter_context(socket.create_server((LOOPBACK, 0)))
        console = Console(home, listener.getsockname()[1], closing)
        server = ConsoleServer(console)
        asyncio.run_coroutine_threadsafe(server.start(listener), loop).result(PATIENCE)
        closing.callback(lambda: asyncio.run_coroutine_threadsafe(server.stop(), loop).result(PATIENCE))
        yield console


@contextmanager
def served(home, port):
    """The console that a real daemon serves on this port."""
    with ExitStack() as closing:
        yield Console(home, port, closing)


def html(response):
    return LexborHTMLParser(response.text)


def text(response, selector="main"):
    """What a reader sees in the matching elements, with single spaces."""
    return " ".join(" ".join(node.text() for node in html(response).css(selector)).split())
