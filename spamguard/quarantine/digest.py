"""Telling each user, once, what is newly held for them."""

import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from email.message import EmailMessage

from msgspec.structs import replace

from spamguard import logins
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


def send_digests(
    connection: Connection, settings: Settings, route: Callable[[], RelaySettings]
) -> Iterator[tuple[str, str]]:
    """Each digest's address, and why it could not be sent, if so. The next call tries those again."""
    quarantine = Quarantine(connection)
    own, outside = _by_address(settings, quarantine.unannounced())
    for address, copies in outside.items():
        quarantine.note_digest_problem(copies, _OUTSIDE)
        yield address, _OUTSIDE
    users = Users(settings.aliases)
    stoppage = ""  # What would fail every digest, perhaps slowly, is tried only once.
    for address, all_copies in own.items():
        for start in range(0, len(all_copies), MAX_ENTRIES):
            copies = all_copies[start : start + MAX_ENTRIES]
            try:
                if not (problem := stoppage):
                    courier, link = (
                        Courier(route(), connection),
                        _link(connection, settings, users.of(address)) if users.reads_alone(address) else "",
                    )
                    problem = courier.tell(
                        address, _digest(address, copies, settings.quarantine.keep_days, link)
                    )
            except UserError as error:
                problem = stoppage = str(error)
            if problem:
                quarantine.note_digest_problem(copies, problem)
            else:
                quarantine.note_announced(copies)
            yield address, problem


def _by_address(
    settings: Settings, copies: list[Copy]
) -> tuple[dict[str, list[Copy]], dict[str, list[Copy]]]:
    """Those whose digest has an address of the site's own to go to, and the others."""
    domains = settings.quarantine.domains or settings.relay.accept_domains
    access, unaliased = Access(replace(settings.relay, accept_domains=domains)), Users({})
    own, outside = defaultdict(list), defaultdict(list)
    for copy in copies:
        for address in (copy.to.user, unaliased.of(copy.to.recipient)):  # The user may be a login.
            if _PLAIN_ADDRESS.fullmatch(address) and access.takes_mail_for(address, from_loopback=False):
                own[address].append(copy)
                break
        else:
            outside[copy.to.recipient].append(copy)
    return own, outside


def _link(connection: Connection, settings: Settings, user: str) -> str:
    """The paragraph that leads to the console, if the site has one."""
    console = settings.console
    if not (console.url and console.link_days):
        return ""
    seconds = console.link_days * DAY_SECONDS
    token = logins.issue(connection, logins.TokenKind.LINK, user, seconds)
    return (
        f"Or read and release it yourself. This link logs you in once, until\n"
        f"{_date(time.time() + seconds)}, so do not pass it on:\n\n{console.link(token)}\n\n"
    )


def _digest(address: str, copies: list[Copy], keep_days: float, link: str) -> EmailMessage:
    subject = f"Held as spam: {len(copies)} new message{'s' * (len(copies) > 1)}"
    introduction = (
        f"The mail below looked like spam, and was held back. It will be deleted\nafter {keep_days:g} days. "
        f"To have a message delivered, reply with its ID.\n\n{link}"
        "Names and subjects are the senders' own words, and may be false.\n"
    )
    return automatic_mail(
        "Spam quarantine", address, subject, "\n".join([introduction, *map(_entry, copies)])
    )


def _entry(copy: Copy) -> str:
    summary = copy.to.verdict.summary
    return (
        f"ID:      {copy.id}\n"
        f"Date:    {_date(copy.held_at)}\n"
        f"From:    {_inert(summary.author or copy.arrival.sender)}\n"
        f"Subject: {_inert(summary.subject)}\n"
    ) + "Virus:   found, so this message cannot be delivered\n" * copy.to.verdict.is_infected


def _date(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(moment))


def _inert(text: str) -> str:
    """One short line, with nothing that a mail program would make a link of, or that reorders text."""
    shown = "".join(
        character if character.isprintable() else " " for character in text[:MAX_QUOTED_CHARACTERS]
    )
    return _LINKING.sub(r"[\g<0>]", shown)
