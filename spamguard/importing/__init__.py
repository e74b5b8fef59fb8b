"""Taking over another filter's configuration.

A reader, `spamassassin` or `rspamd`, makes a `Plan` of its files, and `changes` brings the site in line with
it. What cannot be said faithfully is left out, with the reason: nothing is made wider than it was.
"""
