"""Signs of phishing: marks of deceit that can be read off a message, with no network and no model."""

from collections.abc import Iterable, Sequence
from typing import Annotated

from msgspec import Meta, Struct, structs

from spamguard.checks.check import Check, Found, Judgement, Scan, Title
from spamguard.classifier.model import Model
from spamguard.settings import Settings, table
from spamguard.verdict import Finding, Reach


class SignSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """[Signs of phishing](phishing.md), which need no model and no network."""

    max_points: Annotated[
        float,
        Meta(
            ge=0,
            le=100,
            description="The most that they add to a score. They never take one to `reject_at`. 0 is off.",
        ),
    ] = 8.0


SETTINGS = table("signs", SignSettings)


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

    def __init__(self, settings: Settings, model: Model | None) -> None:
        super().__init__(settings, model)
        self.borderline_points = self._max_points = SETTINGS.of(settings).max_points

    def message(self, scan: Scan, judgements: Sequence[Judgement]) -> Found:
        from spamguard.checks.phishing.search import (
            signs_in,  # Most runs of `spamguard filter` never need it.
        )

        found = signs_in(scan.message, scan.raw, scan.envelope.recipients)
        return [_within(self._max_points, found)] * len(judgements) if found else ()


def _within(most: float, findings: Iterable[Finding]) -> list[Finding]:
    """Signs past the bound are still named, with what is left of it."""
    kept = []
    for finding in findings:
        kept.append(structs.replace(finding, points=min(finding.points, most), reach=Reach.TAG))
        most -= kept[-1].points
    return kept
