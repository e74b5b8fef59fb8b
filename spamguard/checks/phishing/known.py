"""What is common knowledge about the web: whose names are borrowed, and who lends space to anybody."""

from functools import cache
from pathlib import Path

# Those that phishing most often poses as. A name that is also a common word or surname is left out, or has
# the word that settles it. After the colon are the brand's domains that do not hold its name.
_BRANDS = """
    adobe, airbnb, aliexpress, amazon, american express: aexp amex, apple: icloud itunes, icloud: apple,
    docusign, dropbox, ebay, facebook: meta fb, google: youtube, instagram: facebook meta, linkedin,
    microsoft: office office365 xbox azure windows skype sharepointonline, netflix, office 365: microsoft,
    onedrive: microsoft, sharepoint: microsoft, spotify, disney, wetransfer, whatsapp, mcafee,
    norton antivirus: norton, paypal, bank of america: bofa, barclays, bradesco, banco do brasil: bb,
    citibank: citi, citi bank: citi, hsbc, itau, mastercard, mercado pago: mercadolibre mercadolivre,
    nubank, santander, wells fargo, western union, dhl, dpd, fedex, gls, ups, usps, correios, royal mail,
    postnl, binance, coinbase, ethereum, ledger, metamask, opensea, ripple, trezor, trust wallet,
    exodus wallet: exodus, costco, ikea, lidl, walmart, temu
"""
BRANDS = {
    name.strip(): (name.replace(" ", "").strip(), *others.split())
    for name, _, others in (entry.partition(":") for entry in _BRANDS.split(","))
}

_SPELLINGS = {
    name.lower(): name
    for name in "AliExpress DHL DocuSign DPD eBay FedEx GLS HSBC iCloud IKEA LinkedIn McAfee MetaMask "
    "OneDrive OpenSea PayPal PostNL SharePoint UPS USPS WeTransfer WhatsApp".split()
}
BRAND_LABELS = frozenset(labels[0] for labels in BRANDS.values())

# What a sender adds to a borrowed name. With any other word it is another name: Apple Valley Dental.
OFFICE_WORDS = frozenset(
    "account accounts admin alert alerta alerts app atendimento banco bank billing care center centre co com "
    "customer de delivery department desk do express help helpdesk id inc info io it kundenservice live "
    "llc ltd mail net news no noreply notice notification notifications official online org "
    "parcel prime reply rewards s a secure security service services shipping support suporte team "
    "update verification wallet".split()
)

# And the mailboxes that internet providers give their customers.
FREE_MAIL = frozenset(
    "126.com 139.com 163.com 189.cn 21cn.com aliyun.com aol.com att.net bigpond.com bk.ru bol.com.br "
    "btinternet.com comcast.net cox.net daum.net earthlink.net fastmail.com foxmail.com free.fr freenet.de "
    "gmail.com gmx.at gmx.com gmx.de gmx.net googlemail.com hanmail.net hotmail.com hotmail.co.uk hotmail.de "
    "hotmail.es hotmail.fr hotmail.it icloud.com inbox.ru interia.pl laposte.net libero.it list.ru live.cn "
    "live.com mail.com mail.ru me.com msn.com naver.com o2.pl onet.pl orange.fr outlook.com outlook.de "
    "outlook.es outlook.fr outlook.jp proton.me protonmail.com qq.com rambler.ru rediffmail.com seznam.cz "
    "sfr.fr sina.cn sina.com sohu.com t-online.de terra.com.br tom.com tutanota.com ukr.net uol.com.br "
    "verizon.net virgilio.it wanadoo.fr web.de wp.pl yahoo.com yahoo.co.in yahoo.co.jp yahoo.co.uk "
    "yahoo.com.br yahoo.com.hk yahoo.com.tw yahoo.de yahoo.es yahoo.fr yahoo.it yandex.com yandex.ru "
    "yeah.net ymail.com zoho.com zohomail.com".split()
)

# Bulk-mail services and mail gateways, which put their own address in place of every link.
CLICK_COUNTERS = frozenset(
    "acemlna.com aweber.com awstrack.me beehiiv.com bmetrack.com brevo.com campaign-archive.com "
    "constantcontact.com convertkit-mail.com convertkit-mail2.com createsend.com createsend1.com "
    "customeriomail.com doubleclick.net eloqua.com en25.com exacttarget.com exct.net govdelivery.com "
    "hubspotlinks.com klclick.com klclick1.com list-manage.com mailchi.mp mailgun.org mailjet.com "
    "mandrillapp.com mimecast.com mjt.lu mlsend.com outlook.com proofpoint.com pstmrk.it rs6.net "
    "sendgrid.net sendibt2.com sendibt3.com sparkpostmail.com substack.com urldefense.com".split()
)

SHORTENERS = frozenset(
    "bit.ly cutt.ly goo.gl is.gd lc.cx ow.ly rb.gy rebrand.ly s.id shorturl.at t.co t.ly tiny.cc tinyurl.com "
    "v.gd".split()
)

# Where anybody can put up a page within a minute, under a respectable name. With their subdomains.
OPEN_HOSTING = tuple(
    f".{host}"
    for host in "000webhostapp.com appspot.com azurewebsites.net cloudfunctions.net dweb.link "
    "firebaseapp.com firebasestorage.googleapis.com glitch.me host.secureserver.net ipfs.io netlify.app "
    "ngrok.io on.aws page.link pages.dev r2.dev run.app storage.cloud.google.com storage.googleapis.com "
    "translate.goog trycloudflare.com vercel.app web.app web.core.windows.net weebly.com workers.dev".split()
)

PICTURE_DUMPS = frozenset(
    "goopics.net ibb.co imghippo.com imgbox.com imgur.com postimg.cc servimg.com twimg.com "
    "zupimages.net".split()
)


def as_written(brand: str) -> str:
    return _SPELLINGS.get(brand, brand.title())


@cache
def well_known_sites() -> frozenset[str]:
    """Less those that send mail for any customer under their own name."""
    _credit, *sites = Path(__file__).with_name("well-known.txt").read_text(encoding="utf-8").splitlines()
    lent = {"onmicrosoft.com", "amazonses.com", *CLICK_COUNTERS, *(host[1:] for host in OPEN_HOSTING)}
    return frozenset(sites) - lent
