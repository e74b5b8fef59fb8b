"""The SMTP relay. It has no queue: the client hears 250 only once the next hop has said so.

Towards the client:    server (the command loop), greeting, session; access and proxy say who may do what.
In between:            delivery (verdicts into copies) and retry (held copies).
Towards the next hop:  transaction, pool, hop (one connection).
Under both:            wire (a connection's bytes and deadlines).
Without I/O:           data, paths, replies, trace, xforward.
"""

from spamguard.doors.smtp.door import RelayDoor
from spamguard.doors.smtp.setup import probe_next_hop

__all__ = ["RelayDoor", "probe_next_hop"]
