"""The ways in which mail reaches the engine. A door translates a protocol and decides nothing.

The doors:      smtp/, milter/, spamd/ and pipe. daemon/ runs them, and quarantine/ is where they hold mail.
They share:     server and client (milter and spamd), capacity, live, stored, tls.
What happened:  log, log_formats, recorder (the history), board, metrics, health.
The database:   keeper (routine work), errands (what a message waits for), following, line.
"""
