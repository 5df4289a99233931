"""A table's cells below its header, and their conversion to features and labels."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from juntas.files._input_schema import LITERAL_KIND, ColumnSchema
from juntas.files._names import NameIndex, deduplicate_names
from juntas.files.tables.missing_tokens import (
    ALWAYS_MISSING,
    CANDIDATE_TOKENS,
    find_case_variants,
    find_missing_tokens,
    fold_string,
    has_candidate_tokens,
)
from juntas.files.tables.values import (
    HOURS,
    LONG_INTEGER,
    MAX_EXACT_FLOAT,
    StringColumn,
    check_float_points,
    has_digits,
    parse_numbers,
)

# The placeholder for a workbook formula with no cached result. No workbook can contain \x01, and
# the digit puts the column in `Cells.unparsed`.
UNCOMPUTED_FORMULA = "\x01formula 1"
# The minimum mean row count per class at which a single-row class is reported as a likely typo.
_MIN_ROWS_PER_CLASS = 10
_UNSIGNED_NUMBER = r"\W?[.,]?\d[\d\s.,']*"
_ACCOUNTING_NEGATIVE = rf"\({_UNSIGNED_NUMBER}%?\)|{_UNSIGNED_NUMBER}[-\u2212]"  # (0.5) or 0.5-
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False}

type ColumnSelector = Callable[[NameIndex], Iterable[int]]


@dataclass(frozen=True)
class ColumnRequest:
    """Tells a format's reader how to find the header, and which columns to leave unparsed."""

    anchors: Sequence[str]  # the header contains one of these; if empty, it is the first row
    string_columns: ColumnSelector
    sequence_column: str = ""  # in which NA may be a sequence, so only an empty cell is missing
    allows_single_column: bool = False
    # The string columns that may be parsed as floats after all, if they are measurements.
    float_candidates: ColumnSelector = lambda _: ()
    preprocess: Callable[[str], str] = str  # validates or rewrites delimited text


