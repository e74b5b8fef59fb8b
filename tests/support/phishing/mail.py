"""Small messages, and the names of the signs in them."""

from email.message import EmailMessage

from spamguard.checks.phishing.mail import ShownMail
from spamguard.checks.phishing.search import signs_in
from spamguard.message.parse import parse

TEXT = "<p>Here is what happened this week in our small corner of the world.</p>" * 5
AWAY = "https://elsewhere.example/x"
HOME = "https://click.shop.example/x"


def link(target, text="Open"):
    return f'<a href="{target}">{text}</a>'


def mail(author="Shop <news@shop.example>", subject="News", to=AWAY, html=TEXT, page=None, **fields):
    """`to` is where its button leads, and `page` an attached HTML file. The header is as it is given."""
    body = EmailMessage()
    body.set_content(html + (link(to) if to else ""), subtype="html")
    if page:
        body.add_attachment(page.encode(), "application", "octet-stream", filename="invoice.htm")
    fields = {"From": author, "Subject": subject, **fields}
    header = "".join(f"{name.replace('_', '-')}: {value}\n" for name, value in fields.items())
    return header.encode() + body.as_bytes()


def shown(raw, **proof):
    return ShownMail(parse(raw), raw, frozenset(["ourfirm.example"]), **proof)


def signs(raw, **proof):
    return list(signs_in(shown(raw, **proof)))
