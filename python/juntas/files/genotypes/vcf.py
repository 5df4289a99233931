"""VCF and BCF, through cyvcf2.

cyvcf2's iterator ignores a parse error in a record whose contig is undeclared, and then crashes on
the incomplete record. So VCF is parsed line by line with `variant_from_string`, which reports
every error. In BCF, htslib exits on a non-numeric GT and trusts each record's sample count, so
both are checked first.
"""

import io
import os
import re
import shutil
import struct
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import IO, Any

import numpy as np

from juntas import _core
from juntas._utils import Array, FilePath
from juntas._utils.validation import import_extra
from juntas.files._snps import Snps
from juntas.files._source import UTF8_BOM, open_stream, wrap_read_errors
from juntas.files.genotypes.fileset import (
    MISSING_CALL,
    Fileset,
    PackedCalls,
    RowFile,
    get_block_size,
)
from juntas.files.genotypes.samples import ALLELE_LIMIT, SAMPLE_LIMIT, VARIANT_LIMIT, Samples

VCF_MAGIC, BCF_MAGIC = b"##fileformat=VCF", b"BCF\x02"
_BGZF_HEADER = re.compile(rb"\x1f\x8b\x08\x04.{8}BC", re.DOTALL)
_BGZF_EOF = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
# htslib uses the first declaration of a field, so these override the file's.
_HEADER_PREFIX = "##fileformat=VCFv4.2\n" + "".join(
    f'##FORMAT=<ID={name},Number=.,Type={kind},Description="">\n'
    for name, kind in (("GT", "String"), ("DS", "Float"), ("GP", "Float"))
)
_COMPLETE_LAST_CELL = re.compile(rb"[\d.]+([/|][\d.]+)+(:\S*[^\s:])?")
_LEADING_PHASE_MARK = re.compile(rb"\t[/|](?=[\d.])")  # valid from VCF 4.4; htslib rejects it
_HAPLOID_CHROMOSOME = re.compile(r"(chr)?(X|Y|MT?)", re.IGNORECASE)
_HTSLIB_LOG_OFF, _HTSLIB_LOG_DEFAULT = 0, 3
_BCF_NULL, _BCF_CHAR = 0, 7
_BCF_TYPE_SIZES = {_BCF_NULL: 0, 1: 1, 2: 2, 3: 4, 5: 4, _BCF_CHAR: 1}


def open_vcf(path: FilePath) -> Fileset:
    cyvcf2 = import_extra("cyvcf2.cyvcf2", "vcf", "reading VCF or BCF")
    with ExitStack() as stack:
        # htslib logs a warning for every undeclared contig and field.
        cyvcf2.set_htslib_log_level(_HTSLIB_LOG_OFF)
        stack.callback(cyvcf2.set_htslib_log_level, _HTSLIB_LOG_DEFAULT)
        is_bgzf = path != "-" and Path(path).is_file() and _check_bgzf(path)
        stream = stack.enter_context(open_stream(path))
        with wrap_read_errors(path, Exception):
            is_bcf = stream.peek(len(BCF_MAGIC)).startswith(BCF_MAGIC)
            file = os.path.abspath(path)  # which htslib cannot interpret as a URL
            if is_bcf and not is_bgzf:
                file = os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "copy.bcf")
                with open(file, "wb") as copy:
                    shutil.copyfileobj(stream, copy)
        try:
            if is_bcf:
                reader = stack.enter_context(cyvcf2.VCF(file))
                records = _iter_bcf(reader, file, path)
            else:
                lines = _iter_text_lines(stream, path)
                header, has_phase_marks = _read_header(lines)
                reader = stack.enter_context(closing(cyvcf2.Writer.from_string(os.devnull, header)))
                records = _iter_vcf(reader, lines, has_phase_marks, path)
        except ValueError:
            raise
        except Exception:  # cyvcf2 raises no narrower type
            raise ValueError(
                f"{path} has no VCF or BCF header, or one that is damaged or repeats a sample"
            ) from None
        stack.enter_context(wrap_read_errors(path, UnicodeError))
        return _read_records(records, reader.samples, path)