@dataclass
class Cells:
    frame: pd.DataFrame  # labelled by column index and line number
    names: list[str]  # "" for a column that is empty or has the row names
    notes: list[str] = field(default_factory=list)
    has_header: bool = True
    separator: str | None = None  # None unless the format is delimited text or a workbook
    empty_lines: list[int] = field(default_factory=list)  # only separators; not in `frame`
    # The string columns that may contain numbers, dates, missing-value tokens or case variants.
    unparsed: set[int] = field(default_factory=set)
    infers_missing_tokens: bool = True
    is_sheet: bool = False
    has_uncomputed_formulas: bool = False
    styles: dict[int, str] = field(default_factory=dict)  # `StringColumn.style`, once parsed
    categorical: set[int] = field(default_factory=set)  # as declared in the file
    loci: dict[int, tuple[str, int | None]] = field(default_factory=dict)  # from a cross's map
    last_parsed: StringColumn | None = None  # saves a second factorization of the target
    _noted_topics: set[str] = field(default_factory=set)

    @cached_property
    def unique_names(self) -> list[str]:
        return deduplicate_names(self.names)

    @cached_property
    def lookup(self) -> NameIndex:
        return NameIndex.from_header(self.names, self.has_header)

    def copy(self) -> Cells:
        """Return a copy whose rows and columns can be dropped independently."""
        frame = self.frame.copy(deep=False)
        return replace(
            self, frame=frame, notes=[], styles={}, last_parsed=None, _noted_topics=set()
        )

    def get_column(self, index: int) -> pd.Series:
        column = self.frame[index].copy(deep=False)
        column.name = self.names[index]
        if self.has_uncomputed_formulas and (is_formula := column == UNCOMPUTED_FORMULA).any():
            raise ValueError(
                f"line {is_formula.idxmax()}: the formula in column {column.name!r} has never been "
                "computed; open the workbook in a spreadsheet program, recalculate it and save it"
            )
        return column

    def read_values(self, index: int, max_levels: int, is_literal: bool) -> pd.Series:
        """Parse a column as numbers, dates or strings. If `is_literal`, only mask missing ones."""
        column = self.get_column(index)
        if is_literal:
            return self.mask_tokens(column, ALWAYS_MISSING)
        if index in self.unparsed:
            self.last_parsed = strings = StringColumn(column)
            distinct = strings.distinct.tolist() if self.infers_missing_tokens else []
            if tokens := find_missing_tokens(distinct):
                strings.mark_missing(tokens)
                self._report_tokens(tokens, column)
            column, self.styles[index] = strings.parse(max_levels), strings.style
            if strings.style == HOURS:
                self._add_note("Read times as hours, so that 8:30 is 8.5", column)
            if strings.case_variants:
                variant, canonical = next(iter(strings.case_variants.items()))
                note = f"Took {variant!r} as {canonical!r}, and other words likewise"
                self._add_note(note, column, "case")
        if self.separator == ";":  # which implies decimal commas
            check_float_points(column, max_levels)
        return column

    def read_labels(self, index: int, max_levels: int, is_literal: bool) -> pd.Series:
        """As `read_values`, but reject likely typos, each of which would become a class."""
        column = self.get_column(index)
        if (is_name := column == column.name).any():
            raise ValueError(
                f"line {is_name.idxmax()}: the target's name {column.name!r} is also one of its "
                "values; either the header is repeated, or there is no header (pass --no-header)"
            )
        labels = self.read_values(index, max_levels, is_literal)
        if labels.dtype.kind == "f" and (is_infinite := np.isinf(labels)).any():
            raise ValueError(
                f"line {is_infinite.idxmax()}: the target {labels.name!r} is infinite"
                f" ({labels[is_infinite].iloc[0]}); expected a finite number"
            )
        if labels.dtype.kind == "O" and index not in self.categorical:
            _check_near_duplicates(strings := StringColumn(labels))
            if not is_literal:
                _check_accounting_signs(strings)
                _check_singleton_classes(strings, self.notes)
        return labels

    def read_with_schema(self, index: int, schema: ColumnSchema) -> pd.Series:
        """Parse a column of new rows. A value of the training column is never taken as missing."""
        column = self.get_column(index).rename(schema.name)
        seen = set(map(str, schema.values or ()))
        tokens = {s for s in column.dropna().unique() if s.casefold() in CANDIDATE_TOKENS}
        if schema.kind == LITERAL_KIND:
            tokens = (tokens & ALWAYS_MISSING) - seen
        elif schema.kind == "text":
            tokens = find_missing_tokens(seen | tokens) - seen
        else:
            tokens = {token for token in tokens if not token.isdigit()}
        return apply_schema(self.mask_tokens(column, tokens), schema, self.separator)

    def mask_tokens(self, column: pd.Series, tokens: Collection[str]) -> pd.Series:
        """Replace `tokens` with missing values, and add a note for each one that occurs."""
        if not (self.infers_missing_tokens and tokens and (is_token := column.isin(tokens)).any()):
            return column
        self._report_tokens(set(column[is_token]), column)
        return column.mask(is_token)

    def _report_tokens(self, tokens: set[str], column: pd.Series) -> None:
        for token in sorted(tokens):
            self._add_note(f"Took '{token}' as a missing value", column)

    def _add_note(self, note: str, column: pd.Series, topic: str = "") -> None:
        if (topic or note) not in self._noted_topics:
            self._noted_topics.add(topic or note)
            self.notes.append(f"{note}, first in column {column.name!r}.")


def _check_near_duplicates(labels: StringColumn) -> None:
    first_labels: dict[str, str] = {}
    for code, label in enumerate(labels.distinct.tolist()):
        key = fold_string(label).removesuffix(".").rstrip()
        if (first := first_labels.setdefault(key, label)) != label:
            is_case = first.casefold() == label.casefold()
            raise ValueError(
                f"line {labels.find_first_line(code)}: the labels {first!r} and {label!r} differ "
                f"only in {'letter case' if is_case else 'punctuation or spacing'}; "
                "make them identical if they are one class, or else rename one"
            )


def _check_accounting_signs(labels: StringColumn) -> None:
    is_negative = labels.distinct.str.fullmatch(_ACCOUNTING_NEGATIVE)
    # If every label is a parenthesised integer, such as (1) and (2), they are class names.
    are_names = is_negative.all() and not labels.distinct.str.contains("[.,]").any()
    are_numbers = labels.distinct[~is_negative].str.fullmatch(f"{_UNSIGNED_NUMBER}%?").all()
    if is_negative.any() and are_numbers and not are_names:
        problem = "may be a negative number; write a leading minus sign, or pass --categorical"
        raise labels.make_error(is_negative, problem)


