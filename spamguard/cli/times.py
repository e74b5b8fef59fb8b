"""Times and spans of time, as people type them."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

from spamguard.durations import DAY_SECONDS, HOUR_SECONDS
from spamguard.errors import UserError

_UNITS = {
    **dict.fromkeys(["s", "sec", "second"], 1),
    **dict.fromkeys(["m", "min", "minute"], 60),
    **dict.fromkeys(["h", "hr", "hour"], HOUR_SECONDS),
    **dict.fromkeys(["d", "day"], DAY_SECONDS),
    **dict.fromkeys(["w", "week"], 7 * DAY_SECONDS),
    **dict.fromkeys(["mo", "month"], 30 * DAY_SECONDS),
    **dict.fromkeys(["y", "year"], 365 * DAY_SECONDS),
}
_PART = rf"(\d{{1,9}}(?:\.\d+)?) ?({'|'.join(sorted(_UNITS, key=len, reverse=True))})s? ?"
_CLOCK = r"(?:^| )(\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?|\d\d? ?[ap]m)$"
_CLOCKS = ("%H:%M", "%H:%M:%S", "%I:%M%p", "%I:%M:%S%p", "%I%p")
# Not 01/02/2027, which is January to some and February to others.
_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def seconds_in(span: str) -> float | None:
    """Of "90m", "3 days" or "1h 30m". None if it is no span."""
    if not re.fullmatch(f"(?:{_PART})+", span := span.lower()):
        return None
    return sum(float(count) * _UNITS[unit] for count, unit in re.findall(_PART, span))


def period(text: str, now: datetime) -> tuple[float, float]:
    """Its start and end. A date lasts all day, "2h" is that long ago, and a time with no zone is local."""
    words = " ".join(text.lower().replace(",", " ").split())
    seconds = 0 if words == "now" else seconds_in(re.sub("^last |^-|ago$", "", words))
    if seconds is not None:
        return now.timestamp() - seconds, now.timestamp() - seconds
    with suppress(ValueError, OverflowError):
        if clock := re.search(_CLOCK, words):
            day = _day(words[: clock.start()] or "today", now)
            start = datetime.combine(day, _parsed(clock[1].replace(" ", ""), _CLOCKS).time()).timestamp()
            return start, start + (1 if clock[1].count(":") == 2 else 60)
        day = _day(words, now)
        return day.timestamp(), (day + timedelta(days=1)).timestamp()
    with suppress(ValueError, OverflowError):
        start = datetime.fromisoformat(words.upper()).timestamp()
        return start, start + 1
    raise UserError(
        f'{text!r} is not a time; write it like 2h, "3 days", yesterday, 14:30 or "2027-01-31 14:30"'
    )


def _day(words: str, now: datetime) -> datetime:
    """A weekday, or a date without a year, is the latest such day."""
    today = datetime.combine(now, datetime.min.time())
    days_ago = {"today": 0, "yesterday": 1}
    for number, name in enumerate(_WEEKDAYS):
        days_ago[name] = days_ago[name[:3]] = (today.weekday() - number) % 7
    if words in days_ago:
        return today - timedelta(days=days_ago[words])
    for year in (today.year, today.year - 1):
        with suppress(ValueError):
            if (day := _parsed(f"{words} {year}", _DATES)) <= today:
                return day
    return _parsed(words, _DATES)


def _parsed(words: str, forms: tuple[str, ...]) -> datetime:
    for form in forms:
        with suppress(ValueError):
            return datetime.strptime(words, form)
    raise ValueError(words)
