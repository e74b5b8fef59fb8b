"""The processes of `spamguard serve`.

The first is the supervisor, with listeners, pool (its workers), reload and nightly. The others are workers.
They tell of themselves by log, counters, metrics and health.
"""
