"""The mail server's alias tables: `sources` fetches them, `syntax` reads them and `table` follows them.

The last good version of each is kept in the state folder by `store`, and all processes take it from there.
"""
