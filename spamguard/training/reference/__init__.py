"""Model-written mail of the kinds that a site's own examples, and public corpora, often lack.

A model knows only the good mail that it has seen. Without these, a site that files no receipts would
learn that being commercial, in HTML or in another language is evidence of spam.
"""

import tomllib
from functools import cache
from pathlib import Path

from spamguard import mailboxes
from spamguard.classifier.examples import Example
from spamguard.message.parse import parse
from spamguard.message.record import Message


@cache
def reference_mail(is_spam: bool) -> list[Example]:
    folder = Path(__file__).parent
    whole = [] if is_spam else sorted(folder.glob("*.mbox"))
    messages = [parse(mail.raw) for file in whole for mail in mailboxes.read(str(file))]
    for file in sorted(folder.glob("*.toml")):
        texts = tomllib.loads(file.read_text(encoding="utf-8")).get("spam" if is_spam else "ham", [])
        messages += [Message({}, one["subject"], one["text"], [], [], []) for one in texts]
    return [Example.of(message, is_spam, "reference", 0.0) for message in messages]
