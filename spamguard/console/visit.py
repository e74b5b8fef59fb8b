"""One request, as a page sees it: who asks, what they sent, the pipeline, the database and the answer."""

import hmac
from urllib.parse import quote, unquote, urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from spamguard import logins
from spamguard.console.cookies import Cookies
from spamguard.console.forms import NO_FORM, Form, storable
from spamguard.console.language import CHINESE, ENGLISH, Language, preferred
from spamguard.console.templating import templates
from spamguard.db.connection import Connection
from spamguard.home import Home
from spamguard.pipeline import Pipeline

MAX_NOTICE_CHARACTERS = 300  # A cookie holds 4,096 bytes, and a character takes up to 12.
NOTICE_SECONDS = 60
MAX_NUMBER_DIGITS = 18  # Fits a database's integer.


class Visit:
    connection: Connection  # Its own, and open while the page's function runs.

    def __init__(self, request: Request, form: Form = NO_FORM) -> None:
        self.request = request
        self.home: Home = request.app.state.service.home
        self.pipeline: Pipeline = request.app.state.service.pipeline
        self.settings = self.pipeline.settings
        self.path = storable(request.path_params.items())  # The `{places}` of the route's path.
        self.query = storable(request.query_params.multi_items())
        self.form, self.uploads = form
        self.cookies = Cookies(request)
        # The session's token. Before a login it is known to the browser alone, and still guards forms.
        self.secret = self.cookies.get("session")
        if not self.secret:
            self.use_secret(logins.new_token())
        self.login: str | None = None  # A user's name or `logins.POSTMASTER`, once somebody is logged in.
        code = self.cookies.get("language")
        if code not in (ENGLISH, CHINESE):
            code = preferred(request.headers.get("accept-language", ""))
        self.language = Language(code)
        self.say, self.say_count = self.language.say, self.language.say_count

    @property
    def is_postmaster(self) -> bool:
        return self.login == logins.POSTMASTER

    @property
    def user(self) -> str | None:
        """The one user whose data may be seen or changed. None for the postmaster, who may see all."""
        assert self.login is not None, "a public page has no user"
        return None if self.is_postmaster else self.login

    def number(self, name: str, default: int = 0) -> int:
        """A whole number from the path, the form or the query. Anything else counts as absent."""
        text = self.path.get(name) or self.form.get(name) or self.query.get(name) or ""
        return int(text) if text.isdecimal() and len(text) <= MAX_NUMBER_DIGITS else default

    def url(self, path: str = "", /, **changes: object) -> str:
        """That path with this query, or without a path this page with its query changed. None drops a key."""
        query = changes if path else {**self.query, **changes}
        kept = urlencode({name: value for name, value in query.items() if value not in (None, "")})
        return (path or quote(self.request.scope["path"])) + (f"?{kept}" if kept else "")

    @property
    def back(self) -> str:
        """The page whose form was sent, or else this one."""
        return self.url() if self.request.method != "POST" else own_path(self.form.get("back", ""))

    def render(self, template: str, /, status: int = 200, **context: object) -> Response:
        page = templates.get_template(template).render(
            visit=self, _=self.say, _n=self.say_count, notice=self._take_notice(), **context
        )
        return HTMLResponse(page.encode(errors="replace"), status)

    def redirect(self, url: str, notice: str = "", is_problem: bool = False) -> Response:
        """The next page shows the notice. It is signed, so nobody else can put words in our mouth."""
        if notice:
            text = quote(f"{is_problem:d}{notice[:MAX_NOTICE_CHARACTERS]}", safe="", errors="replace")
            self.cookies.set("notice", f"{self._signature(f'notice {text}')}.{text}", NOTICE_SECONDS)
        return RedirectResponse(url, 303)

    def use_secret(self, secret: str, seconds: float | None = None) -> None:
        self.secret = secret
        self.cookies.set("session", secret, seconds)

    @property
    def csrf_token(self) -> str:
        return self._signature("form")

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