def _check_singleton_classes(labels: StringColumn, notes: list[str]) -> None:
    is_singleton = labels.count_values() == 1
    if not is_singleton.any() or len(labels.codes) < _MIN_ROWS_PER_CLASS * len(is_singleton):
        return
    is_text = labels.parse_numbers().isna()
    if is_text.any() and is_singleton[is_text].all():
        raise labels.make_error(
            is_text,
            "is a non-numeric label among numbers; correct it, add it to --na-values, "
            "or pass the column to --categorical",
        )
    code = is_singleton.argmax()
    line = labels.find_first_line(code)
    notes.append(f"The class {labels.distinct[code]!r} has only one row, on line {line}.")


def apply_schema(column: pd.Series, schema: ColumnSchema, separator: str | None) -> pd.Series:
    """Parse strings as the training column's type, without inferring one from these rows."""
    strings = StringColumn(column)
    distinct = strings.distinct
    if distinct.empty or schema.kind == LITERAL_KIND:
        return column
    if schema.kind == "date":
        if (dates := strings.parse_dates(schema.style)) is None:
            is_invalid = pd.to_datetime(distinct, format="mixed", errors="coerce", utc=True).isna()
            raise strings.make_error(is_invalid, "is not a valid date; save dates as 2020-12-31")
        return strings.map_rows(dates)
    if schema.kind == "bool":
        return strings.map_rows(distinct.map(lambda s: _BOOLEANS.get(s.casefold(), s)))
    if schema.kind in ("number", "measurement"):
        numbers = strings.parse_numbers(schema.style)
        if schema.kind == "measurement":
            strings.check_measurement(numbers)
        if schema.may_have_thousands and separator == ";":  # which implies decimal commas
            strings.check_decimal_points(numbers)
        is_number = numbers.notna()
        return strings.map_rows(numbers if is_number.all() else distinct.mask(is_number, numbers))
    # Map an unseen string to a training value that is the same number or a case variant.
    seen = pd.Series(schema.values, dtype=object)
    seen = seen[~seen.str.fullmatch(LONG_INTEGER).astype(bool)]
    literals = pd.Series(seen.to_numpy(), parse_numbers(seen), object)
    literals = literals[literals.index.notna() & ~literals.index.duplicated()]
    variants = find_case_variants(dict.fromkeys([*(schema.values or ()), *distinct]))
    mapped = parse_numbers(distinct).map(literals).astype(object)
    mapped = mapped.where(mapped.notna(), distinct.map(variants))
    return strings.map_rows(distinct.mask(mapped.notna() & ~distinct.isin(schema.values), mapped))


def find_object_columns(frame: pd.DataFrame) -> list[int]:
    return [index for index, dtype in frame.dtypes.items() if dtype.kind == "O"]


def find_inexact_columns(frame: pd.DataFrame) -> list[int]:
    """Return the float columns that may be large integers, rounded because of a missing value."""
    floats = (index for index, dtype in frame.dtypes.items() if dtype.kind == "f")
    return [i for i in floats if (np.abs(frame[i].to_numpy()) >= MAX_EXACT_FLOAT).any()]


def strip_strings(
    frame: pd.DataFrame,
    missing_tokens: Collection[str],
    sequence_columns: Collection[int],
    skipped_columns: range = range(0),
) -> set[int]:
    """Strip whitespace and mask `missing_tokens` in place. Return the columns that need parsing."""
    unparsed = set()
    for index in (i for i in find_object_columns(frame) if i not in skipped_columns):
        column, na_values = frame[index], {""} if index in sequence_columns else set(missing_tokens)
        distinct = column.array.unique().tolist()
        strings = [cell for cell in distinct if isinstance(cell, str)]
        if strings != list(map(str.strip, strings)) or not na_values.isdisjoint(strings):
            factorized = StringColumn(column)
            stripped = factorized.distinct.str.strip()
            frame[index] = factorized.map_rows(stripped.mask(stripped.isin(na_values)))
            strings = list({string.strip() for string in strings}.difference(na_values))
        elif not strings and int in map(type, distinct):  # integers beyond 64 bits are codes
            frame[index] = column.map(str, na_action="ignore")
        if index not in sequence_columns and (
            has_digits(strings) or has_candidate_tokens(strings) or find_case_variants(strings)
        ):
            unparsed.add(index)
    return unparsed
