"""The ways in which mail reaches the pipeline. A server translates a protocol, and chooses nothing.

The servers are smtp, milter, spamd and pipe. The milter and spamd share listener and client, and all that
listen share capacity.
"""
