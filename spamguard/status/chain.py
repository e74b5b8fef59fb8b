"""The chain from the mail server to Junk, tested link by link with `probe_messages`."""

import smtplib
import time
from collections.abc import Callable, Iterator
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import NamedTuple

from spamguard.checks.outgoing.settings import OUTGOING
from spamguard.daemon.health import daemons
from spamguard.daemon.listeners import MAIL_SERVERS, open_servers
from spamguard.db.database import has_database
from spamguard.envelope import is_within
from spamguard.history.entries import State
from spamguard.home import Home
from spamguard.settings import Settings
from spamguard.settings.address import Address
from spamguard.site import load_settings
from spamguard.status import peers
from spamguard.status.probe_messages import ProbeMessage, ProbeMessages, reply_of

POLL_SECONDS = 0.5
FILTER_DOWN = 451  # What Postfix answers then, at whichever command first needs the filter.


class ChainLink(StrEnum):
    """In the order in which they are tested."""

    DAEMON = "Daemon"
    NEXT_HOP = "Next hop"
    MAIL_SERVER = "Mail server"
    HAND_OVER = "Hand-over"
    VERDICTS = "Verdicts"
    MAILBOX = "Mailbox"
    MARKS = "Marks"
    JUNK = "Junk"


class Seen(StrEnum):
    WORKS = "ok"
    MISSING = "MISSING"  # The text then says what to do.
    UNSEEN = "not seen"


class Diagnosis(NamedTuple):
    state: Seen
    text: str


