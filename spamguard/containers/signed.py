"""Opaque S/MIME: signed data that holds the message itself (RFC 8551 section 3.5.2). Nothing is verified."""

import re

from asn1crypto.cms import ContentInfo

from spamguard.containers import enclosed
from spamguard.message.part import Contents

_HEADER = re.compile(rb"\r?\n|[\w-]{1,100}:")


def contents(file: bytes, name: str) -> Contents:
    """Some countries sign single files this way, as `invoice.pdf.p7m`."""
    content = bytes(ContentInfo.load(file)["content"]["encap_content_info"]["content"])
    if _HEADER.match(content):
        return Contents(parts=[enclosed(content, "message/rfc822")])
    return Contents(parts=[enclosed(content, name=name.removesuffix(".p7m"))])
