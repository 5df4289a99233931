"""Weka's ARFF: a header of typed attributes, then dense or sparse instances."""

import re
from typing import NamedTuple

import pandas as pd

from juntas._utils import FilePath
from juntas.files._names import NameIndex
from juntas.files._options import ReadOptions
from juntas.files.tables.cells import Cells, ColumnRequest, strip_strings

_START = re.compile(r"(?:\s*+%.*+)*+\s*@relation\s", re.IGNORECASE)
# Weka's tokens: a quoted string, a brace, a comment, or a word. Commas count as white space.
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+"|[{}]|%.*|[^\s,{}%]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC_TYPES = ("numeric", "real", "integer")
# From the fields of Java's SimpleDateFormat to those of strptime.
_DATE_FIELDS = {
    **{"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d"},
    **{"d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S"},
    **{"SSS": "%f", "a": "%p", "EEE": "%a", "Z": "%z", "X": "%z", "XXX": "%z"},
}


class _Attribute(NamedTuple):
    name: str
    type: str  # "numeric", "nominal", "string" or "date"
    arguments: list[str]  # the nominal values, or the date format


def is_arff(text: str) -> bool:
    return bool(_START.match(text))


def _unquote(token: str) -> str:
    if token[0] not in "'\"" or len(token) < 2 or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _parse_attribute(tokens: list[str]) -> _Attribute:
    if len(tokens) < 3 or tokens[0].lower() != "@attribute":
        raise ValueError(f"found {tokens[0][:50]!r}; expected @attribute NAME TYPE, or @data")
    _, name, type_name, *arguments = map(_unquote, tokens)
    if type_name == "{" and tokens[-1] == "}":
        return _Attribute(name, "nominal", arguments[:-1])
    if (type_name := type_name.lower()) not in (*_NUMERIC_TYPES, "string", "date"):
        raise ValueError(f"{name!r} has type {type_name!r}; expected numeric, string, date or {{}}")
    return _Attribute(name, "numeric" if type_name in _NUMERIC_TYPES else type_name, arguments)


def _parse_instance(tokens: list[str], defaults: list[str]) -> list[str]:
    """Return one token for each attribute. `defaults` are those that a sparse instance omits."""
    if len(tokens) > 3 and (tokens[-3], tokens[-1]) == ("{", "}"):
        tokens = tokens[:-3]  # the instance weight
    if (tokens[0], tokens[-1]) == ("{", "}"):
        entries, tokens = tokens[1:-1], defaults.copy()
        indices = entries[::2]
        if len(entries) % 2 or not all(i.isdecimal() and int(i) < len(tokens) for i in indices):
            raise ValueError(
                f"expected pairs of an index below {len(tokens)} and a value"
                f"; found {' '.join(entries)!r:.60}"
            )
        for index, token in zip(indices, entries[1::2], strict=True):
            tokens[int(index)] = token
    if len(tokens) != len(defaults):
        raise ValueError(f"found {len(tokens)} values; expected {len(defaults)}")
    return tokens


def _parse_document(text: str) -> tuple[list[_Attribute], dict[int, list[str]]]:
    """Return the attributes, and the tokens of each instance by line number."""
    attributes: list[_Attribute] = []
    instances, defaults = {}, None
    for line_number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if (tokens := _TOKEN.findall(line)) and tokens[-1][0] == "%":
            tokens.pop()
        if not tokens or (defaults is None and tokens[0].lower() == "@relation"):
            continue
        try:
            if defaults is not None:
                instances[line_number] = _parse_instance(tokens, defaults)
            elif tokens[0].lower() == "@data":
                defaults = [
                    repr(arguments[0]) if arguments and type_name == "nominal" else "0"
                    for _, type_name, arguments in attributes
                ]
            else:
                attributes.append(_parse_attribute(tokens))
        except ValueError as error:
            raise ValueError(f"line {line_number}: {error}") from None
    if defaults is None:
        raise ValueError("there is no @data line")
    return attributes, instances


def _convert_column(tokens: pd.Series, attribute: _Attribute, keeps_text: bool) -> pd.Series:
    """Convert a column to its declared type. Only an unquoted ? is a missing value."""
    strings = tokens.map({t: _unquote(t) for t in tokens.unique() if t != "?"}).astype(object)
    values, expected = strings, "a number"
    if attribute.type == "nominal":
        values, expected = strings.where(strings.isin(attribute.arguments)), "a declared value"
    elif attribute.type == "numeric":
        values = pd.to_numeric(strings, errors="coerce").astype(float)
    elif attribute.type == "date":
        pattern = " ".join(attribute.arguments)
        date_format = re.sub(
            r"'(.*?)'|([A-Za-z])\2*", lambda m: m[1] or _DATE_FIELDS.get(m[0], m[0]), pattern
        )
        dates = pd.to_datetime(strings, format=date_format or "ISO8601", errors="coerce", utc=True)
        values, expected = dates.dt.tz_localize(None), f"a date in format {pattern or 'ISO 8601'}"
    if (is_invalid := values.isna() & strings.notna() & (strings != "NaN")).any():
        line_number = is_invalid.idxmax()
        raise ValueError(
            f"line {line_number}: {attribute.name!r} is {strings[line_number][:50]!r}; "
            f"expected {expected}"
        )
    return strings if keeps_text else values


def read_arff(text: str, path: FilePath, options: ReadOptions, request: ColumnRequest) -> Cells:
    if not options.header:
        raise ValueError(f"{path} names its columns, so --no-header does not apply")
    try:
        attributes, instances = _parse_document(text)
        names = [attribute.name for attribute in attributes]
        text_columns = {*request.string_columns(NameIndex(names))}
        frame = pd.DataFrame([*instances.values()], [*instances], range(len(names)), object)
        for index, attribute in enumerate(attributes):
            frame[index] = _convert_column(frame[index], attribute, index in text_columns)
    except ValueError as error:
        raise ValueError(f"{path} is not valid ARFF: {error}") from None
    if not instances:
        raise ValueError(f"{path} has no rows")
    categorical = {i for i, item in enumerate(attributes) if item.type in ("nominal", "string")}
    # A declared value such as NA is not missing, unless `na_values` lists it.
    unparsed = strip_strings(frame, {"", *(options.na_values or ())}, ()) - categorical
    return Cells(frame, names, unparsed=unparsed, categorical=categorical)
