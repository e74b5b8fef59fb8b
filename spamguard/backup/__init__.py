"""A site's whole state, written to one file, restored from it, or moved to another database."""
