"""Signs in how the header is written."""

import re

from spamguard.checks.phishing import known
from spamguard.checks.phishing.mail import Family, ShownMail, are_related
from spamguard.checks.phishing.names import has_disguised_word
from spamguard.message.sites import site_of

FORGERY, THROWAWAY, DISGUISE, DIVERSION, PRETENCE = Family(), Family(), Family(), Family(), Family()

MOSTLY = 0.9
MAX_HONEST_LABELS = 6  # mail.dept.faculty.example.ac.uk

_QUOTED_OR_COMMENT = re.compile(r'"(?>[^"\\]|\\.)*+"|\([^()]*+\)|=\?[^?\s]*\?[bBqQ]\?[^?\s]*\?=')
# "Doe, Jane <...>" is a common slip. These are not: nothing after the comma, or a quoted name before it.
_DECOY = re.compile(r',[\s_(]*+<|"\s*+,|>\s*+,[^<]*+<')
_STRAY_COMMA = re.compile(r"[^<@,]*+,[^<]*+<")
_HOST_NAME = re.compile(r"(?>[\w-]++\.)++(?:[^\W\d_]{2,}|xn--[\w-]+)")
_LETTERS_AND_DIGITS = re.compile(r"[a-z]\d+(?=[a-z])")
_CONSONANTS = re.compile(r"[bcdfghjklmnpqrstvwxz]{6}")
_STYLED = re.compile("[\U0001d400-\U0001d7cbᴀ-ᴢ]")
_HIDDEN_IN_WORD = re.compile("[A-Za-z][\u200b-\u200d\u2060-\u2064\ufeff\u0334-\u0338]+(?=[A-Za-z])")
_PREPARED_MAIL = re.compile(r"mailto:([^@?]++@([^?]++))\?subject=", re.IGNORECASE)
_SERIAL_NUMBER = re.compile(r"(?<![\d+])\d{6}")
_REPLY = re.compile(r"\s*re ?:", re.IGNORECASE)


@FORGERY.sign(4.0)
def decoy_author(mail: ShownMail) -> str | None:
    """Mail programs show the first mailbox, and verifiers give up on several (RFC 7489 section 6.6.1)."""
    shown = mail.message.headers.get("from", "")
    if (
        "," in shown
        and mail.leads_away
        and _DECOY.search(
            _QUOTED_OR_COMMENT.sub(lambda it: '""' if it[0][0] == '"' else "x", mail.written_from)
        )
    ):
        return "From is split so that the name shown is apart from the address"
    return None


@FORGERY.sign(2.5)
def split_author(mail: ShownMail) -> str | None:
    if (
        "," in mail.author.name
        and mail.is_html
        and not mail.is_conversation
        and mail.leads_away
        and _STRAY_COMMA.match(_QUOTED_OR_COMMENT.sub("x", mail.written_from))
    ):
        return "From begins with a name that has no address"
    return None


@FORGERY.sign(3.5)
def impossible_author(mail: ShownMail) -> str | None:
    """Other sites' programs write such addresses too, but seldom link to the web or ask for replies."""
    domain = mail.author.domain
    if (
        not _HOST_NAME.fullmatch(domain)
        and (domain or "<>" in mail.author.name)
        and not (mail.is_conversation or mail.is_own_machine)
        and (mail.reply_to.site in known.FREE_MAIL or (mail.is_html and mail.leads_away))
    ):
        return "the address in From cannot exist on the internet"
    return None


@THROWAWAY.sign(1.5)
def random_author(mail: ShownMail) -> str | None:
    label = mail.author.site.partition(".")[0]
    if label.startswith("xn--") or mail.is_own_machine:
        return None
    if len(_LETTERS_AND_DIGITS.findall(label)) > 1 or (_CONSONANTS.search(label) and mail.leads_away):
        return "the sender's domain looks like random characters"
    return None


@THROWAWAY.sign(2.0)
def deep_author(mail: ShownMail) -> str | None:
    if mail.author.domain.count(".") >= MAX_HONEST_LABELS:
        return "the sender's domain is a long chain of subdomains"
    return None


