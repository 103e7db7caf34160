"""A log's times: plain numbers, or timestamps, which are kept as microseconds since 1970."""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from evsim.auditing.rows import Floats, option
from evsim.files.sheets import NO_NUMBER, Batch, Sheet
from evsim.model import checks
from evsim.model.errors import EvsimError, brief

Time = float | datetime
Bound = float | str | date | None

UNITS = {"seconds": 1e6, "minutes": 60e6, "hours": 3600e6, "days": 86400e6}
# Sums of floats, and files with 15 digits, are this far out. The cap is for times since 1970.
_ROUNDING, _MOST_ROUNDING = 1e-12, 5e-7
_EPOCH, _EPOCH_UTC = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_DATED = re.compile(r"\d[-/.]\d+[-/.]\d|\d[:T]\d|\d[- /][A-Za-z]{3,}[- /]\d")
_OFFSET = r"Z|[+-]\d\d(?::?\d\d)?"
# `fromisoformat` alone would take 09.30 for nine o'clock and 0.3 seconds.
_ISO = re.compile(
    rf"(?:\d{{4}}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?|\d{{8}}T\d{{6}})(?:{_OFFSET})?"
)
_YEAR_FIRST = re.compile(
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)"
    rf"(?:[T ](\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?) ?({_OFFSET}|UTC|GMT)?)?"
)
_YEAR_LAST = re.compile(r"\d\d?([-/.])\d\d?\1(\d{4}|\d\d)\b")


class _Unreadable(Exception):
    """The message goes on from "start is ..., "."""


class Clock:
    """Reads times, and gives them back as the log has them. The first one says which kind."""

    def __init__(
        self, format: str | None = None, zone: str | tzinfo | None = None, unit: str | None = None
    ) -> None:
        self.format = format
        self.unit = unit and checks.one_of(unit, UNITS, "The unit")
        self.dated: bool | None = True if format else None
        self._zone = _zone(zone)
        self._offsets: set[tzinfo | None] = set()

    @property
    def zone(self) -> tzinfo | None:
        """In which times are shown. None if they have none."""
        return self._zone or (UTC if len(self._offsets) > 1 else next(iter(self._offsets), None))

    @property
    def shown_unit(self) -> str | None:
        return self.unit or ("minutes" if self.dated else None)

    @property
    def scale(self) -> float:
        """The length of the unit, in the numbers that are kept."""
        return UNITS[self.unit or "minutes"] if self.dated else 1.0

    def read(self, sheet: Sheet, batch: Batch, column: str) -> Floats:
        lines, cells = batch[0], batch[1][column]
        if self.dated is None:
            written = (cell for cell in cells if cell.strip().lower() not in NO_NUMBER)
            if first := next(written, None):
                self.dated = bool(_DATED.search(first))
        if not self.dated:
            return sheet.numbers(batch, column)
        times: list[float] = []
        try:
            times.extend(map(self._cell, cells))
        except _Unreadable as cause:
            at = len(times)
            raise sheet.error(lines[at], f"{column} is {brief(cells[at])}, {cause}") from None
        return np.array(times, np.float64)

    def shown(self, time: float) -> Time:
        if not self.dated:
            return float(time)
        since = int(time) * _MICROSECOND
        if self.zone is None:
            return _EPOCH + since
        # With a fixed offset, as Python subtracts two times of one zone by their faces.
        moment = (_EPOCH_UTC + since).astimezone(self.zone)
        return moment.replace(tzinfo=timezone(moment.utcoffset() or timedelta()), fold=0)

    def bound(self, value: object, what: str) -> float:
        """An end of a period, given as the log gives its times."""
        if not self.dated:
            with suppress(ValueError):
                if math.isfinite(time := float(str(value))):
                    return time
            raise EvsimError(f"{what} must be a number, as the log's times are: {brief(value)}.")
        try:
            moment = _year_first(str(value)) or (self._parse(str(value)) if self.format else None)
            if moment is None:
                raise _Unreadable("but the log has dates. Write one such as 2024-03-01T09:00.")
            if moment.tzinfo and not self.zone:
                raise _Unreadable(f"but the log's times have no offset. Give {option('zone')}.")
            if moment.tzinfo is None and not self._zone:
                if len(self._offsets) > 1:
                    raise _Unreadable(
                        f"but the log has several offsets. Add one, or give {option('zone')}."
                    )
                moment = moment.replace(tzinfo=self.zone)
            return self._microseconds(moment)
        except _Unreadable as cause:
            raise EvsimError(f"{what} is {brief(value)}, {cause}") from None

    def _cell(self, cell: str) -> float:
        if (text := cell.strip()).lower() in NO_NUMBER:
            return math.nan
        moment = self._parse(text)
        if moment.tzinfo not in self._offsets:
            self._offsets.add(moment.tzinfo)
            if None in self._offsets and len(self._offsets) > 1 and not self._zone:
                raise _Unreadable(
                    "but only some of the log's times have an offset. Say where the others are "
                    f"with {option('zone Europe/London')}."
                )
        return self._microseconds(moment)

    def _parse(self, text: str) -> datetime:
        if self.format:
            try:
                return datetime.strptime(text, self.format)
            except (ValueError, re.error):
                advice = (
                    " If a spreadsheet rewrote some of the dates, it may have swapped their days "
                    "and months: export the log again."
                ) * bool(_YEAR_FIRST.fullmatch(text))
                raise _Unreadable(
                    f"which does not fit the format {self.format!r}.{advice}"
                ) from None
        if moment := _year_first(text):
            return moment
        if found := _YEAR_LAST.match(text):
            year = "%Y" if len(found[2]) == 4 else "%y"
            day, month = (found[1].join([*order, year]) for order in (("%d", "%m"), ("%m", "%d")))
            twelve = text.upper().endswith(("AM", "PM"))
            rest = ["", " %H:%M", " %H:%M:%S"][min(text.count(":"), 2)]
            rest += ".%f" * bool(re.search(r":\d\d\.\d", text))
            rest = rest.replace("%H", "%I") + " %p" if twelve else rest
            raise _Unreadable(
                "which does not start with the year. Say whether the day or the month is first, "
                f'with {option("time-format")}: "{day}{rest}" or "{month}{rest}".'
            )
        raise _Unreadable(
            "which is not a time such as 2024-03-01 09:30:00+01:00. Correct it, or give the "
            f"log's form in the codes of strptime with {option('time-format')}."
        )

    def _microseconds(self, moment: datetime) -> float:
        if moment.tzinfo:
            return (moment - _EPOCH_UTC) // _MICROSECOND
        if self._zone is None:
            return (moment - _EPOCH) // _MICROSECOND
        early = moment.replace(tzinfo=self._zone)
        late = early.replace(fold=1)
        if early.utcoffset() == late.utcoffset():
            return (early - _EPOCH_UTC) // _MICROSECOND
        if early.timestamp() > late.timestamp():
            raise _Unreadable(f"which the clocks skipped in {self._zone}. Is that the log's zone?")
        raise _Unreadable(
            f"which came twice in {self._zone}, as the clocks went back. Write it as "
            f"{early.isoformat()} or {late.isoformat()}."
        )


