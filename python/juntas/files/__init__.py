"""Readers for the files that the command line takes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from juntas._utils import FilePath
from juntas.files._genotype_loader import GenotypeLoader, read_new_samples
from juntas.files._input_schema import InputSchema
from juntas.files._loader import Features, LabelledTable
from juntas.files._options import NA_VALUES, ReadOptions
from juntas.files._snps import Snp
from juntas.files._unsupported_formats import reject_unsupported_format
from juntas.files.genotypes import is_genotype_file

__all__ = [
    "NA_VALUES",
    "Features",
    "LabelledTable",
    "Snp",
    "read_features",
    "read_table",
    "read_tables",
]

type Paths = FilePath | Sequence[FilePath] | None


def read_table(
    path: FilePath,
    target: str | None = None,
    *,
    columns: Sequence[str] = (),
    include: Sequence[str] = (),
    drop: Sequence[str] = (),
    split: str | None = None,
    labels: Paths = None,
    covariates: Paths = None,
    adjust_for: Sequence[str] | None = None,
    id_columns: Sequence[str] = (),
    keep: FilePath | None = None,
    kinship: FilePath | None = None,
    regions: Sequence[str] = (),
    maf: float | None = None,
    geno: float | None = None,
    min_r2: float | None = None,
    categorical: Sequence[str] = (),
    na_values: Collection[str] | None = None,
    max_levels: int = 32,
    header: bool = True,
    sheet: str | None = None,
    encoding: str | None = None,
) -> LabelledTable:
    """Read the features and the target of a table or a genotype file.

    The header line is located by the target's name. Names are case-insensitive.

    Parameters
    ----------
    path : path
        May be compressed. ``"-"`` is standard input.
    target : str
        The label column. Rows with a missing label are dropped, and a note counts them. The
        default is the only column of `labels`, or the phenotype of a PLINK file.
    columns : sequence of str
        The features to read. If no site or SNP is named, these columns are added to all of them.
    include : sequence of str
        Features that are always selected, such as columns of the joined files.
    drop : sequence of str
        Columns to exclude.
    split : str, optional
        A column of sequences, whose sites ``NAME_1``, ``NAME_2``, ... are then the features.
    labels, covariates : path or sequence of paths, optional
        Tables of extra columns, which are joined to this file by id.
    adjust_for : sequence of str, optional
        The columns to return as `covariates`, from any of the files. The default is every column
        of the files in `covariates`.
    id_columns : sequence of str
        The names of the id columns, if they are ambiguous. Each file uses those that it has.
    keep : path, optional
        A file with the ids of the samples to keep.
    kinship : path, optional
        A .grm.bin, .grm.gz, .rel or .rel.bin file, which is matched by the ids in its .id file.
    regions : sequence of str
        The chromosomes or regions to keep, such as ``"X"``, ``"1-22"`` or ``"6:25mb-35mb"``.
    maf, geno : float, optional
        The minimum minor allele frequency of a SNP, and its maximum fraction of missing calls.
    min_r2 : float, optional
        The minimum imputation quality (MaCH r2) of a SNP, if the file has dosages.
    categorical : sequence of str
        Columns, including the target, to read as literal strings: ``01`` and ``1`` then differ.
    na_values : collection of str, optional
        The missing-value tokens. They replace `NA_VALUES`, inferred tokens such as ``-`` and
        ``-999``, and PLINK's 0 and -9. An empty cell is always missing.
    max_levels : int
        A column with more distinct numbers is a measurement, and must contain only numbers.
    header : bool
        If False, the columns are named ``"column 1"`` or ``"1"``, and so on up to ``"last"``.
    sheet : str, optional
        The sheet of a workbook. The default is the visible data sheet that contains the target.
    encoding : str, optional
        The text encoding. By default it is detected.
    """
    table, *others = read_tables(
        path,
        [] if target is None else [target],
        columns=columns,
        include=include,
        drop=drop,
        split=split,
        labels=labels,
        covariates=covariates,
        adjust_for=adjust_for,
        id_columns=id_columns,
        keep=keep,
        kinship=kinship,
        regions=regions,
        maf=maf,
        geno=geno,
        min_r2=min_r2,
        categorical=categorical,
        na_values=na_values,
        max_levels=max_levels,
        header=header,
        sheet=sheet,
        encoding=encoding,
    )
    if others:
        raise ValueError(f"target {target!r} names {1 + len(others)} columns; expected 1")
    return table


def read_tables(path: FilePath, targets: Sequence[str], **options: Any) -> Iterator[LabelledTable]:
    """Read the files once, and yield a table for each of several targets.

    Each table has the rows in which its target is present, and no target is a feature or a
    covariate of another. The options are those of :func:`read_table`, and `all_targets`, which adds
    every unused column of `labels`, or else every trait of a PLINK fileset or of a cross.
    """
    read_options = ReadOptions(targets=targets, **options)
    reject_unsupported_format(path)
    if is_genotype_file(path):
        return GenotypeLoader(path, read_options).iter_tables()
    # Imported lazily, since a .bed file needs no pandas.
    from juntas.files._tabular_loader import TabularLoader

    return TabularLoader(path, read_options).iter_tables()


def read_features(
    path: FilePath,
    recipe: Mapping[str, Any],
    *,
    keep: Sequence[str] = (),
    labels: Paths = None,
    covariates: Paths = None,
    id_columns: Sequence[str] = (),
    na_values: Collection[str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Features:
    """Read columns of new rows by name, and parse them as in a training file.

    Parameters
    ----------
    path : path
        A file in any format that :func:`read_table` takes. It needs no target.
    recipe : dict
        The result of :meth:`LabelledTable.recipe`.
    keep : sequence of str
        Extra columns to return as strings, such as ids.
    labels, covariates, id_columns, na_values, sheet, encoding
        As for :func:`read_table`. `id_columns` and `na_values` default to the training file's.
    """
    from juntas.files._tabular_loader import read_new_rows

    schema = InputSchema.from_dict(recipe)
    joined_files: dict[str, Any] = {"labels": labels, "covariates": covariates}
    options = ReadOptions(
        id_columns=id_columns or schema.layout.id_columns,
        requires_id_columns=bool(id_columns),
        na_values=schema.na_values if na_values is None else na_values,
        sheet=sheet,
        encoding=encoding,
        **joined_files,
    )
    reject_unsupported_format(path)
    read_rows = read_new_samples if is_genotype_file(path) else read_new_rows
    return read_rows(path, schema, options, keep)
