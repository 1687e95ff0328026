"""Dates from text and from a spreadsheet's serial numbers, as whole days since 1970."""

import re
from collections.abc import Sequence
from datetime import date

import numpy as np

from riskfold.core.recipe import DataSettings
from riskfold.core.types import Bools, Floats, Ints
from riskfold.reading.numbers import Unread
from riskfold.reading.sheet import fold

_CLOCK = r"(?:[ T:]\d{1,2}:\d\d.*)?"
_YEAR_FIRST = rf"^(?P<year>\d{{4}})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?){_CLOCK}$"
_YEAR_LAST = rf"^(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.](?P<year>\d{{4}}|\d\d){_CLOCK}$"
_DAY_THEN_NAME = rf"^(?P<day>\d\d?)[-/. ]*(?P<month>[A-Za-z]{{3}})[a-z]*[-/., ]*(?P<year>\d{{4}}|\d\d){_CLOCK}$"
_NAME_THEN_DAY = rf"^(?P<month>[A-Za-z]{{3}})[a-z]*\.? (?P<day>\d\d?),? (?P<year>\d{{4}}){_CLOCK}$"
_DATES = [re.compile(pattern) for pattern in (_YEAR_FIRST, _YEAR_LAST, _DAY_THEN_NAME, _NAME_THEN_DAY)]
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NUMBERS = {name: number for number, name in enumerate(_MONTHS, 1)}

_SERIAL = re.compile(r"[1-6]\d{4}([.,]\d+)?")
#: A spreadsheet's serial number for 1 January 1970.
_SERIAL_1970 = 25_569
#: From 1982 on. Smaller numbers are as likely to be counts, or days since 1960.
_RECENT = 30_000
_FIRST_IN_DIGITS, _LAST_IN_DIGITS = 19000101, 20991231
_YEAR = 365
#: Fewer dates than this say little about the period that a column covers.
_MANY = 20
_BIRTH = re.compile(r"birth|born|(?<![a-z])dob(?![a-z])|brth|geb|naiss|nacim")
_DATE_HEADING = re.compile(
    r"(?<!up)(?<!candi)dat(e|um)|(?<![a-z])(dob|dod|dt|born)(?![a-z])|fecha|"
    r"^(admitted|discharged|diagnosed|enrolled|randomi[sz]ed|operated|died|(last_?)?seen)(_on)?$"
)


def looks_like_date(text: str) -> bool:
    return any(pattern.match(text) for pattern in _DATES)


def looks_like_serial(text: str) -> bool:
    return bool(_SERIAL.fullmatch(text))


def read_dates(
    texts: list[str], heading: str, stored: bool, settings: DataSettings
) -> tuple[Floats, list[Unread]]:
    """The time of day is dropped. `stored` says that a workbook holds some of the cells as dates."""
    parts = np.zeros((len(texts), 3), dtype=np.int64)
    either_way, short = np.zeros((2, len(texts)), dtype=bool)
    for index, text in enumerate(texts):
        if match := next(filter(None, (pattern.match(text) for pattern in _DATES)), None):
            month = match["month"]
            number = int(month) if month.isdigit() else _MONTH_NUMBERS.get(month.lower(), 0)
            parts[index] = int(match["year"]), number, int(match["day"])
            either_way[index], short[index] = match.re.pattern == _YEAR_LAST, len(match["year"]) == 2
    years, months, days = parts.T
    births = bool(_BIRTH.search(fold(heading)))
    years, century = _with_centuries(years, short, births, settings.earliest_year)
    doubts = [century]
    if fold(heading) in map(fold, settings.swapped_dates):
        swapped = ~either_way & (days <= 12)
        months, days = np.where(swapped, days, months), np.where(swapped, months, days)
    else:
        doubts.append(_swapped(months, days, either_way, stored, heading))
    values, more = _in_order(years, months, days, either_way, settings.dates)
    doubts += more
    serials = _serials_among(values, texts)
    doubts.append(
        Unread(
            ~np.isnan(serials) & ~_near(serials, values, _YEAR, _YEAR),
            "could be a spreadsheet's serial number for a date, but is far from the others. Write it as a "
            "date, or list it under `missing`",
        )
    )
    values = np.where(np.isnan(values), serials, values)
    unread = np.isnan(values) & ~np.logical_or.reduce([doubt.which for doubt in doubts])
    doubts.append(Unread(unread, "is not a date like the others. Correct it, or list it under `missing`"))
    if births and stored:
        future = values > (date.today() - date(1970, 1, 1)).days
        doubts.append(
            Unread(future, "is a birth in the future. A spreadsheet may have added the wrong century")
        )
    return np.where(np.logical_or.reduce([doubt.which for doubt in doubts]), np.nan, values), doubts


