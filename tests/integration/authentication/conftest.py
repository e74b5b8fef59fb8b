"""One unbound for all these tests, and `check`, which verifies a message against it."""

import asyncio

import pytest

from spamguard.checks.authentication.settings import AuthenticationSettings
from spamguard.checks.authentication.verify import verify
from spamguard.dns.resolver import Resolver
from spamguard.envelope import Envelope
from spamguard.settings import DnsSettings
from tests.programs import unbound
from tests.support.authentication.signing import key_pair

HOME, ELSEWHERE = "192.0.2.1", "198.51.100.1"
BROKEN = ["timeout.example", "servfail.example", "refused.example"]


@pytest.fixture(scope="package")
def server():
    rsa = key_pair("rsa", 2048)[1]
    signers = "example.com mail.example.com list.example evil.example strict.example plain.example"
    signers += " mail.strict.example b.suffix.example own.example.com"
    texts = {f"rsa._domainkey.{domain}": rsa for domain in signers.split()} | {
        "ed._domainkey.example.com": key_pair("ed25519", 2048)[1],
        "short._domainkey.example.com": key_pair("rsa", 512)[1],
        "revoked._domainkey.example.com": "v=DKIM1; p=",
        "garbled._domainkey.example.com": "v=DKIM1; p=MAA=",
        "sha1._domainkey.example.com": f"{rsa}; h=sha1",
        "web._domainkey.example.com": f"{rsa}; s=web",
        "exact._domainkey.example.com": f"{rsa}; t=s; s=web:email",
        "testing._domainkey.example.com": f"{rsa}; t=y",
        "text.example.com": "only this",
        "_dmarc.typo.example": "v=DMARC1; p=reject; sp=rejcet; rua=mailto:dmarc@typo.example",
        "_dmarc.trial.example": "v=DMARC1; p=reject; pct=0",
        "example.com": ["v=spf1 include:out.example.com -all", "something else"],
        "out.example.com": "v=spf1 mx ip6:2001:db8::/32 ~all",
        "plain.example": f"v=spf1 ip4:{HOME} -all",
        "evil.example": "v=spf1 +all",
        "macro.example": "v=spf1 exists:%{i}._ip.%{h}._ehlo.%{d}.spf.example +all",
        "ptr.example": "v=spf1 exists:%{p}.%{P}.%{p}.example +all",
        "loop.example": "v=spf1 include:loop.example",
        "void.example": "v=spf1 a:a.void.example a:b.void.example a:c.void.example +all",
        "_dmarc.example.com": "v=DMARC1; p=reject; sp=quarantine; np=none",
        "_dmarc.own.example.com": "v=DMARC1; p=none; psd=n",
        "_dmarc.strict.example": "v=DMARC1; p=reject; adkim=s; t=y",
        "_dmarc.suffix.example": "v=DMARC1; p=reject; psd=y",
        "_dmarc.twice.example": ["v=DMARC1; p=reject", "v=DMARC1; p=none"],
    }
    records = {name: {"TXT": text} for name, text in texts.items()}
    records["out.example.com"]["MX"] = "10 mx.example.com"
    records["mx.example.com"] = {"A": HOME}
    failing = {domain.partition(".")[0]: [domain, f"{domain}._domainkey.example.com"] for domain in BROKEN}
    with unbound.serve(records, **failing) as server:
        yield server


@pytest.fixture(scope="package")
def check(server):
    def check(
        raw, sender="ann@example.com", client=ELSEWHERE, helo="", is_whole=True, seconds=10, **settings
    ):
        lookups = Resolver(DnsSettings((server.address,), max_seconds=seconds)).for_message()
        envelope = Envelope(sender, client_address=client, helo=helo)
        return asyncio.run(verify(lookups, AuthenticationSettings(**settings), envelope, raw, is_whole))

    return check
