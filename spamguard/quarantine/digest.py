"""Telling each user, once, what is newly held for them."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from email.message import EmailMessage
from typing import NamedTuple

from msgspec.structs import replace

from spamguard import languages, logins
from spamguard.db.connection import Connection
from spamguard.durations import DAY_SECONDS
from spamguard.errors import UserError
from spamguard.quarantine.release import Courier, automatic_mail
from spamguard.quarantine.store import Copy, Quarantine
from spamguard.settings import Settings
from spamguard.settings.servers import RelaySettings
from spamguard.settings.users import Users
from spamguard.smtp.paths import Access

MAX_ENTRIES = 200  # Of one digest, which keeps it far below any size limit. More make several.
MAX_QUOTED_CHARACTERS = 120

_PLAIN_ADDRESS = re.compile(r"[\w.'&=/#$*-]+@[\w.-]+")  # Means the same in RCPT and in a header.
_LINKING = re.compile(r"[.\u3002\uff0e\uff61](?=\w)|:(?=\S)")  # RFC 3490 section 3.1 lists the dots.
_OUTSIDE = "the address is not a plain one in your domains; if it is yours, add to domains in [quarantine]"


class _DigestTexts(NamedTuple):
    author: str
    subject: str
    introduction: str
    link: str
    entry: str
    virus: str


_TEXTS = {
    languages.ENGLISH: _DigestTexts(
        "Spam quarantine",
        "Held as spam: {count} new message{s}",
        "The mail below looked like spam, and was held back. It will be deleted\n"
        "after {days:g} days. To have a message delivered, reply with its ID.\n\n"
        "{link}Names and subjects are the senders' own words, and may be false.\n",
        "Or read and release it yourself. This link logs you in once, until\n"
        "{until}, so do not pass it on:\n\n{url}\n\n",
        "ID:      {id}\nDate:    {date}\nFrom:    {author}\nSubject: {subject}\n",
        "Virus:   found, so this message cannot be delivered\n",
    ),
    languages.CHINESE: _DigestTexts(
        "垃圾邮件隔离区",
        "隔离通知：{count} 封新的疑似垃圾邮件",
        "以下邮件疑似垃圾邮件，已被隔离，将在 {days:g} 天后删除。\n"
        "如需投递某封邮件，请回复本邮件并注明其 ID。\n\n"
        "{link}发件人名称和主题均由发件人自行填写，可能不实。\n",
        "您也可以自行查看并放行。以下链接可登录一次，\n有效期至 {until}，请勿转发：\n\n{url}\n\n",
        "ID：    {id}\n时间：  {date}\n发件人：{author}\n主题：  {subject}\n",
        "病毒：  已检出，此邮件无法投递\n",
    ),
}


def send_digests(
    connection: Connection, settings: Settings, route: Callable[[], RelaySettings], postmaster: str
) -> Iterator[tuple[str, str]]:
    """Each digest's address, and why it could not be sent, if so. The next call tries those again."""
    quarantine = Quarantine(connection)
    own, outside = _by_address(settings, quarantine.unannounced(), postmaster)
    for address, copies in outside.items():
        quarantine.note_digest_problem(copies, _OUTSIDE)
        yield address, _OUTSIDE
    stoppage = ""  # What would fail every digest, perhaps slowly, is tried only once.
    for address, all_copies in own.items():
        for start in range(0, len(all_copies), MAX_ENTRIES):
            copies = all_copies[start : start + MAX_ENTRIES]
            try:
                if not (problem := stoppage):
                    courier = Courier(route(), connection)
                    problem = courier.tell(address, _digest(connection, settings, address, copies))
            except UserError as error:
                problem = stoppage = str(error)
            if problem:
                quarantine.note_digest_problem(copies, problem)
            else:
                quarantine.note_announced(copies)
            yield address, problem


def _reader_of(copy: Copy, users: Users, postmaster: str) -> str:
    """Our alias tables may be wrong. A digest to the alias reaches whoever the mail would have reached."""
    if not users.tables or users.tables.is_authoritative:
        return copy.to.user
    is_outgoing = copy.to.user == users.of(postmaster) != users.of(copy.to.recipient)
    return copy.to.user if is_outgoing else users.of_login(copy.to.recipient)


def _by_address(
    settings: Settings, copies: list[Copy], postmaster: str
) -> tuple[dict[str, list[Copy]], dict[str, list[Copy]]]:
    """Those whose digest has an address of the site's own to go to, and the others."""
    domains = settings.quarantine.domains or settings.relay.accept_domains
    access, unaliased = Access(replace(settings.relay, accept_domains=domains)), Users({})
    own, outside, users = defaultdict(list), defaultdict(list), Users(settings.aliases)
    for copy in copies:
        # The reader may be a login, to which no mail can be sent.
        for address in (_reader_of(copy, users, postmaster), unaliased.of(copy.to.recipient)):
            if _PLAIN_ADDRESS.fullmatch(address) and access.takes_mail_for(address, from_loopback=False):
                own[address].append(copy)
                break
        else:
            outside[copy.to.recipient].append(copy)
    return own, outside


def _link(connection: Connection, settings: Settings, user: str, texts: _DigestTexts) -> str:
    """The paragraph that leads to the console, if the site has one."""
    console = settings.console
    if not (console.url and console.link_days):
        return ""
    seconds = console.link_days * DAY_SECONDS
    token = logins.issue(connection, logins.TokenKind.LINK, user, seconds)
    return texts.link.format(until=_date(time.time() + seconds), url=console.link(token))


def _digest(connection: Connection, settings: Settings, address: str, copies: list[Copy]) -> EmailMessage:
    users = Users(settings.aliases)
    user = users.of(address)
    texts = _TEXTS[languages.chosen_by(connection, user) or settings.quarantine.language]
    link = _link(connection, settings, user, texts) if users.reads_alone(address) else ""
    subject = texts.subject.format(count=len(copies), s="s" * (len(copies) > 1))
    introduction = texts.introduction.format(days=settings.quarantine.keep_days, link=link)
    entries = [_entry(copy, texts) for copy in copies]
    return automatic_mail(texts.author, address, subject, "\n".join([introduction, *entries]))


def _entry(copy: Copy, texts: _DigestTexts) -> str:
    summary = copy.to.verdict.summary
    author, subject = _inert(summary.author or copy.arrival.sender), _inert(summary.subject)
    entry = texts.entry.format(id=copy.id, date=_date(copy.held_at), author=author, subject=subject)
    return entry + texts.virus if copy.to.verdict.is_infected else entry


def _date(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(moment))


def _inert(text: str) -> str:
    """One short line, with nothing that a mail program would make a link of, or that reorders text."""
    shown = "".join(
        character if character.isprintable() else " " for character in text[:MAX_QUOTED_CHARACTERS]
    )
    return _LINKING.sub(r"[\g<0>]", shown)
