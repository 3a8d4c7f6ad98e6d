"""When a schedule runs: `--cron` or `--every`, in a time zone."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

import tzlocal
from prefect.schedules import Cron, Interval, Schedule

from knnflow.errors import InputError, suggestion
from knnflow.server.internals import next_cron_times

UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
LONGEST = timedelta(days=366)


def timing(cron: str | None, every: str | None, timezone: str | None) -> Schedule:
    """Prefect's schedule for those options. The time zone defaults to this machine's."""
    zone = _zone(timezone)
    if cron is not None and every is None:
        return Cron(_checked(cron, zone), timezone=zone)
    if every is not None and cron is None:
        # Counted from a fixed Monday's midnight, so that a restart does not put the next run off.
        anchor = datetime(2024, 1, 1, tzinfo=ZoneInfo(zone))
        return Interval(_duration(every), anchor_date=anchor, timezone=zone)
    raise InputError('Give either --cron or --every, such as --cron "0 2 * * *" or --every 12h.')


def _zone(name: str | None) -> str:
    zones = available_timezones()
    if name is None:
        local = str(tzlocal.get_localzone())
        if local in zones:
            return local
        raise InputError("This machine's time zone has no name. Give one with --timezone.")
    if name not in zones:
        hint = suggestion(name, sorted(zones))
        raise InputError(f"--timezone {name!r} is not a time zone such as Europe/Berlin. {hint}")
    return name


def _checked(cron: str, zone: str) -> str:
    """Ask the scheduler's own code for a first date, since February 30 is valid but never comes."""
    try:
        next_cron_times(cron, zone)[0]
    except (ValueError, IndexError):
        raise InputError(
            f"--cron {cron!r} is not a cron expression that ever comes due. Give the minute, hour, "
            'day of the month, month and day of the week, such as "0 2 * * *" for 02:00 daily.'
        ) from None
    return cron


def _duration(text: str) -> timedelta:
    if match := re.fullmatch(r"(\d{1,8}(?:\.\d+)?) ?([smhdw])", text.strip()):
        duration = timedelta(**{UNITS[match[2]]: float(match[1])})
        if timedelta(seconds=1) <= duration <= LONGEST:
            return duration
    raise InputError(
        f"--every {text!r} is not a duration from a second to a year. "
        "Give a number and one of s, m, h, d or w, such as 30s, 12h or 7d."
    )
