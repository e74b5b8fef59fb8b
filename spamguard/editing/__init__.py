"""Changing the lists and the keywords from what people type, for the commands and the console alike."""
