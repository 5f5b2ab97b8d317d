"""When a schedule is due, and how to say that in words."""

import re
from collections.abc import Iterator
from datetime import datetime, tzinfo
from functools import cache
from itertools import islice
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from octitui.errors import suggest
from octitui.hooks.definition import Trigger

EXAMPLE = '"30 8 * * MON-FRI" is 08:30 on weekdays: minute, hour, day, month, day of the week.'


@cache
def zone(name: str) -> tzinfo:
    """Raises ValueError. With no name, the computer's."""
    if not name:
        from tzlocal import get_localzone

        try:
            return get_localzone()
        except (LookupError, ValueError) as error:
            problem = "This computer's time zone is unclear. Name one, as in Europe/Lisbon."
            raise ValueError(problem) from error
    known = _zones()
    if (found := known.get(name.strip().lower().replace(" ", "_"))) is None:
        hint = suggest(name, known.values())
        hint = hint if hint.startswith("Did") else "Write it as in Europe/Lisbon."
        raise ValueError(f'There is no time zone "{name}". {hint}')
    return ZoneInfo(found)


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def _times(cron: str, start: datetime, reverse: bool = False) -> CronSim:
    """Sunday is 0 or 7, and cronsim wants a range such as SAT-SUN to rise."""
    rising = re.sub(r"(?i)(?<!\bsun)(?<!\b0)-(sun|0)\b(?=\S*$)", "-7", cron.strip())
    return CronSim(rising, start, reverse=reverse)


def check_cron(cron: str) -> None:
    if (fields := len(cron.split())) != 5:
        raise ValueError(f"A cron line has five fields, and this has {fields}. {EXAMPLE}")
    try:
        next(_times(cron, datetime.now()))
    except (CronSimError, ValueError) as error:
        raise ValueError(f"{error} in the cron line. {EXAMPLE}") from error
    except StopIteration:
        raise ValueError(f"That day never comes. {EXAMPLE}") from None


def moment(trigger: Trigger) -> datetime:
    """Of a trigger with `at`. Raises ValueError."""
    try:
        at = datetime.fromisoformat(trigger.at.strip().upper())
        at.timestamp()
    except (ValueError, OverflowError):
        raise ValueError(f'"{trigger.at}" is not a time. Write it as 2027-03-01T09:30.') from None
    return at if at.tzinfo else at.replace(tzinfo=zone(trigger.timezone))


def times_after(trigger: Trigger, after: float) -> Iterator[datetime]:
    start = datetime.fromtimestamp(after, zone(trigger.timezone))
    times = iter([moment(trigger)]) if trigger.at else _times(trigger.cron, start)
    for time in times:
        # In an hour that repeats, cronsim may offer the first pass, which is over.
        if time.timestamp() > after:
            after = time.timestamp()
            yield time


def next_times(trigger: Trigger, after: float, count: int = 3) -> list[datetime]:
    return list(islice(times_after(trigger, after), count))


def latest_time(trigger: Trigger, first: datetime, now: float) -> datetime:
    """The last time that has come, from `first` on."""
    start = datetime.fromtimestamp(now + 1, zone(trigger.timezone))
    last = first if trigger.at else next(_times(trigger.cron, start, reverse=True), first)
    return last if first.timestamp() <= last.timestamp() <= now else first


@cache
def _cron_in_words(cron: str) -> str:
    from cron_descriptor import Options, get_description

    options = Options()
    options.use_24hour_time_format, options.locale_code = True, "en_US"
    try:
        return str(get_description(cron, options))
    except Exception:  # it knows fewer forms than cronsim does, and has no base error
        return _times(cron, datetime.now()).explain()


def in_words(trigger: Trigger) -> str:
    when = f"Once, {time_text(moment(trigger))}" if trigger.at else _cron_in_words(trigger.cron)
    return f"{when} ({zone(trigger.timezone)})" if trigger.timezone else when


def time_text(time: datetime) -> str:
    year = "" if time.year == datetime.now().year else f" {time.year}"
    return f"{time:%a} {time.day} {time:%b}{year} {time:%H:%M}"