@THROWAWAY.sign(2.0)
def trial_tenant(mail: ShownMail) -> str | None:
    if mail.author.site == "onmicrosoft.com" and not mail.is_conversation and mail.leads_away:
        return "sent from a hosted account that has no domain of its own"
    return None


@THROWAWAY.sign(1.5)
def numbered_author(mail: ShownMail) -> str | None:
    """A number that changes with each copy defeats filters that go by the name."""
    name = mail.author.name
    if (
        mail.author.site in known.FREE_MAIL
        and " " in name
        and not mail.is_conversation
        and (number := _SERIAL_NUMBER.search(name))
        and number[0] not in mail.author.address
    ):
        return "the name of a free mailbox holds a serial number"
    return None


@DISGUISE.sign(4.0)
def look_alike_letters(mail: ShownMail) -> str | None:
    if (
        has_disguised_word(f"{mail.author.name} {mail.subject}")
        and not mail.is_conversation
        and len(mail.wording.encode("ascii", "ignore")) > MOSTLY * len(mail.wording)
    ):
        return "a word in the name or subject has look-alike letters from another alphabet"
    return None


@DISGUISE.sign(2.5)
def invisible_letters(mail: ShownMail) -> str | None:
    if len(_HIDDEN_IN_WORD.findall(f"{mail.author.name} {mail.subject}")) > 1:
        return "words in the name or subject are broken up by invisible characters"
    return None


@DISGUISE.sign(2.0)
def styled_letters(mail: ShownMail) -> str | None:
    """Shops do this for the look of it, but they link to themselves."""
    if len(_STYLED.findall(mail.author.name + mail.subject)) > 3 and mail.leads_away:
        return "the name or subject is in mathematical letters, and no link leads to the sender"
    return None


def _diverts_replies(mail: ShownMail) -> bool:
    reply_to = mail.reply_to
    is_other = bool(reply_to.domain) and reply_to.address != mail.author.address
    is_ours = not mail.own_sites.isdisjoint((reply_to.site, mail.author.site))  # Such as a contact form.
    return is_other and not (is_ours or mail.is_conversation)


@DIVERSION.sign(2.5)
def reply_to_free_mail(mail: ShownMail) -> str | None:
    """A small trader's receipts do this too, but link to the service that sends them."""
    if (
        mail.reply_to.site in known.FREE_MAIL
        and _diverts_replies(mail)
        and (not mail.targets or mail.leads_away)
    ):
        return f"replies go to another mailbox, at {mail.reply_to.site}"
    return None


@DIVERSION.sign(2.0)
def button_to_free_mail(mail: ShownMail) -> str | None:
    for address in filter(None, map(_PREPARED_MAIL.match, mail.message.links)):
        if (
            address[2].lower() in known.FREE_MAIL
            and address[1].lower() != mail.author.address
            and mail.author.site in known.FREE_MAIL
            and not mail.is_conversation
        ):
            return "a button writes a ready-made answer to another free mailbox"
    return None


@DIVERSION.sign(1.0)
def reply_to_elsewhere(mail: ShownMail) -> str | None:
    if (
        _diverts_replies(mail)
        and not are_related(mail.reply_to.site, mail.author.site)
        and mail.is_html
        and mail.leads_away
        and not all(site_of(host) == mail.reply_to.site for host in mail.targets)
    ):
        return "the sender, the address for replies and the links are all at different sites"
    return None


@PRETENCE.sign(1.5)
def false_thread(mail: ShownMail) -> str | None:
    if mail.is_threaded and mail.is_html and not mail.answers and mail.leads_away:
        return "its header claims a place in a conversation, but it answers and quotes nothing"
    return None


@PRETENCE.sign(1.5)
def false_reply(mail: ShownMail) -> str | None:
    if _REPLY.match(mail.subject) and mail.is_html and not mail.answers and mail.leads_away:
        return "the subject claims a reply, but it answers and quotes nothing"
    return None
