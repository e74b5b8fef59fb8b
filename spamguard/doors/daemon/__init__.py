"""The processes of `spamguard serve`, which open the doors and keep them open.

The first:  supervisor, with sockets, pool (its workers), reload, nightly and notify (the service manager).
The rest:   worker.
Both:       kinds (which doors there are), snapshot (how settings and a model reach a worker).
"""
