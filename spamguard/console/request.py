"""One request, as a page sees it: who asks, what they sent, the pipeline, the database and the answer."""

import hmac
import re
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.datastructures import ImmutableMultiDict
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.types import Message

from spamguard import charts, languages, logins
from spamguard.console.language import Language, preferred
from spamguard.db.connection import Connection
from spamguard.durations import DAY_SECONDS, when
from spamguard.envelope import client_address, is_within
from spamguard.errors import UserError
from spamguard.home import Home
from spamguard.languages import CHINESE, ENGLISH
from spamguard.pipeline import Pipeline

MAX_FORM_BYTES = 64 * 2**10  # Unless an action asks for more.
MAX_FIELDS = 1000  # A page of ticked boxes is far fewer.
MAX_NUMBER_DIGITS = 18  # Fits a database's integer.
MAX_NOTICE_CHARACTERS = 300  # A cookie holds 4,096 bytes, and a character takes up to 12.
NOTICE_SECONDS = 60
REMEMBERED_SECONDS = 180 * DAY_SECONDS  # A browser, and its language.

Fields = ImmutableMultiDict[str, str]

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_FOLDER = Path(__file__).parent

# The frame's rules come first, so that a page's can overrule them.
_SHEETS = sorted((_FOLDER / "styles").glob("*.css"), key=lambda path: (not path.match("base*"), path.name))
STYLESHEET = b"\n".join(path.read_bytes() for path in (charts.FOLDER / "chart.css", *_SHEETS))
STYLESHEET_PATH = f"/console-{zlib.crc32(STYLESHEET):08x}.css"  # So a browser may keep it for good.