class MailChain:
    def __init__(
        self, home: Home, settings: Settings, recipient: str, server: Address, mailbox: str | None, wait: int
    ) -> None:
        self._recipient, self._server, self._mailbox, self._wait = recipient, server, mailbox, wait
        self._home, self._settings = home, settings
        self._running = [health for health, is_running in daemons(self._home) if is_running]
        # The daemon may have been given another settings file than we were.
        if self._running and (used := Path(self._running[0].settings_file)).exists():
            self._settings = load_settings(self._home, used)
        self._listening = ", ".join(
            f"{kind.name} on {health.servers[kind.name]}"
            for health in self._running
            for kind in MAIL_SERVERS
            if kind.name in health.servers and kind.name != "reports"
        )
        self._probes = ProbeMessages(recipient)
        self._good, self._spam = self._probes.both

    def follow(self) -> Iterator[tuple[ChainLink, Diagnosis]]:
        """Up to the first link that is missing, since the later ones would only seem so."""
        if self._mailbox:  # So that a wrong password is known before any mail goes.
            self._probes.look_in_mailbox(self._mailbox)
        tests = (self._daemon, self._next_hop, self._mail_server, self._hand_over, self._verdicts)
        results = (test() for test in (*tests, self._arrival, self._marks, self._junk))
        is_broken = False
        for link in ChainLink:
            result = Diagnosis(Seen.UNSEEN, "") if is_broken else next(results)
            if result:
                is_broken |= result.state is Seen.MISSING
                yield link, result

    def _daemon(self) -> Diagnosis:
        if self._listening:
            return Diagnosis(Seen.WORKS, self._listening)
        if self._running:
            return Diagnosis(Seen.UNSEEN, "it takes no mail; only `spamguard filter` can do without that")
        if open_servers(MAIL_SERVERS, self._settings):
            advice = "start it with `systemctl start spamguard` or `spamguard serve`"
            return Diagnosis(Seen.MISSING, f"it is not running for {self._home.folder}; {advice}")
        return Diagnosis(Seen.UNSEEN, "it is not running; only `spamguard filter` can do without it")

    def _next_hop(self) -> Diagnosis | None:
        """None if there is no such link."""
        lines = [line for health in self._running for line in peers.next_hop(health.relay)]
        if self._settings.milter.next_hop and any("milter" in health.servers for health in self._running):
            lines += peers.copies(self._settings)
        if problems := [line.worded() for line in lines if line.level == "problem"]:
            return Diagnosis(Seen.MISSING, problems[0])
        return Diagnosis(Seen.WORKS, "; ".join(line.worded() for line in lines)) if lines else None

    def _mail_server(self) -> Diagnosis:
        """A refusal of a message's text may be spamguard's own, so it is left to the later links."""
        server, recipient = self._server, self._recipient
        try:
            self._probes.send(server)
        except smtplib.SMTPRecipientsRefused as error:
            reply = reply_of(*error.recipients[recipient])
            if reply.code != FILTER_DOWN:
                advice = "name one of your users, or mend the server's domains and mailboxes"
                return Diagnosis(Seen.MISSING, f"{server} refuses {recipient} ({reply}); {advice}")
            self._good.refusal = reply
        except smtplib.SMTPResponseException as error:
            if (reply := reply_of(error.smtp_code, error.smtp_error)).permanent:
                return Diagnosis(Seen.MISSING, f"{server} takes no mail from us ({reply}); its log says why")
            self._good.refusal = reply
        except OSError as error:
            advice = "start the mail server, or name its address with --server"
            return Diagnosis(Seen.MISSING, f"{server} fails ({error.strerror or error}); {advice}")
        if self._good.refusal:
            return Diagnosis(Seen.WORKS, f"{server} answers")
        return Diagnosis(Seen.WORKS, f"{server} takes mail for {recipient}")

    def _hand_over(self) -> Diagnosis:
        refusal, has_history = self._good.refusal, bool(self._settings.history.keep_days)
        if has_history:
            sent = [self._good] if refusal else self._probes.both
            self._wait_until(
                partial(self._probes.look_in_history, self._home), lambda: all(probe.entry for probe in sent)
            )
        if entry := self._good.entry:
            if self._spam.entry or refusal:
                return Diagnosis(Seen.WORKS, f"spamguard got the mail, through its {entry.server} server")
            fate = f"refused it ({self._spam.refusal})" if self._spam.refusal else "has kept or dropped it"
            cause = f"spamguard did not get the spam, as the mail server {fate}"
            return Diagnosis(Seen.MISSING, f"{cause}; turn off any filter that comes first")
        if refusal and refusal.permanent:
            return Diagnosis(Seen.MISSING, f"the mail server refused good mail ({refusal}); its log says why")
        if refusal:
            cause = f"the mail server defers mail ({refusal}), as it does when it cannot reach spamguard"
            return Diagnosis(Seen.MISSING, f"{cause}; {self._advice_on_hand_over}")
        # `spamguard filter` makes no database, but its marks will show.
        if not has_history or (self._mailbox and not has_database(self._home)):
            return Diagnosis(Seen.UNSEEN, "only the history could tell, and none is kept")
        cause = f"the mail server took the mail, and spamguard has not seen it in {self._wait} s"
        return Diagnosis(Seen.MISSING, f"{cause}; {self._advice_on_hand_over}")

    def _verdicts(self) -> Diagnosis:
        entry = self._good.entry
        if entry.is_shadow if entry else self._settings.marks.shadow:
            advice = "remove `shadow` under [marks] when you are ready"
            return Diagnosis(Seen.MISSING, f"in shadow mode no verdict is acted on; {advice}")
        if not entry:
            return Diagnosis(Seen.UNSEEN, "they would be in the history")
        if entry.client and is_within(entry.client, OUTGOING.of(self._settings).networks):
            cause = f"mail from {entry.client} is outgoing, so it is never marked"
            advice = "name with --server an address of the mail server that is outside outgoing.networks"
            return Diagnosis(Seen.MISSING, f"{cause}; {advice}")
        if fault := _fault_of(self._good, is_spam=False) or _fault_of(self._spam, is_spam=True):
            return Diagnosis(Seen.MISSING, fault)
        return Diagnosis(Seen.WORKS, f"the good message was accepted, and the spam {self._fate or 'tagged'}")

    def _arrival(self) -> Diagnosis:
        if not self._mailbox:
            return Diagnosis(Seen.UNSEEN, "name the recipient's with --mailbox, or look there yourself")
        self._wait_until(
            partial(self._probes.look_in_mailbox, self._mailbox),
            lambda: all(probe.header for probe in self._expected),
        )
        if not self._good.header:
            advice = "check that this is the recipient's mailbox, then see `mailq` and the mail server's log"
            cause = f"the good message has not reached {self._mailbox} in {self._wait} s"
            return Diagnosis(Seen.MISSING, f"{cause}; {advice}")
        if not self._expected[-1].header:
            advice = "name the whole account, with its Junk, or see whether a delivery rule discards spam"
            return Diagnosis(Seen.MISSING, f"only the good message is in {self._mailbox}; {advice}")
        which = "the good message" if self._fate else "both messages"
        return Diagnosis(Seen.WORKS, f"{which} arrived in {self._mailbox}")

    def _marks(self) -> Diagnosis:
        if not self._mailbox:
            return Diagnosis(Seen.UNSEEN, "each message should have the header X-Spam-Status")
        for probe in self._expected:
            assert probe.header
            is_flagged = str(probe.header["X-Spam-Flag"]).strip() == "YES"
            if "X-Spam-Status" not in probe.header or is_flagged != (probe is self._spam):
                advice = "the mail server does not add our headers, or a later step replaces them"
                advice = advice if probe.entry else self._advice_on_hand_over
                return Diagnosis(Seen.MISSING, f"{probe.name} arrived without its marks; {advice}")
        return Diagnosis(Seen.WORKS, "the X-Spam headers are there")

    def _junk(self) -> Diagnosis:
        if self._good.is_in_junk:
            advice = "let your delivery rule go by `X-Spam-Flag: YES` alone"
            return Diagnosis(Seen.MISSING, f"the good message was filed in Junk; {advice}")
        if self._fate:
            return Diagnosis(Seen.UNSEEN, f"the spam was {self._fate}, so there was none to file")
        if not self._mailbox:
            return Diagnosis(Seen.UNSEEN, "the spam should be there, and the good message in the inbox")
        if not self._spam.is_in_junk:
            advice = "add a delivery rule for `X-Spam-Flag: YES`, such as config/sieve/junk.sieve"
            return Diagnosis(Seen.MISSING, f"the spam is marked, but was not filed in Junk; {advice}")
        return Diagnosis(Seen.WORKS, "the spam is in Junk, and the good message is not")

    @property
    def _fate(self) -> str:
        """What became of the spam instead of its delivery, if anything."""
        if self._spam.refusal:
            return "rejected"
        entry = self._spam.entry
        return "quarantined" if entry and entry.recipients[0].state is State.HELD else ""

    @property
    def _expected(self) -> tuple[ProbeMessage, ...]:
        return (self._good,) if self._fate else self._probes.both

    @property
    def _advice_on_hand_over(self) -> str:
        if not self._listening:
            return "no daemon takes mail, so run `spamguard serve` where your mail server expects it"
        return (
            f"point it at spamguard's {self._listening}, also for mail from this machine, and reload it "
            "(smtpd_milters, smtpd_proxy_filter or content_filter in Postfix, spamd_address in Exim)"
        )

    def _wait_until(self, look: Callable[[], None], is_done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + self._wait
        look()
        while not is_done() and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            look()


def _fault_of(probe: ProbeMessage, is_spam: bool) -> str:
    """What went wrong with its verdict, or in carrying that out."""
    assert probe.entry
    to, why = probe.entry.recipients[0], f"`spamguard history --message-id {probe.message_id}` says why"
    if to.unscanned:
        return f"{probe.name} was not scanned ({to.unscanned}); `spamguard status` says what to do"
    if to.state in (State.DEFERRED, State.REFUSED):
        advice = "see spamguard's log, and the next hop's"
        return f"{probe.name} was not passed on ({probe.entry.outcome}); {advice}"
    if to.is_spam != is_spam:
        return f"the verdict on {probe.name} is {to.action}; {why}"
    if probe.refusal and not (is_spam and probe.refusal.permanent):
        return f"the mail server refused {probe.name} afterwards ({probe.refusal}); its log says why"
    return ""
