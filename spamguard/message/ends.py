"""What is read of a long message: its start, and also its end, so that padding in front hides nothing.

The cut falls at the same places in the body whatever delivery did to the header and the line ends, so a
scan, a report and a training all see the same text.
"""

import re

_BLANK_LINE = re.compile(rb"\n\r?\n")


def needed_bytes(max_bytes: int) -> tuple[int, int]:
    """Of a message's start and of its end. Those two alone are cut to the same as the whole is."""
    return 3 * max_bytes, max_bytes // 2


def both_ends(raw: bytes, max_bytes: int) -> bytes:
    """Joined between lines, so that base64 stays in step and a later part's boundary is still one."""
    if len(raw) <= max_bytes:
        return raw
    first, last = needed_bytes(max_bytes)
    blank_line = _BLANK_LINE.search(raw, 0, max_bytes)
    start = blank_line.end() if blank_line else 0
    body = (raw[start:first] + raw[max(first, len(raw) - last) :]).replace(b"\r\n", b"\n")
    if len(body) >= max_bytes + max_bytes // 4:
        head, tail = body[:max_bytes], body[-(max_bytes // 4) :]
        body = head[: head.rfind(b"\n") + 1 or None] + tail[tail.find(b"\n") + 1 :]
    return raw[:start] + body
