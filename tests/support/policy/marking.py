"""A verdict written into a message."""

from spamguard.outcome import delivery_of


def edits(verdict, marks):
    return delivery_of(verdict, marks, []).edits


def mark(raw, verdict, marks):
    return edits(verdict, marks).applied_to(raw)
