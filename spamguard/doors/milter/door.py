"""The milter as one worker runs it."""

import socket
import sys
from functools import cached_property, partial

from spamguard.doors.client import Client, ProtocolError
from spamguard.doors.milter.answer import answer
from spamguard.doors.milter.codec import MilterCodec
from spamguard.doors.milter.commands import EndOfMessage, Quit
from spamguard.doors.milter.conversation import Conversation
from spamguard.doors.quarantine.intake import Intake
from spamguard.doors.server import Server


class MilterDoor(Server):
    name = "milter"

    @cached_property
    def _intake(self) -> Intake:
        return Intake(self.home)

    async def converse(self, client: Client) -> None:
        share = client.share
        codec, conversation = MilterCodec(), Conversation(self.live, partial(self.capacity.grants, share))
        idle = True
        while data := await client.read(idle=idle):
            replies = []
            try:
                for command in codec.feed(data):
                    if type(command) is Quit:
                        return
                    if type(command) is EndOfMessage:
                        # Under no name here, which would keep it in memory while the connection idles.
                        replies.append(
                            await answer(*conversation.end_message(command), conversation.terms, self._intake)
                        )
                    elif reply := conversation.hear(command):
                        replies.append(reply)
            except ValueError as error:
                raise ProtocolError(error) from error
            finally:
                await _acknowledge(client, b"".join(replies))
            if idle := conversation.is_between_messages:
                share.message_bytes = 0
                idle = codec.is_between_packets
        if not codec.is_between_packets:
            raise ProtocolError("it hung up in the middle of a packet")


async def _acknowledge(client: Client, replies: bytes) -> None:
    """Mail servers hold a small write back until TCP has acknowledged the last one (RFC 896).

    With no reply to carry that acknowledgement, the kernel would delay it, and so the message, by 40 ms.
    """
    if replies:
        await client.write(replies)
    elif sys.platform == "linux" and client.host:
        client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