def serials_as_dates(numbers: Floats, heading: str, dates: Sequence[Floats]) -> Floats | None:
    """The dates in a column of numbers such as 20240131; or of serial numbers, if its heading or the file's
    other `dates` show it to be one."""
    named = bool(_DATE_HEADING.search(fold(heading)))
    if not (named or dates) and any(number < _FIRST_IN_DIGITS for number in numbers[:_MANY].tolist()):
        return None
    low, high = np.fmin.reduce(numbers, initial=np.inf), np.fmax.reduce(numbers, initial=0)
    if low >= _FIRST_IN_DIGITS and high < _LAST_IN_DIGITS:
        digits = np.nan_to_num(numbers).astype(np.int64)
        values = _days(digits // 10_000, digits // 100 % 100, digits % 100)
        return values if high and np.array_equal(np.isnan(values), np.isnan(numbers)) else None
    if not (low > 0 and (10_000 if dates else _RECENT) <= high < 70_000):
        return None
    ends = np.array([low, high]) - _SERIAL_1970
    telling = low >= _RECENT and (~np.isnan(numbers)).sum() >= _MANY
    among = telling and any(_near(ends, others, 5 * _YEAR, 15 * _YEAR).all() for others in dates)
    return np.floor(numbers) - _SERIAL_1970 if named or among else None


def _with_centuries(years: Ints, short: Bools, births: bool, earliest: int | None) -> tuple[Ints, Unread]:
    """A year of two digits is the latest that is not in the future, unless all lie within a few years of now.

    The latest years are in doubt if they would be nearer to the others a century earlier.
    """
    now = date.today().year
    current = not births and ((years[short] - (now - 20)) % 100 <= 30).all()
    first = earliest or (now - 20 if current else now - 99)
    years = np.where(short, first + (years - first) % 100, years)
    distinct = np.unique(years[years > 0])
    gaps = np.diff(distinct)
    if earliest or not len(gaps) or gaps.max() <= 100 - (distinct[-1] - distinct[0]):
        return years, Unread(np.zeros(len(years), dtype=bool), "")
    after_gap = int(distinct[gaps.argmax() + 1])
    likely = after_gap - 100
    message = (
        f"could be in either century. Set `earliest_year = {likely}`, or the year that the dates start from"
    )
    return years, Unread(short & (years >= after_gap) & (likely >= 1880), message, {"earliest_year": likely})


def _swapped(months: Ints, days: Ints, either_way: Bools, stored: bool, heading: str) -> Unread:
    """A spreadsheet that expects the other order swaps the dates that it can, and leaves the rest as text."""
    converted = ~either_way & (months > 0)
    early = converted & (days <= 12)
    changed = early & (days != months)
    left = (np.maximum(days, months) > 12)[either_way]
    found = len(left) > 0 and left.mean() >= 0.9 and early.sum() >= 0.9 * converted.sum()
    return Unread(
        changed & (found and changed.sum() >= (1 if stored else 5)),
        "seems to have had its day and month swapped by a spreadsheet, which left the dates after the 12th as "
        f'text. Set `swapped_dates = ["{heading}"]` to swap them back, or write them all as 2024-01-31',
        {"swapped_dates": [heading]},
    )


def _in_order(
    years: Ints, months: Ints, days: Ints, either_way: Bools, declared: str | None
) -> tuple[Floats, list[Unread]]:
    """Day first or month first: as declared, or else whichever makes more of the texts dates."""
    readings = {
        "day-first": _days(years, months, days),
        "month-first": _days(years, np.where(either_way, days, months), np.where(either_way, months, days)),
    }
    failures = {order: np.isnan(values).sum() for order, values in readings.items()}
    order = declared or min(failures, key=failures.__getitem__)
    other = "month-first" if order == "day-first" else "day-first"
    values = readings[order]
    if declared:
        message = f'is not a {order} date, as `dates` says it is. Correct it, or set `dates = "{other}"`'
        return values, [Unread(np.isnan(values) & ~np.isnan(readings[other]), message, {"dates": other})]
    ambiguous = (failures[order] == failures[other]) & (np.abs(values - readings[other]) > 0)
    message = (
        'could be day-first or month-first. Set `dates = "day-first"` or `dates = "month-first"` in the study, '
        "or write dates as 2024-01-31"
    )
    return values, [Unread(ambiguous, message, {"dates": order})]


def _serials_among(dates: Floats, texts: list[str]) -> Floats:
    serials = np.full(len(texts), np.nan)
    for index in np.flatnonzero(np.isnan(dates)):
        if looks_like_serial(texts[index]):
            serials[index] = int(texts[index][:5]) - _SERIAL_1970
    return serials


def _near(values: Floats, dates: Floats, before: int, after: int) -> Bools:
    first, last = np.fmin.reduce(dates, initial=np.inf), np.fmax.reduce(dates, initial=-np.inf)
    slack = 10 * _YEAR if (~np.isnan(dates)).sum() < _MANY else 0
    return (values >= first - before - slack) & (values <= last + after + slack)


def _days(years: Ints, months: Ints, days: Ints) -> Floats:
    month = ((years - 1970) * 12 + months - 1).astype("datetime64[M]")
    day = month.astype("datetime64[D]") + (days - 1).astype("timedelta64[D]")
    real = (months >= 1) & (months <= 12) & (day.astype("datetime64[M]") == month)
    return np.where(real, day.astype(np.int64), np.nan)
