"""Genotype formats. Each has a function that opens a `Fileset`, and this module selects it."""

from pathlib import Path

from juntas._utils import FilePath
from juntas.files._source import peek_prefix, strip_compression_suffix
from juntas.files.genotypes.bgen import open_bgen
from juntas.files.genotypes.fileset import Fileset, get_companion_paths
from juntas.files.genotypes.plink_binary import open_bed, open_pgen
from juntas.files.genotypes.plink_text import open_ped, open_raw
from juntas.files.genotypes.vcf import BCF_MAGIC, VCF_MAGIC, open_vcf

_RANDOM_ACCESS_FORMATS = {".bed": open_bed, ".pgen": open_pgen, ".bgen": open_bgen}
_TEXT_FORMATS = {".ped": open_ped, ".raw": open_raw}


def is_genotype_file(path: FilePath) -> bool:
    suffix = strip_compression_suffix(path).suffix.lower()
    if suffix in (*_RANDOM_ACCESS_FORMATS, *_TEXT_FORMATS, ".vcf", ".bcf"):
        return True
    return peek_prefix(path).startswith((VCF_MAGIC, BCF_MAGIC))


def list_fileset_paths(path: FilePath) -> list[Path]:
    """Return every path that reading `path` may open."""
    return [Path(path), *(other for group in get_companion_paths(Path(path)) for other in group)]


def open_fileset(path: FilePath, encoding: str | None) -> Fileset:
    suffix = strip_compression_suffix(path).suffix.lower()
    if suffix in _RANDOM_ACCESS_FORMATS:
        if strip_compression_suffix(path) != Path(path):
            raise ValueError(f"{path} is compressed, but a {suffix} file needs random access")
        return _RANDOM_ACCESS_FORMATS[suffix](Path(path))
    if suffix in _TEXT_FORMATS:
        return _TEXT_FORMATS[suffix](Path(path), encoding)
    return open_vcf(path)
