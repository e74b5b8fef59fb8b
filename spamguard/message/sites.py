"""Which hosts belong together, and which sites are too widely used ever to be listed automatically."""

import re
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from publicsuffixlist import PSLFILE

MAX_REMEMBERED_HOSTS = 8192
MAX_SUFFIX_LABELS = 8  # The longest on the list has seven.
MAX_LABEL_CHARACTERS = 63  # RFC 1035 section 2.3.4.

# A site's own good mail is the main guard. These are for the day before it first links to one of them.
_FAMOUS_NAMES = frozenset(  # Under any suffix.
    "adobe airbnb alibaba aliexpress alipay amazon aol apple baidu bbc bilibili bing booking cnn daum dhl "
    "docusign douyin ebay facebook fedex geocities github gmail google hotmail icloud instagram jd "
    "linkedin live microsoft msn naver netflix nytimes office outlook paypal pinterest qq reddit sina "
    "sohu spotify taobao telegram tiktok tmall twitter ups usps weibo whatsapp wikimedia wikipedia yahoo "
    "yandex youtube zhihu zoom".split()
)
_SHARED_SITES = tuple(
    f".{site}"
    for site in
    # Link shorteners and click counters.
    "bit.ly buff.ly cutt.ly dwz.cn goo.gl is.gd lnkd.in ow.ly rb.gy rebrand.ly t.cn t.co t.ly t.me tiny.cc "
    "tinyurl.com url.cn wa.me youtu.be awstrack.me constantcontact.com doubleclick.net hubspotlinks.com "
    "list-manage.com mailchi.mp mailchimp.com mandrillapp.com mcusercontent.com rs6.net sendgrid.net "
    "urldefense.com "
    # Hosting, files, pictures and fonts.
    "126.com 163.com akamaihd.net aliyuncs.com amazonaws.com azurewebsites.net blogspot.com box.com "
    "cloudflare.com cloudfront.net cloudinary.com dropbox.com firebaseapp.com forms.gle "
    "githubusercontent.com googleapis.com googleusercontent.com gstatic.com herokuapp.com imgur.com "
    "jsdelivr.net medium.com myqcloud.com myshopify.com netlify.app notion.so pages.dev sharepoint.com "
    "shopify.com squarespace.com substack.com vercel.app w3.org web.app weebly.com wetransfer.com "
    "windows.net wixsite.com wordpress.com workers.dev x.com".split()
)
_RESERVED = ("example", "test")  # RFC 2606.
_SUFFIX_RULE = re.compile(r"\n([^/\s]\S*)")
_PUBLIC_BODY = re.compile(r"\.(?:gov|edu|mil|int|(?:gov?|edu|ac)\.[a-z]{2})\Z")


@cache
def suffix_rules() -> frozenset[str]:
    """The Public Suffix List with its private section. Its library's own reader takes ten times as long."""
    return frozenset(_SUFFIX_RULE.findall(Path(PSLFILE).read_text("utf-8")))


@lru_cache(MAX_REMEMBERED_HOSTS)
def site_of(host: str) -> str:
    """The domain that somebody registered or rents: example.co.uk for www.example.co.uk, shop.pages.dev for
    www.shop.pages.dev. An IP address, a public suffix and a malformed name are each their own."""
    if host[-1:].isdigit():
        return host
    # An empty label further left must not hide the domain.
    labels = host.rpartition("..")[2].lstrip(".").removesuffix(".").lower().split(".")
    suffix = _suffix_labels(labels) or 1
    return ".".join(labels[-suffix - 1 :]) if len(labels) > suffix else host


def has_known_suffix(host: str) -> bool:
    """Tells `shop.com` from `index.html`."""
    suffix = host.rpartition(".")[2].lower()
    return suffix in _RESERVED or bool(_suffix_labels([suffix]))


def is_widely_used(site: str) -> bool:
    """Tenants of the shared sites count too: the suffix list makes fonts.googleapis.com one."""
    return (
        f".{site}".endswith(_SHARED_SITES)
        or site.partition(".")[0] in _FAMOUS_NAMES
        or bool(_PUBLIC_BODY.search(site))
    )


def _suffix_labels(labels: list[str]) -> int:
    """How many of them are a public suffix, by the longest rule that fits; 0 if none does."""
    rules, labels = suffix_rules(), list(map(_in_unicode, labels[-MAX_SUFFIX_LABELS:]))
    for count in range(len(labels), 0, -1):
        name = ".".join(labels[-count:])
        if f"!{name}" in rules:
            return count - 1
        if f"*.{name}" in rules:
            return count + 1
        if name in rules:
            return count
    return 0


def _in_unicode(label: str) -> str:
    """As the list writes it."""
    if label.startswith("xn--") and len(label) <= MAX_LABEL_CHARACTERS:
        with suppress(UnicodeError):
            if not (decoded := label[4:].encode().decode("punycode")).isascii():
                return decoded
    return label
