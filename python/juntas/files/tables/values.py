"""Parses a column of strings as numbers, dates or times."""

import re
from collections.abc import Collection, Iterable
from typing import SupportsIndex

import numpy as np
import pandas as pd

from juntas._utils import Array
from juntas.files.tables.missing_tokens import find_case_variants

HOURS = "hours"
# Floats cannot distinguish integers of 16 or more digits.
LONG_INTEGER, MAX_EXACT_FLOAT = r"[+-]?\d{16,}", 1e15
_DECIMAL_COMMA = r"[+-]?\d*,\d+(?:[eE][+-]?\d+)?"
_AMBIGUOUS_COMMA = r"[+-]?[1-9]\d{0,2},\d{3}"
_AMBIGUOUS_POINT = r"(?<![\d.,])[1-9]\d{0,2}\.\d{3}(?![\d.,eE])"
_AMBIGUOUS_POINT_MESSAGE = (
    "may have a decimal point or a thousands separator; "
    "save it with a decimal comma or no separator"
)
_THOUSANDS_AND_DECIMAL_MARKS = ((r",\s'\u2019", "."), (r".\s'\u2019", ","))
# A number with a unit: $12, 7 %, 67.9 kg, 5mg/m2. An exponent is not a unit.
_AMOUNT = re.compile(
    r"([$€£]?) ?([+\-\u2212]?\.?\d(?:[\d\s.,'\u2019]*\d)?(?:[eE][+-]?\d+)?+)\s?"
    r"((?:[%$€£°℃]|[^\W\d_])(?:[^\d\s]*[23]?|[^\d]*))?"
)
_UNIT_SYMBOLS = ("%", "$", "€", "£")
_MAX_MIXED_UNIT_COUNT = 3
_TIME = re.compile(r"(\d{1,6}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?(?:([ap])\.?m\.?)?", re.I)
_DATE_FORMATS = ("%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y")
# In a short table, this many distinct times are a measurement rather than categories.
_MIN_DISTINCT_TIME_COUNT = 10
_DIGIT = re.compile(r"\d")
_NUMERIC_DATE = r"\d{1,4}[-./]\d\d?[-./]\d{1,4}(?!\d)"
_MONTH_NAME_DATE = r"(?:\d\d?[- ][A-Za-z]{3,9}[- ]|[A-Za-z]{3,9} \d\d?,? )\d{2,4}\b"
_NUMBER_OR_DATE = re.compile(rf"\W*\d|{_MONTH_NAME_DATE}")
# Digits with punctuation: 1,234.5, $12, 7 %, (3.5), <0.01.
_FORMATTED_NUMBER = r"[^\w]*\d[\d\s.,']*[^\w]*"


def has_digits(strings: Iterable[str]) -> bool:
    return any(map(_DIGIT.search, strings))


def _to_numeric(strings: pd.Series) -> pd.Series:
    return pd.to_numeric(strings, errors="coerce")


def parse_numbers(strings: pd.Series) -> pd.Series:
    """Parse numbers with a decimal point or comma. Any other string gives NaN."""
    if all(isinstance(s, str) and s.isascii() and "," not in s for s in strings.tolist()):
        return _to_numeric(strings)
    strings = strings.str.normalize("NFKC").str.replace("\u2212", "-")
    has_comma = strings.str.fullmatch(_DECIMAL_COMMA)
    return _to_numeric(strings.mask(has_comma, strings.str.replace(",", ".")))


def _parse_grouped_numbers(strings: pd.Series, thousands: str, decimal: str) -> pd.Series:
    pattern = rf"[+-]?(?:[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+|\d+)(?:[{decimal}]\d+)?"
    digits = strings.str.replace(f"[{thousands}]", "", regex=True).str.replace(decimal, ".")
    return _to_numeric(digits.where(strings.str.fullmatch(pattern)))


def _split_amount(string: str) -> tuple[str, str]:
    """Return the number and the unit, or `string` and "" if it is not an amount."""
    if not (match := _AMOUNT.fullmatch(string)):
        return string, ""
    unit = match[1] + (match[3] or "")
    return match[2], unit.removesuffix("s") if len(unit) > 3 else unit  # 1 year, 2 years


def _get_unit(string: str) -> str:
    return _split_amount(string)[1]


def _parse_hours(string: str) -> float:
    """Convert a time of day or a duration to hours. Any other string gives NaN."""
    if not (match := _TIME.fullmatch(string)):
        return np.nan
    hours = int(match[1]) % 12 + 12 * (match[4] in "pP") if match[4] else int(match[1])
    return (hours * 3600 + int(match[2]) * 60 + float(match[3] or 0)) / 3600


