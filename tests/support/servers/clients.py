"""Clients of the milter and spamd servers, which can stop half-way through a message."""

import socket
from pathlib import Path

from tests.programs import LOOPBACK, PATIENCE, milter
from tests.support.smtp.peers import MESSAGE


def connect(address, source=LOOPBACK):
    """To a Unix socket's path, a loopback port, or a host and a port."""
    if isinstance(address, Path):
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(PATIENCE)
        connection.connect(str(address))
        return connection
    if isinstance(address, tuple):
        return socket.create_connection(address, PATIENCE)
    return socket.create_connection((LOOPBACK, address), PATIENCE, (source, 0))


def read_to_end(connection):
    try:
        with connection.makefile("rb") as file:
            return file.read()
    except ConnectionResetError:  # It was closed with our request unread.
        return b""


def answers_ping(address, **options):
    with connect(address, **options) as connection:
        connection.sendall(b"PING SPAMC/1.5\r\n\r\n")
        return b"PONG" in read_to_end(connection)


def process_request(message):
    return b"PROCESS SPAMC/1.5\r\nContent-length: %d\r\n\r\n%b" % (len(message), message)


class SpamdClient:
    def __init__(self, address):
        self.socket = connect(address)

    def begin(self):
        self.socket.sendall(process_request(MESSAGE)[:-2])

    def finish(self):
        self.socket.sendall(b"\r\n")
        return read_to_end(self.socket)

    def close(self):
        self.socket.close()


class MilterClient(milter.Client):
    def __init__(self, address):
        super().__init__(address, flags=0)  # Every command is answered, so we know that it has arrived.
        self.greet()

    def begin(self):
        super().begin(MESSAGE)

    def finish(self):
        return super().finish().message

    def close(self):
        self.__exit__()