templates = Environment(
    loader=FileSystemLoader([_FOLDER / "templates", charts.FOLDER]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals["stylesheet"] = STYLESHEET_PATH
templates.filters |= {
    "when": when,
    "number": "{:,}".format,
    "points": "{:z.1f}".format,
}


class Form(NamedTuple):
    fields: Fields
    uploads: dict[str, bytes]


NO_FORM = Form(Fields(), {})


def _storable(pairs: Iterable[tuple[str, object]]) -> Fields:
    """Without the characters that a database refuses."""
    return Fields([(name, _UNSTORABLE.sub("\ufffd", str(value))) for name, value in pairs])


async def read_form(request: Request, max_bytes: int) -> Form:
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > max_bytes:
            raise HTTPException(413)
        return message

    bounded = Request(request.scope, receive)
    async with bounded.form(max_files=1, max_fields=MAX_FIELDS, max_part_size=max_bytes) as form:
        parts = form.multi_items()
        return Form(
            _storable((name, part) for name, part in parts if isinstance(part, str)),
            {name: await part.read() for name, part in parts if not isinstance(part, str) and part.filename},
        )


class Cookies:
    """Hidden from scripts, not sent with another site's forms, and over HTTPS ours alone."""

    def __init__(self, request: Request) -> None:
        self._received = request.cookies
        self._is_secure = request.scope["scheme"] == "https"
        # Browsers let no other host, not even one of the same domain, set a name with this prefix.
        self._prefix = "__Host-spamguard-" if self._is_secure else "spamguard-"
        self._changed: dict[str, tuple[str, int | None]] = {}

    def get(self, name: str) -> str:
        return self._received.get(self._prefix + name, "")

    def set(self, name: str, value: str, seconds: float | None = None) -> None:
        """Without `seconds`, it lasts until the browser is closed."""
        self._changed[name] = value, None if seconds is None else round(seconds)

    def delete(self, name: str) -> None:
        self.set(name, "", 0)

    def send_with(self, response: Response) -> None:
        for name, (value, seconds) in self._changed.items():
            response.set_cookie(
                self._prefix + name, value, seconds, secure=self._is_secure, httponly=True, samesite="lax"
            )


class PageRequest:
    connection: Connection  # Its own, and open while the page's function runs.
    _notice: tuple[bool, str] | None = None

    def __init__(self, http: Request, form: Form = NO_FORM) -> None:
        self.http = http
        self.home: Home = http.app.state.service.home
        self.pipeline: Pipeline = http.app.state.service.pipeline
        self.settings = self.pipeline.settings
        self.path = _storable(http.path_params.items())  # The `{places}` of the route's path.
        self.query = _storable(http.query_params.multi_items())
        self.form, self.uploads = form
        self.cookies = Cookies(http)
        # The session's token. Before a login it is known to the browser alone, and still guards forms.
        self.secret = self.cookies.get("session")
        if not self.secret:
            self.use_secret(logins.new_token())
        self.login: str | None = None  # A user's name or `logins.POSTMASTER`, once somebody is logged in.
        code = self.cookies.get("language")
        self.has_chosen_language = code in (ENGLISH, CHINESE)
        self._speak(code if self.has_chosen_language else preferred(http.headers.get("accept-language", "")))

    @property
    def is_postmaster(self) -> bool:
        return self.login == logins.POSTMASTER

    @property
    def user(self) -> str | None:
        """The one user whose data may be seen or changed. None for the postmaster, who may see all."""
        assert self.login is not None, "a public page has no user"
        return None if self.is_postmaster else self.login

    @property
    def client(self) -> str:
        """The nearest address that is not one of our proxies. What lies beyond is the client's own claim."""
        client = peer_of(self.http)
        claimed = ",".join(self.http.headers.getlist("x-forwarded-for")).split(",")
        with suppress(ValueError):
            while claimed and is_within(client, self.settings.console.proxies):
                client = str(client_address(claimed.pop().strip()))
        return client

    def number(self, name: str, default: int = 0) -> int:
        """A whole number from the path, the form or the query. Anything else counts as absent."""
        text = self.path.get(name) or self.form.get(name) or self.query.get(name) or ""
        return int(text) if text.isdecimal() and len(text) <= MAX_NUMBER_DIGITS else default

    def url(self, path: str = "", /, **changes: object) -> str:
        """That path with this query, or without a path this page with its query changed. None drops a key."""
        query = changes if path else {**self.query, **changes}
        kept = urlencode({name: value for name, value in query.items() if value not in (None, "")})
        return (path or quote(self.http.scope["path"])) + (f"?{kept}" if kept else "")

    @property
    def back(self) -> str:
        """The page whose form was sent, or else this one."""
        return self.url() if self.http.method != "POST" else own_path(self.form.get("back", ""))

    def render(self, template: str, /, status: int = 200, **context: object) -> Response:
        page = templates.get_template(template).render(
            request=self,
            _=self.say,
            _n=self.say_count,
            translate=self.language.translate,
            notice=self._notice or self._take_notice(),
            **context,
        )
        return HTMLResponse(page.encode(errors="replace"), status)

    def redirect(self, url: str, notice: str = "", is_problem: bool = False) -> Response:
        """The next page shows the notice. It is signed, so nobody else can put words in our mouth."""
        if notice:
            text = quote(f"{is_problem:d}{notice[:MAX_NOTICE_CHARACTERS]}", safe="", errors="replace")
            self.cookies.set("notice", f"{self._signature(f'notice {text}')}.{text}", NOTICE_SECONDS)
        return RedirectResponse(url, 303)

    def explain(self, error: UserError) -> str:
        """One that a page has raised is in the reader's language already, and stays as it is."""
        return self.language.translate(str(error))

    def use_language(self, code: str, user: str | None) -> None:
        """It is stored with a user, for their digests and their other browsers."""
        self._speak(CHINESE if code == CHINESE else ENGLISH)
        self.cookies.set("language", self.language.code, REMEMBERED_SECONDS)
        if user:
            languages.choose(self.connection, user, self.language.code)

    def show_again(
        self, show: Callable[["PageRequest"], Response], notice: str, is_problem: bool = False
    ) -> Response:
        """The page whose form was sent, at once: a redirect has no room for its fields or a long notice."""
        path, _, query = self.back.partition("?")
        self.http.scope["path"], self.query = unquote(path), _storable(parse_qsl(query))
        self._notice = is_problem, notice
        return show(self)

    def use_secret(self, secret: str, seconds: float | None = None) -> None:
        self.secret = secret
        self.cookies.set("session", secret, seconds)

    @property
    def csrf_token(self) -> str:
        return self._signature("form")

    def _speak(self, code: str) -> None:
        self.language = Language(code)
        self.say, self.say_count = self.language.say, self.language.say_count

    def _take_notice(self) -> tuple[bool, str] | None:
        signature, _, text = self.cookies.get("notice").partition(".")
        if not text:
            return None
        self.cookies.delete("notice")
        is_ours = hmac.compare_digest(signature.encode(), self._signature(f"notice {text}").encode())
        return (text[0] == "1", unquote(text[1:])) if is_ours else None

    def _signature(self, text: str) -> str:
        return hmac.new(self.secret.encode(), text.encode(), "sha256").hexdigest()


def own_path(url: str) -> str:
    """The URL if it stays on this site, else the first page. Browsers take /\\host for //host."""
    is_own = url.startswith("/") and not url.startswith(("//", "/\\")) and url.isprintable()
    return url if is_own else "/"


def peer_of(request: Request) -> str:
    return request.client.host if request.client else "::"
