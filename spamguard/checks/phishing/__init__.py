"""Who a message claims to be from and where it leads: facts about the sender, and signs of deceit.

Both are read off the message, with no network. The starter model says what each is worth.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct, structs

from spamguard.checks.check import Check, Found, Judgement, Scan, Title
from spamguard.checks.classifier import CLASSIFIER
from spamguard.checks.phishing import known, sender
from spamguard.checks.phishing.mail import Family, ShownMail
from spamguard.checks.phishing.names import POSING
from spamguard.checks.phishing.search import FAMILIES, signs_in
from spamguard.checks.reputation import has_good_record
from spamguard.db.revisions import Snapshots
from spamguard.envelope import Direction
from spamguard.message.sites import site_of
from spamguard.settings import table
from spamguard.verdict import Finding, Reach, Tier

if TYPE_CHECKING:
    from spamguard.checks.authentication.results import Results

MAX_OWN_DOMAINS = 20  # Of one message's recipients. Each is compared with every link, and is kept in caches.
_ONLY_FALSE_BRAND = [Family(sign for sign in POSING if sign.name == "NAME_CLAIMS_BRAND")]


class SignSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """[Signs of phishing](content.md#phishing), which need no network."""

    max_points: Annotated[
        float,
        Meta(
            ge=0,
            le=100,
            description="The most that they add to a score. They never take one to `reject_at`. 0 is off.",
        ),
    ] = 15.0


SETTINGS = table("signs", SignSettings)


class SenderCheck(Check):
    tier = Tier.CLASSIFIER
    titles = (
        Title("SENDER_CONSISTENT", "The sender is signed, and hangs together", "发件人已签名且前后一致"),
        Title("SENDER_DOUBTFUL", "The sender does not hang together", "发件人信息前后不一致"),
    )

    def is_needed(self, stored: Snapshots) -> bool:
        """Not beside naive Bayes, which stays the textbook's filter."""
        return bool(self.model and self.model.heeds_starter)

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Found:
        assert self.model
        if not _is_classified(judgements):
            return ()
        mail, worth, found = _shown(scan), self.model.fact_points, []
        facts = [name for name in sender.facts_about(mail) if worth.get(name)]
        if good := [name for name in facts if name in sender.FOR_SENDER]:
            points = sum(worth[name] for name in good)
            found.append(Finding("SENDER_CONSISTENT", points, sender.reason_for(mail, good)))
        if bad := [name for name in facts if name in sender.AGAINST_SENDER]:
            points = sum(worth[name] for name in bad)
            found.append(
                Finding("SENDER_DOUBTFUL", points, sender.reason_against(mail, bad), reach=Reach.TAG)
            )
        return [found] * len(judgements) if found else ()


class PhishingCheck(Check):
    sections = (SETTINGS,)
    titles = (
        Title("NAME_CLAIMS_US", "The sender's name poses as this site", "发件人名称冒充本站"),
        Title("NAME_CLAIMS_ADDRESS", "The sender's name shows another address", "发件人名称显示了别的地址"),
        Title("NAME_CLAIMS_SITE", "The sender's name shows another site", "发件人名称显示了别的网站"),
        Title("NAME_CLAIMS_BRAND", "The sender's name poses as a brand", "发件人名称冒充品牌"),
        Title("NAME_BORROWS_BRAND", "The sender's name borrows a brand", "发件人名称借用品牌"),
        Title("LOOK_ALIKE_DOMAIN", "Look-alike domain", "仿冒域名"),
        Title("MIXED_SCRIPT_DOMAIN", "Domain in mixed alphabets", "域名混用不同字母"),
        Title("DECOY_AUTHOR", "Decoy sender", "发件人中含有幌子地址"),
        Title("SPLIT_AUTHOR", "Sender split in parts", "发件人字段被拆分"),
        Title("IMPOSSIBLE_AUTHOR", "Impossible sender address", "发件人地址不可能存在"),
        Title("RANDOM_AUTHOR", "Random-looking sender domain", "发件域名疑似随机生成"),
        Title("DEEP_AUTHOR", "Deeply nested sender domain", "发件域名层级过深"),
        Title("TRIAL_TENANT", "Sent from a trial account", "发自试用账户"),
        Title("NUMBERED_AUTHOR", "Numbered sender", "发件人带有编号"),
        Title("LOOK_ALIKE_LETTERS", "Look-alike letters", "使用形近字母"),
        Title("INVISIBLE_LETTERS", "Invisible characters", "含有不可见字符"),
        Title("STYLED_LETTERS", "Styled letters", "使用花体字母"),
        Title("REPLY_TO_FREE_MAIL", "Replies go to a free mailbox", "回复将发往免费邮箱"),
        Title("BUTTON_TO_FREE_MAIL", "A button writes to a free mailbox", "按钮会向免费邮箱发信"),
        Title("REPLY_TO_ELSEWHERE", "Replies go elsewhere", "回复将发往别处"),
        Title("FALSE_THREAD", "Poses as part of a conversation", "伪装成往来邮件"),
        Title("FALSE_REPLY", "Poses as a reply", "伪装成回复"),
        Title("LINK_WITH_USER_INFO", "A link hides its real host", "链接隐藏了真实主机"),
        Title("LINK_TEXT_LIES", "A link goes elsewhere than it says", "链接文字与实际地址不符"),
        Title("LINK_TO_ADDRESS", "Links to a bare IP address", "链接指向 IP 地址"),
        Title("LINK_TO_OPEN_HOSTING", "Links to hosting that anyone can use", "链接指向公共托管服务"),
        Title("LINK_SHORTENED", "Hidden short link", "隐藏的短链接"),
        Title("LINK_THROUGH_REDIRECT", "Links through a redirector", "链接经过跳转"),
        Title("PICTURES_FROM_DUMP", "Pictures from an anonymous host", "图片来自匿名图床"),
        Title("PICTURE_FOR_TEXT", "A picture in place of text", "以图片代替文字"),
        Title("PASSWORD_FORM", "Asks for a password in a form", "以表单索要密码"),
        Title("ATTACHED_SCRIPT", "Attached page with a script", "附件网页含有脚本"),
        Title("TOO_MANY_PARTS", "Too many parts", "邮件分段过多"),
        Title("ATTACHED_FORM", "Attached page with a form", "附件网页含有表单"),
        Title("THREAT_TO_WALLET", "Threatens a wallet", "以钱包安全相威胁"),
        Title("THREAT_TO_ACCOUNT", "Threatens an account", "以账户安全相威胁"),
        Title("COIN_GIVEAWAY", "Gives away coins", "声称赠送加密货币"),
        Title("PROMISED_FORTUNE", "Promises a fortune", "许诺巨额财富"),
    )

    def is_needed(self, stored: Snapshots) -> bool:
        return bool(self.model and self.model.fact_points and SETTINGS.of(self.settings).max_points)

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Found:
        """All signs are sought where they could tag. Of plain spam, only a false brand is named."""
        assert self.model
        most, worth = self._max_points, self.model.fact_points
        gaps = [one.policy.tag_at - one.score for one in judgements]
        if min(gaps) > most or not _is_classified(judgements):
            return ()
        is_borderline = any(0 < gap <= most for gap in gaps)
        signs = signs_in(_shown(scan), FAMILIES if is_borderline else _ONLY_FALSE_BRAND)
        found = [Finding(name, worth.get(name, 0.0), reason) for name, reason in signs.items()]
        found.sort(key=lambda finding: -finding.points)
        return [_within(most, found)] * len(judgements) if found else ()

    @cached_property
    def _max_points(self) -> float:
        return SETTINGS.of(self.settings).max_points


def _is_classified(judgements: Sequence[Judgement]) -> bool:
    """Facts and signs were weighed beside the classifier's points. If it failed, they would overstate."""
    return any(finding.name == CLASSIFIER for finding in judgements[0].findings)


def _shown(scan: Scan) -> ShownMail:
    """Kept on the scan. On the message it would make a cycle, which holds a large one in memory."""
    scan.shown = scan.shown or _as_shown(scan)
    return scan.shown


def _as_shown(scan: Scan) -> ShownMail:
    results, proven = scan.authentication, None
    if results and not _is_undecided(results):
        proven = results.author_domain if results.is_aligned_pass else ""
    recipients, has_record = tuple(scan.envelope.recipients), bool(proven) and has_good_record(scan)
    if len(recipients) > MAX_OWN_DOMAINS:  # One of each domain will do.
        recipients = tuple({one.rpartition("@")[2]: one for one in recipients}.values())[:MAX_OWN_DOMAINS]
    # Outgoing mail is never marked, so there an excuse would only help a stolen account.
    is_internal = (
        bool(scan.real_client) and not scan.client_address and scan.envelope.direction is Direction.INCOMING
    )
    return ShownMail(scan.message, scan.raw, _sites_of(recipients), proven, has_record, is_internal)


def _is_undecided(results: "Results") -> bool:
    """The author's name servers did not answer, and if there are signatures, one of theirs may be good."""
    if not (results.dmarc and results.dmarc.result == "temperror"):
        return False
    site = site_of(results.author_domain)
    possible = (one.domain for one in results.dkim if one.result in ("pass", "temperror"))
    return not results.dkim or site in map(site_of, possible)


@lru_cache(1024)
def _sites_of(recipients: tuple[str, ...]) -> frozenset[str]:
    domains = {address.rpartition("@")[2].lower() for address in recipients if "@" in address}
    return frozenset(map(site_of, domains)) - known.FREE_MAIL


def _within(most: float, findings: Iterable[Finding]) -> list[Finding]:
    """Signs past the bound are still named, with what is left of it."""
    kept = []
    for finding in findings:
        kept.append(structs.replace(finding, points=min(finding.points, most), reach=Reach.TAG))
        most -= kept[-1].points
    return kept
