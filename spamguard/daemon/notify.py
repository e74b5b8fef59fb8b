"""Telling a service manager how the daemon is, by the protocol of sd_notify(3). Without one, nothing."""

import logging
import os
import socket
import time

MAX_SEND_SECONDS = 1.0  # Its queue may be full for a moment, as at boot.

log = logging.getLogger("spamguard")


class ServiceManager:
    def __init__(self) -> None:
        # Taken out of the environment, since no child may speak for the daemon.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address  # "@" is for abstract.
        self._status: str | None = None  # As last told; None while it waits to hear that we are ready.

    def ready(self, status: str) -> None:
        """`status` is for `systemctl status`. Only news is sent."""
        if status != self._status:
            self._status = status
            self._send("READY=1", f"STATUS={status}")

    def reloading(self) -> None:
        self._status = None
        self._send("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def stopping(self) -> None:
        self._send("STOPPING=1", "STATUS=finishing transactions in flight")

    def _send(self, *assignments: str) -> None:
        if not self._address:
            return
        # A line break in a file's name would start another assignment.
        message = "\n".join(" ".join(assignment.splitlines()) for assignment in assignments)
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.settimeout(MAX_SEND_SECONDS)
                sender.connect(self._address)
                sender.send(message.encode(errors="replace"))
        except OSError as error:
            log.warning("cannot reach the service manager at NOTIFY_SOCKET: %s", error)
