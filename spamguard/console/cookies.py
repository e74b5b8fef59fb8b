"""Cookies: hidden from scripts, not sent with another site's forms, and over HTTPS ours alone."""

from starlette.requests import Request
from starlette.responses import Response


class Cookies:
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
