"""The relay's two peers: a client that speaks line by line, and a next hop that follows a script."""

import socket
import socketserver
import threading
from contextlib import suppress
from dataclasses import dataclass

from tests.programs import LOOPBACK, PATIENCE

MESSAGE = b"From: ann@client.example\r\nSubject: Lunch\r\n\r\nAt noon?\r\n"
EXTENSIONS = ("PIPELINING", "8BITMIME", "SMTPUTF8", "DSN", "SIZE 0")
XFORWARD = "XFORWARD NAME ADDR PORT PROTO HELO IDENT SOURCE"
HANG_UP = object()


class Client:
    def __init__(self, port):
        self.socket = socket.create_connection((LOOPBACK, port), PATIENCE)
        self.file = self.socket.makefile("rb")

    def write(self, data):
        self.socket.sendall(data)

    def hear(self, expect):
        reply = line = self.file.readline()
        while line[3:4] == b"-":
            reply += (line := self.file.readline())
        assert reply.startswith(b"%d" % expect), reply
        return reply.decode()

    def say(self, command, expect):
        self.write(command.encode(errors="surrogateescape") + b"\r\n")
        return self.hear(expect)

    def hello(self):
        self.hear(220)
        self.offers = self.say("EHLO client.example", 250)
        return self

    def envelope(self, *users, sender="<ann@client.example>"):
        self.say(f"MAIL FROM:{sender}", 250)
        for user in users or ["bob"]:
            self.say(f"RCPT TO:<{user}@example.com>", 250)

    def data(self, stuffed=MESSAGE, expect=250):
        self.say("DATA", 354)
        self.write(stuffed + b".\r\n")
        return self.hear(expect) if expect else None

    def send(self, *users, text=MESSAGE, expect=250):
        self.envelope(*users)
        return self.data(text, expect)

    def start_tls(self, context):
        self.socket = context.wrap_socket(self.socket, server_hostname="localhost")
        self.file.close()
        self.file = self.socket.makefile("rb")

    def is_closed(self):
        return self.file.read() == b""

    def close(self):
        self.file.close()
        self.socket.close()


@dataclass
class Mail:
    xforward: str
    sender: str
    recipients: list
    text: bytes = b""

    @property
    def users(self):
        return [recipient[1:].partition("@")[0] for recipient in self.recipients]


class Hop(socketserver.ThreadingTCPServer):
    """Accepts everything, except as `on` says. Like a lax server, it takes a bare LF for a line end."""

    daemon_threads = True

    def __init__(self):
        super().__init__((LOOPBACK, 0), HopSession)
        self.port = self.server_address[1]
        self.extensions = list(EXTENSIONS)
        self.tls = None
        self.mail, self.commands, self.sockets, self._script = [], [], [], []
        threading.Thread(target=self.serve_forever, args=[0.005], daemon=True).start()

    def on(self, start, *answers):
        """Script the next commands with this start; "." is the end of a text, "CONNECT" the greeting.

        An answer is a reply, HANG_UP, None for the usual reply, or an event to wait for before that.
        """
        self._script += [(start, answer) for answer in answers]

    def scripted(self, command):
        self.commands.append(command)
        for step in self._script:
            if command.startswith(step[0]):
                self._script.remove(step)
                return step[1]
        return None

    def drop_connections(self):
        for connection in self.sockets:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.shutdown()
        self.drop_connections()
        self.server_close()


class HopSession(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        self.server.sockets.append(self.request)
        self.xforward, self.mail = "", None
        with suppress(OSError):
            self.answer("CONNECT")
            while line := self.rfile.readline():
                self.answer(line.decode(errors="surrogateescape").removesuffix("\r\n"))

    def finish(self):
        super().finish()
        self.request.close()  # The server knows only the socket from before STARTTLS.

    def answer(self, command):
        answer = self.server.scripted(command)
        if isinstance(answer, threading.Event):
            answer.wait(PATIENCE)
            answer = None
        if answer is HANG_UP:
            raise ConnectionError
        reply = answer or self.obey(command)
        self.request.sendall(reply.encode() + b"\r\n")
        if reply.startswith("354"):
            self.read_text()
        elif command == "STARTTLS" and not answer:
            self.request = self.server.tls.wrap_socket(self.request, server_side=True)
            self.rfile = self.request.makefile("rb")

    def obey(self, command):
        verb, _, argument = command.partition(" ")
        match verb:
            case "CONNECT" | "STARTTLS":
                return "220 hop.example ready"
            case "EHLO":
                return "".join(f"250-{line}\r\n" for line in ["hop", *self.server.extensions]) + "250 HELP"
            case "XFORWARD" | "MAIL" if self.mail:
                return "503 5.5.1 nested"
            case "XFORWARD":
                self.xforward += f" {argument}"
            case "MAIL":
                self.mail = Mail(self.xforward, argument.removeprefix("FROM:"), [])
            case "RCPT":
                self.mail.recipients.append(argument.removeprefix("TO:"))
            case "DATA":
                return "354 go on"
            case ".":
                self.server.mail.append(self.mail)
                return f"250 2.0.0 queued as {len(self.server.mail)}"
            case "RSET":
                self.xforward, self.mail = "", None
        return "250 ok"

    def read_text(self):
        lines = []
        while (line := self.rfile.readline()) not in (b".\r\n", b".\n"):
            if not line:
                raise ConnectionError
            lines.append(line.removeprefix(b"."))
        self.mail.text = b"".join(lines)
        self.answer(".")
        self.xforward, self.mail = "", None