def without_rounding(columns: list[Floats]) -> list[Floats]:
    """Times that differ only by the rounding of floats become the same."""
    times = np.unique(np.concatenate([column[~np.isnan(column)] for column in columns]))
    near = np.diff(times) <= np.minimum(_ROUNDING * np.abs(times[1:]), _MOST_ROUNDING)
    if not near.any():
        return columns
    firsts = np.append(times[np.append(True, ~near)], np.nan)  # NaN sorts last, and finds itself.
    return [firsts[np.searchsorted(firsts, column, "right") - 1] for column in columns]


def _year_first(text: str) -> datetime | None:
    try:
        if _ISO.fullmatch(plain := text.replace("/", "-")):  # Speed.
            return datetime.fromisoformat(plain)
        if found := _YEAR_FIRST.fullmatch(" ".join(text.upper().split())):
            year, month, day, hour, rest, offset = found.groups("")
            offset = "Z" if offset.isalpha() else offset
            return datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{hour:0>2}{rest}{offset}")
    except ValueError as error:
        raise _Unreadable(f"which is no real time: {error}.") from None
    return None


def _zone(zone: str | tzinfo | None) -> tzinfo | None:
    if zone is None or isinstance(zone, timezone | ZoneInfo):
        return zone
    try:
        return UTC if str(zone).upper() == "UTC" else ZoneInfo(str(zone))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise EvsimError(
            f"There is no time zone {brief(zone)}. Give a name such as Europe/London or UTC. If "
            "this machine has no list of zones, run 'pip install tzdata'."
        ) from None