def _parse_all_date_formats(strings: pd.Series) -> dict[str, pd.Series]:
    """Return the dates under each format that fits all `strings`, with an optional time of day."""

    def parse(strings: pd.Series, format: str) -> pd.Series:
        dates = pd.to_datetime(strings, format=format, errors="coerce", utc=True)
        return dates.dt.tz_localize(None)

    dashed = strings.str.replace(r"^(\d+)[./](\d+)[./]", r"\1-\2-", regex=True)
    # A month name or a leading year is unambiguous.
    format = "mixed" if strings.str.match(_MONTH_NAME_DATE).all() else "ISO8601"
    if (dates := parse(dashed, format)).notna().all():
        return {format: dates}
    days, _, times = dashed.str.partition(" ").T.to_numpy()
    offsets = pd.to_timedelta([_parse_hours(time or "0:00") for time in times], "h").round("ms")
    results = {f: parse(pd.Series(days).str.rstrip(","), f) + offsets for f in _DATE_FORMATS}
    results["ISO8601"] = parse(pd.Series(days), "ISO8601") + offsets
    return {format: dates for format, dates in results.items() if dates.notna().all()}


class StringColumn:
    """A factorized column of strings, whose index has the line numbers."""

    def __init__(self, column: pd.Series) -> None:
        self._column = column
        self.codes, distinct = column.array.factorize()  # -1 for a missing value
        self.distinct = pd.Series(np.asarray(distinct, object), dtype=object, copy=False)
        # Set by `parse`: the unit, HOURS or the date format, and the case variants it merged.
        self.style = ""
        self.case_variants: dict[str, str] = {}

    def mark_missing(self, tokens: Collection[str]) -> None:
        distinct = self.distinct.to_numpy()
        is_kept = np.array([string not in tokens for string in distinct])
        self.codes = np.append(np.where(is_kept, is_kept.cumsum() - 1, -1), [-1])[self.codes]
        self.distinct = pd.Series(distinct[is_kept], dtype=object)

    def map_rows(self, values: pd.Series) -> pd.Series:
        """Return the column with each distinct string replaced by its item of `values`."""
        if values.dtype.kind in "iu" and values.abs().max() >= MAX_EXACT_FLOAT:
            values = values.astype(object)  # so that a missing value does not convert it to float
        cells = pd.api.extensions.take(values.to_numpy(), self.codes, allow_fill=True)
        return pd.Series(cells, self._column.index, cells.dtype, self._column.name, copy=False)

    def count_values(self) -> Array:
        return np.bincount(self.codes + 1)[1:]

    def find_first_line(self, code: SupportsIndex) -> int:
        return int(self._column.index[np.argmax(self.codes == code)])

    def make_error(self, is_invalid: pd.Series | Array, problem: str) -> ValueError:
        """Return an error that names the first distinct string in the mask `is_invalid`."""
        code = int(is_invalid.argmax())
        location = f"line {self.find_first_line(code)}: {self.distinct[code]!r}"
        return ValueError(f"{location} in column {self._column.name!r} {problem}")

    def parse_numbers(self, style: str = "") -> pd.Series:
        """Parse each distinct string as a bare number or one in `style`, or else as NaN."""
        if style == HOURS:
            return self.distinct.map(_parse_hours)
        strings = self.distinct
        if unit := style or self._find_common_unit(_UNIT_SYMBOLS):
            amounts = zip(strings, map(_split_amount, strings), strict=True)
            strings = pd.Series([n if u == unit else s for s, (n, u) in amounts], dtype=object)
        if (numbers := parse_numbers(strings)).notna().all():
            return numbers
        # A column has one number format, which a cell such as 1,234.5 or 1.234,5 determines.
        grouped = (_parse_grouped_numbers(strings, *m) for m in _THOUSANDS_AND_DECIMAL_MARKS)
        return max([numbers, *grouped], key=pd.Series.count)

    def _find_common_unit(self, allowed_units: Iterable[str] | None = None) -> str:
        unit = _get_unit(self.distinct[0])
        is_allowed = unit and (allowed_units is None or unit in allowed_units)
        return unit if is_allowed and all(_get_unit(s) == unit for s in self.distinct) else ""

    def check_measurement(self, numbers: pd.Series) -> None:
        """Raise `ValueError` if a string is not a number, or if its comma is ambiguous."""
        if (is_invalid := numbers.isna()).any():
            units = self.distinct.map(_get_unit)
            has_other_unit = (units != units.mode()[0]) & (is_invalid.mean() > 0.5)
            raise self.make_error(
                has_other_unit if has_other_unit.any() else is_invalid,
                "is not a number in the unit of its column; correct it, add it to --na-values, "
                "or pass the column to --drop or --categorical",
            )
        has_comma = self.distinct.str.contains(",")
        if has_comma.any() and all(
            re.fullmatch(_AMBIGUOUS_COMMA, _split_amount(s)[0]) for s in self.distinct[has_comma]
        ):
            raise self.make_error(
                has_comma,
                "may have a decimal comma or a thousands separator; save it with a decimal point "
                "or no separator",
            )

    def check_decimal_points(self, numbers: pd.Series) -> None:
        """Raise `ValueError` for 2.500 parsed as 2.5, unless another cell has a decimal point."""
        has_point = self.distinct.str.contains(".", regex=False) & numbers.notna()
        is_ambiguous = self.distinct.str.contains(_AMBIGUOUS_POINT) & (numbers.abs() < 1000)
        if is_ambiguous.any() and is_ambiguous[has_point].all():
            raise self.make_error(is_ambiguous, _AMBIGUOUS_POINT_MESSAGE)

    def parse_dates(self, style: str = "") -> pd.Series | None:
        """Return None unless every string is a date. The format `style` takes precedence."""
        results = _parse_all_date_formats(self.distinct)
        if style in results or not results:
            return results.get(style)
        self.style, dates = next(iter(results.items()))
        if not all(map(dates.equals, results.values())):
            raise self.make_error(
                self.distinct.notna(),
                "may start with the day or the month; save dates as 2020-12-31, or drop the column",
            )
        return dates

    def parse(self, max_levels: int) -> pd.Series:
        """Return numbers or dates if every cell is one, and otherwise normalized strings.

        A column with more than `max_levels` distinct numbers must contain only numbers.
        """
        strings = self.distinct
        if strings.empty:
            return self.map_rows(strings)
        if not any(map(_NUMBER_OR_DATE.match, strings.tolist())):
            return self.map_rows(self._merge_case_variants(max_levels))
        if (np.abs((numbers := _to_numeric(strings)).to_numpy()) < MAX_EXACT_FLOAT).all():
            return self.map_rows(numbers)
        if len(strings) > min(max_levels, max(_MIN_DISTINCT_TIME_COUNT - 1, len(self._column) / 2)):
            if all(map(re.compile(f"{_NUMERIC_DATE}|{_MONTH_NAME_DATE}").match, strings)):
                dates = self.parse_dates()
                return self.map_rows(strings if dates is None else dates)
            if (hours := self._parse_times()) is not None:
                return self.map_rows(hours)

        are_codes = len(strings) <= max_levels and strings.str.fullmatch(r"\d+[A-Z]").all()  # 1A
        numbers = self.parse_numbers(unit := "" if are_codes else self._find_common_unit())
        is_number = numbers.notna()
        if self._count_number_like(is_number) > max(max_levels, len(strings) / 2):
            self.check_measurement(numbers)
        is_number &= ~strings.str.fullmatch(LONG_INTEGER)
        if is_number.all():
            self.style = unit
            return self.map_rows(numbers)
        literals = strings[is_number].groupby(numbers[is_number]).transform("first")
        return self.map_rows(self._merge_case_variants(max_levels).mask(is_number, literals))

    def _parse_times(self) -> pd.Series | None:
        if not all(map(_TIME.fullmatch, strings := self.distinct)):
            return None
        hours = self.parse_numbers(HOURS)
        # HLA alleles such as 44:02 match too, but their later fields are small and never 00.
        has_zero_field = strings.str.contains(":00").any()
        if hours.max() > 24 and (hours % 1).median() <= 1 / 6 and not has_zero_field:
            return None
        has_two_fields = strings.str.count(":") == 1
        if not has_two_fields.all() and (is_ambiguous := has_two_fields & (hours > 24)).any():
            raise self.make_error(is_ambiguous, "may be hours or minutes; write it as 0:25:30")
        self.style = HOURS
        return hours

    def _count_number_like(self, is_number: pd.Series) -> int:
        """Count amounts in a few units (3 kg, 5 lb) as numbers, but not codes such as 12A."""
        is_number = is_number | self.distinct.str.fullmatch(_FORMATTED_NUMBER)
        is_amount = ~is_number & self.distinct.str.match(r"[+-]?\d+(?:[.,]\d+ ?| )\S+$")
        units = self.distinct[is_amount].map(_get_unit)
        amount_count = (units != "").sum() if units.nunique() <= _MAX_MIXED_UNIT_COUNT else 0
        return int(is_number.sum() + amount_count)

    def _merge_case_variants(self, max_levels: int) -> pd.Series:
        """Replace each string with its most frequent case variant, except in an id column."""
        strings = self.distinct
        if max_levels < len(strings) == len(self._column):
            return strings
        order = np.argsort(-self.count_values(), kind="stable")
        self.case_variants = variants = find_case_variants(strings.to_numpy()[order])
        return strings.map(lambda string: variants.get(string, string)) if variants else strings


def check_float_points(column: pd.Series, max_levels: int) -> None:
    """Raise `ValueError` for floats such as 743 and 2.998, whose point may separate thousands."""
    if column.dtype.kind != "f":
        return
    sizes = column.abs().dropna().drop_duplicates()
    fractions = sizes[sizes % 1 != 0]
    if len(sizes) <= max_levels or fractions.empty or sizes.max() >= 1000 or fractions.min() < 1:
        return
    # Only one in a thousand numbers with three decimals would be an integer by chance.
    if (
        np.allclose(fractions, fractions.round(3), 0, 1e-9)
        and (fractions != fractions.round(2)).any()
        and len(fractions) < 0.95 * len(sizes) - 1
    ):
        line = fractions.index[0]
        raise ValueError(
            f"line {line}: {column[line]:.3f} in column {column.name!r} {_AMBIGUOUS_POINT_MESSAGE}"
        )
