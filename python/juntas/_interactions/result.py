"""The result of the interaction test, and its construction from the core's result."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import exp, isnan, log
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from juntas import _core
from juntas._data.encoding import EncodedTable, Encoder
from juntas._data.level_labels import format_levels
from juntas._data.table import Table, get_loci
from juntas._data.weights import RowSelection
from juntas._interactions import formatting
from juntas._interactions.options import InteractionOptions, Study
from juntas._utils import Array
from juntas._utils.formatting import RankedResult, ResultTable
from juntas._utils.validation import check_integer

if TYPE_CHECKING:
    import pandas as pd

_MAX_CACHED_COLUMNS, _MAX_CHROMOSOMES, _MAX_LOG_ODDS = 256, 50, 700
# Under separation the odds ratio is infinite, and the interval of its log is wider than this.
_MAX_INTERVAL_WIDTH = 200


class Site(NamedTuple):
    chromosome: Any
    position: int | None
    alleles: str | None  # the counted allele first


@dataclass(frozen=True, eq=False, repr=False)
class InteractionResult(RankedResult):
    """The subsets with the most evidence of an interaction, best first.

    Attributes
    ----------
    subsets, names : list of tuple
        Ascending column positions, and their names.
    p_values, log10_p_values : ndarray of float
        The p-values before the Bonferroni correction. The logarithms never underflow.
    significant, threshold : ndarray of bool, float
        Whether the p-value is at most `threshold`, which gives a family-wise error rate of 5%.
    n_permutations, n_targets : int
        The number of permutations behind `threshold`, or 0, and of targets that share that rate.
    figures : dict of list
        The tests, effects and intervals that :meth:`to_frame` lists.
    spans : list of tuple
        For each column of a subset, the first and last column that replaced it in a proxy.
    sites : dict
        The chromosome, position and alleles of each listed column that has any.
    chromosomes : list of tuple
        Each name with its first column, if the columns are grouped into 2 to 50 chromosomes.
    k, n_rows, n_columns, n_subsets : int
    sampled_p_values, inflation : ndarray of float, float or None
        The ascending p-values of random subsets, and their inflation factor, ideally near 1.
    correction : float
        The genomic control factor that divides the statistics behind `p_values`.
    optimal, coverage : bool, float
        Whether every subset was scanned, and the fraction that was, which ``max_time`` limits.
    device : str
        Where this call scanned: ``"cpu"`` or ``"cuda:N"``.
    target, is_type_guessed, classes
        The target's name; whether integers were inferred to be numeric; and the classes, or None
        for a numeric target. The odds are those of the second class.
    baseline, scale, max_p, min_distance
        The options that applied.
    covariates, has_offset, has_sex, populations, main_effects, polygenic_share
        The contents of the baseline. The last is the fraction of variance that kinship explains.
    is_perfect_fit, is_rescan_pending, are_permutations_pending : bool
        Whether the baseline predicts the target exactly, and whether those scans were skipped.
    rows_without_target, rows_without_covariates, duplicate_rows : int
        The number of rows excluded for each reason.
    outliers : list of tuple
        The row position, covariate name and value of each outlier whose row was excluded.
    identifiers, binned, pooled : tuple
        The names of the columns that were excluded, were binned, or had rare values pooled.
    """

    subsets: list[tuple[int, ...]]
    names: list[tuple[Hashable, ...]]
    p_values: NDArray[np.float64]
    log10_p_values: NDArray[np.float64]
    significant: NDArray[np.bool_]
    figures: dict[str, list[Any]]
    spans: list[tuple[tuple[Hashable, ...], ...]]
    sites: dict[Hashable, Site]
    has_sites: bool  # even if no subset is listed
    chromosomes: list[tuple[Any, int]]
    k: int
    n_rows: int
    n_subsets: int
    n_columns: int
    threshold: float
    n_permutations: int
    n_targets: int
    are_permutations_pending: bool
    inflation: float | None
    correction: float
    sampled_p_values: NDArray[np.float64]
    optimal: bool
    coverage: float
    device: str
    target: Hashable
    is_type_guessed: bool
    classes: NDArray[Any] | None
    baseline: str
    scale: str
    covariates: tuple[Hashable, ...]
    has_offset: bool
    has_sex: bool
    main_effects: tuple[Hashable, ...]
    populations: int
    polygenic_share: float
    is_perfect_fit: bool
    is_rescan_pending: bool
    max_p: float | None
    min_distance: int
    rows_without_target: int
    rows_without_covariates: int
    duplicate_rows: int
    outliers: list[tuple[int, Hashable, float]]
    identifiers: tuple[Hashable, ...]
    binned: tuple[Hashable, ...]
    pooled: tuple[Hashable, ...]
    _cell_tables: list[tuple[list[list[object]], Array, Array, Array]]

    def __len__(self) -> int:
        return len(self.subsets)

    @property
    def verdict(self) -> str:
        """A sentence with the number of significant interactions."""
        return formatting.format_verdict(self)

    @property
    def notes(self) -> list[str]:
        """Sentences on how the input was processed, and on the limits of the result."""
        return list(formatting.format_notes(self))

    def cells(self, index: int = 0) -> pd.DataFrame:
        """Return the row count and unadjusted target mean of each cell of ``subsets[index]``."""
        import pandas as pd

        if not self._cell_tables:
            raise ValueError("no subset is listed, so there are no cells")
        labels, *columns = self._cell_tables[check_integer("index", index, 0, len(self) - 1)]
        headers = "rows", "mean" if self.classes is None else "share", "standard_error"
        cells = pd.MultiIndex.from_arrays(labels, names=self.names[index])
        return pd.DataFrame(dict(zip(headers, columns, strict=True)), cells)

    def _format_summary(self) -> list[str]:
        return formatting.format_summary(self)

    def _build_table(self) -> ResultTable:
        return formatting.build_table(self)

    def _build_display_table(self, max_rows: int, *, is_html: bool) -> ResultTable:
        return formatting.build_display_table(self, max_rows)


class PackedTable(NamedTuple):
    encoder: Encoder
    encoded: EncodedTable
    kinship_cache: _core.KinshipCache

    def is_packing_of(self, table: Table, rows: RowSelection) -> bool:
        old, new = (each.take(np.arange(each.total_count)) for each in (self.encoder.rows, rows))
        return np.array_equal(old, new) and table.has_same_values(self.encoder.table)

    def get_names(self, packed_columns: Iterable[int]) -> tuple[Hashable, ...]:
        return tuple(self.encoder.table.names[self.encoded.positions[c]] for c in packed_columns)


def build_result(
    core: _core.InteractionResult,
    study: Study,
    tables: list[PackedTable],
    options: InteractionOptions,
    coverage: float,
    device: str,
) -> InteractionResult:
    packed, best, is_binary = tables[0], core.best, study.classes is not None
    table, encoded = packed.encoder.table, packed.encoded
    subsets = [tuple(encoded.positions[column] for column in each.columns) for each in best]
    log_p = np.array([each.log_p for each in best], float)
    statistics = [_get_statistics(each, is_binary) for each in best]
    headers = _get_statistics(_core.Interaction(), is_binary)
    is_used = np.ones(study.rows.count, bool)
    is_used[[*core.duplicate_rows, *(outlier.row for outlier in core.outliers)]] = False
    variable_names = [*(name for name, _ in study.variables), "the offset"]
    return InteractionResult(
        subsets=subsets,
        names=[packed.get_names(each.columns) for each in best],
        p_values=np.exp(log_p),
        log10_p_values=log_p / log(10),
        significant=np.array([each.is_significant for each in best], bool),
        figures={header: [row[header] for row in statistics] for header in headers},
        spans=[tuple(map(packed.get_names, each.spans)) for each in best],
        sites=find_sites(table, options.loci, subsets),
        has_sites=options.loci is not None or bool(getattr(table, "snps", ())),
        chromosomes=_find_chromosomes(table, options.loci),
        k=len(subsets[0]) if subsets else options.k,
        n_rows=int(is_used.sum()),
        n_subsets=round(core.subsets),
        n_columns=table.column_count,
        threshold=core.threshold,
        n_permutations=core.permutations,
        n_targets=options.target_count,
        are_permutations_pending=core.permutations < options.n_permutations,
        inflation=None if isnan(core.inflation) else core.inflation,
        correction=core.correction,
        sampled_p_values=np.sort(np.exp(core.sampled_log_p)),
        optimal=coverage == 1,
        coverage=coverage,
        device=device,
        target=study.target_name,
        is_type_guessed=study.is_type_guessed,
        classes=study.classes,
        baseline=options.baseline,
        scale=options.scale,
        covariates=study.covariate_names,
        has_offset=len(study.offset) > 0,
        has_sex=core.has_sex,
        main_effects=tables[-1].get_names(core.main_effects),
        populations=core.populations,
        polygenic_share=core.polygenic_share,
        is_perfect_fit=core.is_perfect_fit,
        is_rescan_pending=core.is_rescan_pending,
        max_p=options.max_p,
        min_distance=options.min_distance if options.subsets is None else 0,
        rows_without_target=study.missing_target_count,
        rows_without_covariates=study.missing_covariate_count,
        duplicate_rows=len(core.duplicate_rows),
        outliers=[
            (int(study.row_indices[each.row]), variable_names[each.covariate], each.value)
            for each in core.outliers
        ],
        identifiers=(*(table.names[i] for i in encoded.identifiers), *study.identifier_names),
        binned=tuple(table.names[i] for i in encoded.binned),
        pooled=tuple(table.names[i] for i in encoded.pooled),
        _cell_tables=_tabulate_cells(packed.encoder, study.outcomes, is_used, subsets),
    )


def _get_statistics(subset: _core.Interaction, is_binary: bool) -> dict[str, Any]:
    """Return the statistics by header, with None for those that are undefined."""

    def convert_effect(effect: float) -> float | None:
        is_unbounded = not subset.effect_high - subset.effect_low < _MAX_INTERVAL_WIDTH
        if not subset.product.df or isnan(effect) or (is_binary and is_unbounded):
            return None
        return exp(min(effect, _MAX_LOG_ODDS)) if is_binary else min(max(effect, -1e300), 1e300)

    tests = {"product": subset.product, "general": subset.general}
    reported = tests[name := "product" if subset.is_by_product else "general"]
    statistics = {
        "test": name if reported.df else None,
        "statistic": reported.statistic if reported.df else None,
        "df": reported.df,
        "odds_ratio" if is_binary else "effect": convert_effect(subset.effect),
        "ci_low": convert_effect(subset.effect_low),
        "ci_high": convert_effect(subset.effect_high),
        "rows_used": subset.rows,
        "proxies": subset.proxies,
    }
    for name, test in tests.items():
        statistic, p = (test.statistic, exp(test.log_p)) if test.df else (None, None)
        statistics |= {f"{name}_statistic": statistic, f"{name}_df": test.df, f"{name}_p": p}
    error = None if convert_effect(subset.effect) is None else min(subset.standard_error, 1e300)
    return statistics | {"standard_error": error, "limited_by": subset.limited_by.name}


def find_sites(table: Table, loci: Any, subsets: Sequence[Sequence[int]]) -> dict[Hashable, Site]:
    sites, snps = {}, getattr(table, "snps", ())
    user_loci = None if loci is None else get_loci(loci, table)
    for column in sorted({column for subset in subsets for column in subset}):
        snp: Any = snps[column] if column < len(snps) else None
        if user_loci or snp:
            locus = user_loci[column] if user_loci else (snp.chromosome, snp.position)
            sites[table.names[column]] = Site(*locus, snp and snp.alleles)
    return sites


def _find_chromosomes(table: Table, loci: Any) -> list[tuple[Any, int]]:
    if loci is None and table.loci is None:
        return []
    names = np.array([str(chromosome) for chromosome, _ in get_loci(loci, table)])
    starts = np.flatnonzero(np.r_[True, names[1:] != names[:-1]]).tolist()
    return [(str(names[i]), i) for i in starts] if 1 < len(starts) <= _MAX_CHROMOSOMES else []


def _tabulate_cells(
    encoder: Encoder, outcomes: Array, is_used: Array, subsets: Sequence[Sequence[int]]
) -> list[tuple[list[list[object]], Array, Array, Array]]:
    """Return the labels, row counts, means and standard errors of each subset's complete cells."""

    @lru_cache(_MAX_CACHED_COLUMNS)
    def encode_column(position: int) -> tuple[list[object], int, Array]:
        fitted = encoder.fit_column(position)
        assert fitted
        column, codes = fitted
        return format_levels(column, digits=4), column.missing_level, codes.astype(np.int16)

    tables = []
    for subset in subsets:
        labels, missing_levels, codes = zip(*map(encode_column, subset), strict=True)
        is_complete = is_used & (np.array(codes) != np.array(missing_levels)[:, None]).all(axis=0)
        levels, values = np.array(codes)[:, is_complete], outcomes[is_complete]
        cells, cell_count = _core.number_cells(levels)
        example_rows = np.zeros(cell_count, np.intp)
        example_rows[cells] = np.arange(len(cells))
        counts = np.bincount(cells, minlength=cell_count)
        means = np.bincount(cells, values, cell_count) / counts
        squares = np.bincount(cells, (values - means[cells]) ** 2, cell_count)
        errors = np.sqrt(squares / np.where(counts > 1, counts * (counts - 1), np.nan))
        pairs = zip(labels, levels[:, example_rows], strict=True)
        tables.append(([[names[i] for i in row] for names, row in pairs], counts, means, errors))
    return tables
