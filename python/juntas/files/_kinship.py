"""Reads a relationship matrix of GCTA or PLINK, and selects the samples of the main file."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from juntas import _core
from juntas._utils import Array, FilePath
from juntas.files._source import read_bytes, wrap_read_errors
from juntas.files.genotypes.samples import Limit


class KinshipFile:
    """`match_ids` returns each main row's index in a file of ids, or -1, and the number of ids."""

    def __init__(self, path: FilePath, match_ids: Callable[[Path], tuple[Array, int]]) -> None:
        if not (match := re.fullmatch(r"(.*\.(grm|rel))(\.bin|\.gz|\.zst)?", str(path))):
            raise ValueError(f"kinship is {path}; expected .grm.bin, .grm.gz, .rel or .rel.bin")
        self._id_path = Path(f"{match[1]}.id")
        self._indices, count = match_ids(self._id_path)
        Limit("samples", _core.MAX_KINSHIP_ROWS).check_count(count, self._id_path)
        read_values = _read_binary_values if match[3] == ".bin" else _read_text_values
        values, is_lower = read_values(path, count, match[2] == "grm"), np.tri(count, dtype=bool)
        if len(values) == count**2 and match[2] == "rel":  # the upper triangle may be zero
            values = values[is_lower.ravel()]
        if len(values) != is_lower.sum():
            raise ValueError(
                f"{path} has {len(values):,} entries; expected {is_lower.sum():,}, a triangle for "
                f"the {count:,} ids in {self._id_path}"
            )
        self._matrix = np.empty((count, count), np.float32)
        self._matrix[is_lower] = self._matrix.T[is_lower] = values

    def select_rows(self, rows: Array) -> Array:
        if absent_count := np.count_nonzero((indices := self._indices[rows]) < 0):
            raise ValueError(
                f"{self._id_path} lacks {absent_count:,} of the {len(rows):,} samples; "
                f"leave them out with --keep {self._id_path}"
            )
        return self._matrix[np.ix_(indices, indices)]


def _read_binary_values(path: FilePath, count: int, is_grm: bool) -> Array:
    """Only the size of a .rel.bin file tells whether it is float32 or float64."""
    is_double = not is_grm and Path(path).stat().st_size in (8 * count**2, 4 * count * (count + 1))
    with wrap_read_errors(path, ValueError):
        return np.memmap(path, "<f8" if is_double else "<f4", "r")


def _read_text_values(path: FilePath, count: int, is_grm: bool) -> Array:
    """A line of a .grm file has a row and a column from 1, a SNP count and the value."""
    data = read_bytes(path)
    with wrap_read_errors(path, ValueError):
        values = np.fromstring(data, np.float32, sep=" ")
        if is_grm and not np.array_equal(values.reshape(-1, 4).T[:2] - 1, np.tril_indices(count)):
            raise ValueError(f"expected a line for each pair of its {count:,} ids, in order")
    return values[3::4] if is_grm else values