def _check_bgzf(path: FilePath) -> bool:
    """Return whether the file is BGZF. Raise `ValueError` if it is truncated between blocks."""
    with open(path, "rb") as file:
        if not _BGZF_HEADER.match(file.read(len(_BGZF_EOF))):
            return False
        file.seek(max(0, os.path.getsize(path) - len(_BGZF_EOF)))
        if file.read() != _BGZF_EOF:
            raise ValueError(f"{path} is truncated: it has no BGZF end-of-file block")
    return True


def _iter_text_lines(stream: IO[bytes], path: FilePath) -> Iterator[tuple[int, bytes]]:
    """Yield the numbered, stripped lines. As in PLINK, blank lines are allowed."""
    with wrap_read_errors(path, Exception):
        for line_number, raw_line in enumerate(stream, 1):
            line = raw_line.rstrip().removeprefix(UTF8_BOM)
            is_complete = raw_line.endswith(b"\n") or not line or line.startswith(b"#")
            if not (is_complete or _COMPLETE_LAST_CELL.fullmatch(line.rpartition(b"\t")[2])):
                raise ValueError(f"line {line_number} is truncated")
            if line:
                yield line_number, line


def _read_header(lines: Iterator[tuple[int, bytes]]) -> tuple[str, bool]:
    """Return a header for htslib, and whether the version allows leading phase marks."""
    header, has_phase_marks = [_HEADER_PREFIX], False
    for _, line in lines:
        if line.startswith(VCF_MAGIC):
            has_phase_marks = line >= VCF_MAGIC + b"v4.4"
            continue
        header.append(line.decode(errors="replace") + "\n")
        if not line.startswith(b"##"):
            break
    return "".join(header), has_phase_marks


def _iter_vcf(
    parser: Any, lines: Iterator[tuple[int, bytes]], has_phase_marks: bool, path: FilePath
) -> Iterator[Any]:
    tab_count = 8 + len(parser.samples)
    for line_number, line in lines:
        line = _LEADING_PHASE_MARK.sub(b"\t", line) if has_phase_marks else line
        text = line.decode(errors="replace")
        try:
            if line.count(b"\t") != tab_count or b"\0" in line:
                raise ValueError
            # cyvcf2 passes htslib the length in characters, so pad it to the length in bytes.
            text = text if text.isascii() else text.ljust(len(text.encode()), "\0")
            variant = parser.variant_from_string(text)
        except Exception:
            fields = text.split("\t")
            cause = f"it has {len(fields):,} columns; expected {tab_count + 1:,}"
            if len(fields) == tab_count + 1:
                cause = "a value does not match its field; a GT must be like 0/1, 1|0 or ./."
            record = ":".join(fields[:2])[:50]
            raise ValueError(
                f"line {line_number} of {path} ({record}) is invalid: {cause}"
            ) from None
        yield variant


def _iter_bcf(reader: Any, file: str, path: FilePath) -> Iterator[Any]:
    """Yield the records of `reader`, after checking their raw bytes in `file`."""

    def read_typed_integer(data: IO[bytes]) -> int:
        return int.from_bytes(data.read(_BCF_TYPE_SIZES[data.read(1)[0] & 15]), "little")

    sample_count = len(reader.samples)
    with open_stream(file) as stream, wrap_read_errors(path, Exception):
        stream.read(struct.unpack("<5xI", stream.read(9))[0])  # the header text
        for number, variant in enumerate(reader, 1):
            site, fields = map(stream.read, struct.unpack("<II", stream.read(8)))
            if (record_sample_count := int.from_bytes(site[20:23], "little")) != sample_count:
                raise ValueError(
                    f"record {number} does not have {sample_count:,} samples"
                    f", but {record_sample_count:,}"
                )
            data = io.BytesIO(fields)
            for name in variant.FORMAT:
                read_typed_integer(data)  # the field's key
                length, kind = divmod(data.read(1)[0], 16)
                length = read_typed_integer(data) if length == 15 else length
                if name in ("GT", "DS", "GP") and kind in (_BCF_NULL, _BCF_CHAR):
                    raise ValueError(
                        f"record {number} has a non-numeric field {name}"
                        f", of BCF type {kind}; expected an integer or float type"
                    )
                data.seek(length * _BCF_TYPE_SIZES[kind] * sample_count, io.SEEK_CUR)
            yield variant


