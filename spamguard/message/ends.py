"""What is read of a long message: its start, and also its end, so that padding in front hides nothing."""


def tail_bytes(max_bytes: int) -> int:
    return max_bytes // 4


def both_ends(raw: bytes, max_bytes: int) -> bytes:
    """Joined between lines, so that base64 stays in step and a later part's boundary is still one."""
    if len(raw) <= max_bytes:
        return raw
    head, tail = raw[:max_bytes], raw[max(max_bytes, len(raw) - tail_bytes(max_bytes)) :]
    if len(tail) < tail_bytes(max_bytes):
        return raw
    return head[: head.rfind(b"\n") + 1 or None] + tail[tail.find(b"\n") + 1 :]
