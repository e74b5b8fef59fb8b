"""The milter, for Postfix and Sendmail. The mail server keeps the message, and we tell it what to edit.

Only this file does I/O. codec reads what the mail server says, and replies writes what we say. conversation
follows one connection, incoming gathers one message, and answer ends it.
"""

import socket
import sys
from functools import partial

from spamguard.servers.client import Client, ProtocolError
from spamguard.servers.listener import Listener
from spamguard.servers.milter.answer import answer, early_answer
from spamguard.servers.milter.codec import EndOfMessage, MilterCodec, Quit
from spamguard.servers.milter.conversation import Conversation


class MilterServer(Listener):
    name = "milter"

    async def converse(self, client: Client) -> None:
        share = client.share
        codec, conversation = MilterCodec(), Conversation(self.service, partial(self.capacity.grants, share))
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
                            await answer(self.service, *conversation.end_message(command), conversation.terms)
                        )
                    elif reply := conversation.hear(command):
                        if stage := conversation.terms.stages.get(type(command)):
                            reply = await early_answer(self.service, stage, conversation) or reply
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