def _read_records(records: Iterator[Any], sample_ids: list[str], path: FilePath) -> Fileset:
    if not sample_ids:
        raise ValueError(f"{path} has no samples; expected a FORMAT column and sample columns")
    SAMPLE_LIMIT.check_count(len(sample_ids), path)
    reader, decoder = _VcfCalls(len(sample_ids)), _core.VcfDecoder(len(sample_ids))
    errors, block_size = {}, get_block_size(len(sample_ids))
    columns: list[list[Any]] = [[] for _ in range(5)]
    ids, chromosomes, positions, counted, others = columns
    for index, variant in enumerate(records):
        alternatives, fields = variant.ALT, variant.FORMAT
        if len(alternatives) >= ALLELE_LIMIT.max_count or index == VARIANT_LIMIT.max_count:
            ALLELE_LIMIT.check_count(len(alternatives) + 1, path)
            VARIANT_LIMIT.check_count(index + 1, path)
        ids.append(variant.ID or ".")
        chromosomes.append(sys.intern(variant.CHROM))
        positions.append(variant.POS)
        counted.append(",".join(alternatives))
        others.append(variant.REF)
        gt = variant.format("GT", int) if "GT" in fields else None
        ds = variant.format("DS", float) if "DS" in fields else None
        gp = variant.format("GP", float) if "GP" in fields and ds is None else None
        may_be_haploid = ds is not None and bool(_HAPLOID_CHROMOSOME.fullmatch(variant.CHROM))
        try:
            if decoder.decode(gt, ds, gp, len(alternatives), may_be_haploid):
                reader.store_site(index, decoder.get_alt_counts(), decoder.get_dosage_codes())
        except ValueError as error:
            raise ValueError(
                f"{path}: the record at {variant.CHROM}:{variant.POS} {error}"
            ) from None
        if gt is None and may_be_haploid:
            errors[index] = (
                f"{path}: the record at {variant.CHROM}:{variant.POS} has DS but no GT, so the "
                "scale of haploid dosages (0 to 1, or 0 to 2) is ambiguous; add GT, or select the "
                "autosomes with --chr"
            )
        if (index + 1) % block_size == 0:
            reader.rows.append(decoder.take_packed_calls())
    if not ids:
        raise ValueError(f"{path} has no variants")
    if decoder.empty_count == len(ids):
        raise ValueError(f"{path} has no genotypes: no variant has the field GT, DS or GP")
    reader.rows.append(decoder.take_packed_calls())
    reader.ploidy = decoder.ploidy
    snps = Snps(*(np.array(c, np.int64 if c is positions else object) for c in columns))
    note = f"{decoder.empty_count:,} variants have neither calls nor dosages."
    notes = [note] if decoder.empty_count else []
    return Fileset(Samples(path, np.array(sample_ids, object)), snps, reader, notes, errors)


class _VcfCalls(PackedCalls):
    """A multiallelic or polyploid site also gets a row of bytes per ALT allele."""

    def __init__(self, sample_count: int) -> None:
        super().__init__(sample_count)
        self._alt_rows = RowFile(sample_count)
        self._alt_ranges: dict[int, tuple[int, int]] = {}

    def store_site(self, snp: int, alt_counts: Array, dosage_codes: Array) -> None:
        if len(alt_counts):
            start = self._alt_rows.row_count
            self._alt_rows.append(alt_counts)
            self._alt_ranges[snp] = start, self._alt_rows.row_count
        if len(dosage_codes):
            self.append_dosages(dosage_codes, snp)

    def read_alt_counts(self, samples: Array, snp: int) -> Array:
        if snp not in self._alt_ranges:
            return super().read_hard_calls(samples, np.array([snp]))
        return self._alt_rows.map_rows()[slice(*self._alt_ranges[snp]), samples].T

    def read_hard_calls(self, samples: Array, snps: Array) -> Array:
        if self.ploidy == 2:
            return super().read_hard_calls(samples, snps)
        totals = [self.read_alt_counts(samples, snp).sum(axis=1) for snp in snps.tolist()]
        return np.array(totals).clip(max=MISSING_CALL).astype(np.uint8).T
