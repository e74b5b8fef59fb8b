"""SMTP's syntax, and its client's side, by which the relay, the spool and the quarantine all send mail.

Without I/O: replies, paths, data. With it: wire, client (one connection), next_hop.
"""
