"""The [console] table."""

import re
from typing import Annotated

from msgspec import Meta, Struct

from spamguard.settings.address import Address
from spamguard.settings.servers import DOMAIN, check_networks

_ORIGIN = re.compile(r"(?i)(https?)://([a-z0-9.-]+|\[[0-9a-f:.]+\])(?::[0-9]{1,5})?/?", re.ASCII)


class ConsoleSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The web console, with `/metrics` and `/healthz`. `--console` overrides `listen`."""

    listen: Annotated[str | None, Meta(description="HOST:PORT.")] = None
    url: Annotated[
        str | None,
        Meta(description='Where browsers find it, like `"https://spam.example.com"`. Digests link to it.'),
    ] = None
    tls_certificate: Annotated[
        str | None, Meta(description="A PEM file with the certificate chain. With it, HTTPS is served.")
    ] = None
    tls_key: Annotated[
        str | None, Meta(description="A PEM file with the private key, if that is not in `tls_certificate`.")
    ] = None
    proxies: Annotated[
        tuple[str, ...],
        Meta(description="Addresses or networks of the reverse proxies whose X-Forwarded-For is believed."),
    ] = ()
    imap_server: Annotated[
        str | None,
        Meta(description="HOST:PORT of the IMAP server, with TLS as on 993, that checks users' passwords."),
    ] = None
    imap_ca: Annotated[
        str | None,
        Meta(description="A PEM file of the CAs that may sign its certificate. Absent: the system's."),
    ] = None
    login_domain: Annotated[
        str | None, Meta(description="The domain of users whose IMAP login is a bare name, like `ann`.")
    ] = None
    session_hours: Annotated[float, Meta(gt=0, le=8760, description="Hours that a login lasts.")] = 12.0
    link_days: Annotated[
        float, Meta(ge=0, le=365, description="Days that the link in a digest works. 0: digests have none.")
    ] = 3.0
    users_overrule: Annotated[
        bool,
        Meta(description="Users may release and allow what a block, a rule or an attachment policy stops."),
    ] = False

    def __post_init__(self) -> None:
        for address in (self.listen, self.imap_server):
            if address is not None:
                Address.parse(address)
        if self.url is not None:
            if not _ORIGIN.fullmatch(self.url):
                raise ValueError(
                    f'url is {self.url!r}; write it like "https://spam.example.com", with no path'
                )
            if not self.is_https and not Address(self.url_host, 0).is_loopback:
                raise ValueError(f"passwords would travel in the clear to {self.url}; use https://")
        if self.tls_key and not self.tls_certificate:
            raise ValueError("tls_key needs tls_certificate")
        if self.login_domain is not None and not DOMAIN.fullmatch(self.login_domain):
            raise ValueError(f"login_domain is {self.login_domain!r}; write it like example.com")
        check_networks(self.proxies)

    @property
    def url_host(self) -> str:
        origin = _ORIGIN.fullmatch(self.url or "")
        return origin[2].lower().strip("[]") if origin else ""

    @property
    def is_https(self) -> bool:
        return (self.url or "").lower().startswith("https:")

    def link(self, token: str) -> str:
        """The address at which a token from `logins` logs its holder in."""
        own = f"{'https' if self.tls_certificate else 'http'}://{self.listen}"
        return f"{(self.url or own).rstrip('/')}/link?token={token}"
