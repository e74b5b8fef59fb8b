"""The PROXY header, in which a load balancer names the real client. aiosmtpd parses both versions."""

from aiosmtpd.proxy_protocol import AF, V2_CMD, get_proxy

from spamguard.doors.smtp.wire import HangupError, Wire

HEADER_SECONDS = 5.0  # A balancer sends it at once; this is Postfix's allowance too.
MAX_LINE = 107  # The longest version 1 header.


async def read_proxy_header(wire: Wire) -> tuple[str, int] | None:
    """The client's address and port, or None if the balancer names none, as in its health checks."""
    wire.allow(HEADER_SECONDS)
    header = await get_proxy(_Reader(wire))
    if not header.valid:
        raise HangupError(header.error)
    if header.command == V2_CMD.LOCAL or header.family not in (AF.INET, AF.INET6) or not header.src_addr:
        return None
    return str(header.src_addr), header.src_port or 0


class _Reader:
    """A wire, in the shape that aiosmtpd's parser reads from."""

    def __init__(self, wire: Wire) -> None:
        self._wire = wire

    async def readexactly(self, n: int = 0) -> bytes:
        while len(self._wire.buffer) < n:
            await self._wire.more()
        data, self._wire.buffer = self._wire.buffer[:n], self._wire.buffer[n:]
        return data

    read = readexactly

    async def readuntil(self, separator: bytes = b"\n") -> bytes:
        return await self._wire.line(MAX_LINE) + separator
