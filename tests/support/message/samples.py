"""Small messages built for a test."""

from spamguard.message.parse import parse


def entity(body, content_type="text/plain", encoding="8bit"):
    body = body.encode() if isinstance(body, str) else body
    return f"Content-Type: {content_type}\nContent-Transfer-Encoding: {encoding}\n\n".encode() + body


def multipart(*parts, subtype="mixed", boundary="b"):
    delimiter = f"\n--{boundary}".encode()
    body = b"".join(delimiter + b"\n" + part for part in parts) + delimiter + b"--\n"
    return entity(body, f'multipart/{subtype}; boundary="{boundary}"')


def words(raw):
    return " ".join(parse(raw).plain.split())


def seen(html):
    return words(entity(html, "text/html"))
