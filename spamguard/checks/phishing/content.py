"""Signs in what a message asks of its reader."""

import re

from spamguard.checks.phishing import known
from spamguard.checks.phishing.mail import Family, ShownMail
from spamguard.message.parse import TOO_MANY_PARTS

TRAPS, LURES = Family(), Family()

OPENING_CHARACTERS = 300

_ACCOUNTS = ("account", "wallet", "mailbox", "password", "membership", "subscription")
_THREAT = re.compile(
    rf"\b(?:{'|'.join(_ACCOUNTS)})\b[^.!?]{{0,50}}"
    r"\b(?:suspend|block|lock|restrict|deactivat|disabl|(?:has|have|is) expired|terminat|on hold|unverified)"
)
_WALLET_THREAT = re.compile(
    r"\bwallets?\b[^.!?]{0,40}\b(?:suspended|blocked|restricted|frozen|unverified)"
    r"|\b(?:verify|validate) your (?:\w+ )?wallet"
)
_GIVEAWAY = re.compile(r"\bairdrop\b|\bclaim\b[^.!?]{0,30}\b(?:tokens?|nfts?|usdt|xrp|btc|eth)\b")
_FORTUNE = re.compile(r"\bmillion\b|\d[,.]\d00[,.]000|[$€£] ?\d[\d.]{0,4} ?m\b")
_WINDFALL = re.compile(
    r"\b(?:beneficiary|next of kin|inheritance|compensation|donation|donate|consignment|atm card|lottery)\b"
)


@TRAPS.sign(4.0)
def password_form(mail: ShownMail) -> str | None:
    if (
        (mail.message.files or b"password" in mail.raw)
        and mail.markup.asks_password
        and not mail.is_conversation
        and (mail.markup.has_attached_form or not mail.targets or mail.leads_away)
    ):
        return "it holds a form that asks for a password"
    return None


@TRAPS.sign(4.0)
def too_many_parts(mail: ShownMail) -> str | None:
    if TOO_MANY_PARTS in mail.message.traits:
        return "it has more parts, or deeper ones, than can be read"
    return None


@TRAPS.sign(3.5)
def attached_script(mail: ShownMail) -> str | None:
    """A saved page or a report has scripts too, so this is about one that unpacks or sends elsewhere."""
    if mail.message.files and mail.markup.has_attached_script and not mail.is_conversation:
        return "an attached page has a script that unpacks hidden content or leaves for another page"
    return None


@TRAPS.sign(2.0)
def attached_form(mail: ShownMail) -> str | None:
    if mail.message.files and mail.markup.has_attached_form and not mail.is_conversation:
        return "an attached page holds a form"
    return None


@LURES.sign(3.0)
def threat_to_wallet(mail: ShownMail) -> str | None:
    """Nobody can suspend a wallet whose keys its owner holds. News of such frauds comes later in a text."""
    if (
        mail.is_html
        and mail.mentions("wallet")
        and not mail.is_conversation
        and _WALLET_THREAT.search(mail.wording[:OPENING_CHARACTERS])
    ):
        return "it says that a wallet is suspended, or must be verified"
    return None


@LURES.sign(2.0)
def threat_to_account(mail: ShownMail) -> str | None:
    if (
        mail.is_html
        and mail.mentions(*_ACCOUNTS)
        and not mail.is_conversation
        and _THREAT.search(mail.wording)
        and mail.leads_away
    ):
        return "it warns of losing an account, and no link leads to the sender"
    return None


@LURES.sign(2.0)
def coin_giveaway(mail: ShownMail) -> str | None:
    if (
        mail.is_html
        and mail.mentions("airdrop", "claim")
        and not mail.is_conversation
        and _GIVEAWAY.search(mail.wording[:OPENING_CHARACTERS])
        and not any(map(mail.is_authors, mail.targets))
    ):
        return "it gives away coins, and no link leads to the sender"
    return None


@LURES.sign(2.5)
def promised_fortune(mail: ShownMail) -> str | None:
    if (
        (mail.reply_to.site or mail.author.site) in known.FREE_MAIL
        and len(mail.hosts) < 2
        and not mail.is_conversation
        and _FORTUNE.search(mail.wording)
        and _WINDFALL.search(mail.wording)
    ):
        return "it promises a fortune, for a reply to a free mailbox"
    return None
