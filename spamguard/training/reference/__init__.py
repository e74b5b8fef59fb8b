"""Model-written good mail of the kinds that a site's own examples often lack.

A model knows only the good mail that it has seen. Without these, a site that files no receipts would
learn that being commercial, in HTML or in another language is evidence of spam.
"""

from functools import cache
from pathlib import Path

from spamguard import mailboxes
from spamguard.message.parse import parse
from spamguard.message.record import Message


@cache
def reference_mail() -> list[Message]:
    files = sorted(Path(__file__).parent.glob("*.mbox"))
    return [parse(mail.raw) for file in files for mail in mailboxes.read(str(file))]
