"""Loads a genotype file and the files that are joined to it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from juntas._data.table import NamedArray
from juntas._utils import Array, FilePath
from juntas.files import _filters
from juntas.files._extra_columns import SEX, ExtraColumns, downcast_to_integers, is_present
from juntas.files._input_schema import InputSchema
from juntas.files._loader import Features, LabelledTable, Loader
from juntas.files._names import NameIndex
from juntas.files._options import ReadOptions
from juntas.files._snps import Snp, SnpNameIndex, find_counted_alleles
from juntas.files.genotypes import open_fileset
from juntas.files.genotypes.fileset import Fileset, Genotypes, convert_to_floats
from juntas.files.genotypes.samples import PHENOTYPE, Samples


class GenotypeLoader(Loader):
    def __init__(self, path: FilePath, options: ReadOptions) -> None:
        if options.split is not None:
            raise ValueError(f"split={options.split!r} needs a table, but {path} has genotypes")
        self._fileset = fileset = open_fileset(path, options.encoding)
        notes = _list_notes(fileset, True)
        extra, self._is_kept = _join_files(fileset.samples, options, options.value_columns, notes)
        super().__init__(path, SnpNameIndex(fileset.snps), extra, options, notes, NameIndex([]))
        has_fam_sex = set(extra.lookup.find(SEX)) <= set(extra.sample_columns)
        self.layout = replace(self.layout, header_names=["IID"], has_fam_sex=has_fam_sex)
        snp_count = self.extra_start
        self._features = self.select_features(range(snp_count))
        self._snps = self._features[self._features < snp_count]
        fileset.check_readable(self._snps)
        self._columns = {
            i: fileset.read_column(i) if i < snp_count else extra.read_values(i - snp_count)
            for i in [*self._features[len(self._snps) :].tolist(), *self.covariates]
        }

    def find_target(self, name: str) -> int:
        is_generic = name.casefold() == PHENOTYPE and not self.extra.lookup.find(name)
        if is_generic and len(self._fileset.samples.phenotypes) == 1:  # PLINK 2 names it PHENO1
            return self.extra_start + self.extra.sample_columns[0]
        return super().find_target(name)

    def list_traits(self) -> dict[str, int]:
        return {self.extra.names[i]: self.extra_start + i for i in self.extra.sample_columns}

    def filter_features(self, is_selected: Array) -> Array:
        fileset, options, notes = self._fileset, self.options, self.notes
        has_position = fileset.snps.positions >= 0
        requested = self.lookup.find_all(options.columns)
        has_position[[index for index in requested if index < self.extra_start]] = True
        if (is_selected & ~has_position).any():
            reason = "for a negative position, as PLINK does"
            is_selected = _filters.apply_filter(is_selected, has_position, "SNPs", reason, notes)
        if options.regions:
            is_selected = _filters.select_regions(is_selected, fileset.snps, options.regions, notes)
        samples = np.flatnonzero(self._is_kept)
        return _filters.apply_quality_filters(
            is_selected,
            lambda snps: _filters.compute_snp_statistics(fileset, samples, snps),
            options if fileset.reader.has_dosages else replace(options, min_r2=None),
            "SNPs",
            notes,
        )

    def load_table(self, target: int) -> LabelledTable:
        extra, index = self.extra, target - self.extra_start
        labels, name = extra.read_labels(index), extra.names[index]
        samples = np.flatnonzero(self._is_kept & is_present(labels))
        if len(samples) == 0:
            hint = "" if self.options.labels else "; pass the labels with --labels FILE"
            raise ValueError(f"no sample has a value of {name!r}{hint}")
        if (total := np.count_nonzero(self._is_kept)) > len(samples):
            what = "label" if len(self.targets) == 1 else f"value of {name!r}"
            note = f"Left out {total - len(samples):,} of {total:,} samples for having no {what}."
            self.notes = [*self.notes, note]
        features = self._features.tolist()
        columns = [self._columns[i][samples] for i in features[len(self._snps) :]]
        X = Genotypes(
            self._fileset, samples, self._snps, columns, [self.names[i] for i in features]
        )
        y = NamedArray.from_array(downcast_to_integers(labels[samples]), name)
        strings = extra.read_strings(index)[samples]
        covariates = [self._columns[i][samples] for i in self.covariates]
        table = self.build_table(X, y, strings, target, features, covariates, samples)
        return replace(table, _sample_ids=self._fileset.samples.individuals[samples])


def _list_notes(fileset: Fileset, is_nearest: bool) -> list[str]:
    note = "Took the call nearest to each dosage; tests of interactions refit on the dosages."
    if not is_nearest:
        note = "The model predates version 0.3, so it uses hard calls, and not the nearest calls."
    return [*fileset.notes, note] if fileset.reader.has_dosages else list(fileset.notes)


def _join_files(
    samples: Samples,
    options: ReadOptions,
    value_columns: Sequence[str],
    notes: list[str],
    kept_columns: Sequence[str] = (),
) -> tuple[ExtraColumns, Array]:
    """Return the columns other than the SNPs, and a mask of the samples in `options.keep`."""
    joined, kinship, is_kept = [], None, np.ones(len(samples), bool)
    if options.needs_ids:
        # Imported lazily: loading pandas takes longer than a small search.
        from juntas.files._id_matching import RowIds
        from juntas.files._joined_files import Joiner

        ids = RowIds(samples.individuals, samples.families, samples.source_ids)
        joiner = Joiner([ids], options, notes)
        joined, kinship = joiner.join_all(value_columns, kept_columns), joiner.join_kinship()
        if options.keep is not None:
            is_kept = joiner.match_keep_list(options.keep)
        if options.id_columns and options.requires_id_columns and not joiner.found_declared_ids:
            raise ValueError(f"no joined file has the id column {options.id_columns[0]!r}")
    return ExtraColumns(joined, samples, options, notes, kinship), is_kept


def read_new_samples(
    path: FilePath, schema: InputSchema, options: ReadOptions, keep: Sequence[str]
) -> Features:
    """Read the columns of `schema`, counting the same alleles as in the training file."""
    import pandas as pd

    fileset = open_fileset(path, options.encoding)
    samples, is_nearest = fileset.samples, schema.layout.uses_nearest_calls
    notes = _list_notes(fileset, is_nearest)
    extra_names = [column.name for column in schema.columns if column.snp is None]
    extra, _ = _join_files(samples, options, [*extra_names, schema.target], notes, keep)

    columns = {}
    for column in schema.columns:
        matches = extra.lookup.find(name := column.name)
        if name.casefold() == SEX and not schema.layout.has_fam_sex:
            matches = [index for index in matches if index not in extra.sample_columns]
        if column.snp is not None:
            columns[name] = _read_aligned_calls(fileset, column.snp, name, path, is_nearest, notes)
        elif matches:
            columns[name] = extra.read_values(extra.lookup.require_one(name), column)
        elif matches := SnpNameIndex(fileset.snps).find(name):
            snp = fileset.snps[matches[0]]
            columns[name] = _read_aligned_calls(fileset, snp, name, path, is_nearest, notes)
            notes.append(
                f"The model knows no alleles of {name!r}; counted copies of {snp.counted}."
            )
        else:
            raise ValueError(
                f"the model needs the column {name!r}, which is not a SNP of {path}; "
                "pass a file that contains it with --covariates"
            )

    kept = {"FID": samples.families, "IID": samples.individuals}
    for index in extra.lookup.require_all([name for name in keep if name.upper() not in kept]):
        kept[extra.names[index]] = extra.read_strings(index)
    if samples.families is None:
        del kept["FID"]
    return Features(pd.DataFrame(columns, range(len(samples))), pd.DataFrame(kept), notes)


def _read_aligned_calls(
    fileset: Fileset, trained: Snp, name: str, path: FilePath, is_nearest: bool, notes: list[str]
) -> Array:
    snp = fileset.snps[index := fileset.snps.find(trained)]
    alleles = find_counted_alleles(snp, trained, name)
    fileset.check_readable([index])
    samples = np.arange(len(fileset.samples))
    calls = convert_to_floats(fileset.reader.count_alleles(samples, index, alleles, is_nearest))
    if trained.has_alleles and not snp.has_alleles and not np.isnan(calls).all():
        raise ValueError(
            f"{path} names no allele of the SNP {name!r}, so its calls could count either "
            f"of {trained.alleles}; pass the .bed file, or write the .raw file with "
            "plink --recode A include-alt"
        )
    if alleles != list(range(1, (snp.counted or "").count(",") + 2)):
        notes.append(f"Recoded {name!r} from {snp.alleles} to {trained.alleles}.")
    return calls
