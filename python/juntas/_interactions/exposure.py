"""The test of every column against an exposure, and its result."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from juntas import _core
from juntas._data.encoding import EncodedTable, iter_chunks, iter_numeric_blocks
from juntas._data.levels import DistinctValues, as_floats
from juntas._data.table import Table
from juntas._interactions import api, formatting
from juntas._interactions.driver import TargetTest
from juntas._interactions.result import InteractionResult, build_result, find_sites
from juntas._utils import Array
from juntas._utils.formatting import ResultTable, format_list
from juntas._utils.validation import check_integer

OPTIONS = {"top", "n_jobs", "baseline", "offset", "kinship", "scale", "target_type", "loci"}
_DISPLAYED_HEADER = re.compile("effect(?!_allele)|standard_error|p_value|joint_p_value")


@dataclass(frozen=True, eq=False, repr=False)
class ExposureResult(InteractionResult):
    """Has a subset for each column of X, in order. Printing shows the `top` smallest p-values."""

    exposure: str  # its name, and its reference category if it has one
    top: int
    rare_categories: tuple[Any, ...]  # of the exposure, whose rows were excluded

    @property
    def notes(self) -> list[str]:
        names = format_list(list(map(repr, self.rare_categories)))
        note = f"Excluded the rows of the exposure's rare categories: {names}."
        return [note, *super().notes] if self.rare_categories else super().notes

    def to_frame(self) -> Any:
        """Return a row for each column of X, in order, indexed by its name."""
        frame = super().to_frame().drop(columns="columns")
        return frame.set_axis([name for (name,) in self.names])

    def _format_summary(self) -> list[str]:
        scope = f"{self.n_subsets:,} of {len(self):,} columns have a test for an interaction with"
        first_line = f"{scope} {self.exposure} on {formatting.format_target(self)}."
        return [first_line, *formatting.format_summary(self)[1:]]

    def _build_table(self) -> ResultTable:
        return ResultTable(self.names, self.figures)

    def _build_display_table(self, max_rows: int, *, is_html: bool) -> ResultTable:
        best = self.log10_p_values.argsort(stable=True)[: min(self.top, self.n_subsets)]
        headers = [*filter(_DISPLAYED_HEADER.match, self.figures)]
        columns = {h: np.array([self.figures[h][i] for i in best], float).tolist() for h in headers}
        columns["significant"] = self.significant[best].tolist()
        return ResultTable([self.names[i] for i in best], columns, dict.fromkeys(headers, ".3g"))


def exposure_interactions(
    X: Any, y: Any, exposure: Any, covariates: Any = None, *, n_targets: int = 1, **options: Any
) -> ExposureResult:
    """Test whether the effect of each column of `X` on `y` depends on `exposure`.

    `exposure` has a number or one of up to 32 categories for each row. `n_targets` is the number of
    targets that share the family-wise error rate. The options are those of :func:`interactions`:
    `top`, `n_jobs`, `baseline`, `offset`, `kinship`, `scale`, `target_type` and `loci`.
    """
    if unknown := sorted(options.keys() - OPTIONS):
        raise TypeError(f"exposure_interactions() got an unexpected keyword {unknown[0]!r}")
    if exposure is None:
        raise ValueError("exposure is None; expected a value for each row")
    overrides = {"exposure": exposure, "target_count": check_integer("n_targets", n_targets, 1)}
    driver = api.create_driver(None, covariates=covariates, **options)
    return run_exposure_test(driver.prepare_target(X, y, overrides))


def run_exposure_test(test: TargetTest) -> ExposureResult:
    table, encoded, study = test.tables[0].encoder.table, test.tables[0].encoded, test.study
    categories, packed_positions = study.exposure_categories, np.array(encoded.positions)
    suffixes = [f"_{category}" for category in categories[1:]] if len(categories) > 2 else [""]
    core = _core.ExposureTest(*test.core_arguments, len(suffixes))
    for positions, values in _iter_real_values(table, encoded):
        core.test_values(packed_positions.searchsorted(positions), study.rows.take(values))
    core_summary, statistics = core.finish(suffixes, encoded.positions, table.column_count)
    summary = build_result(core_summary, study, test.tables, test.options, 1, "cpu")
    subsets, figures = [(position,) for position in range(table.column_count)], dict[str, Any]()
    sites = find_sites(table, test.options.loci, subsets)
    if summary.has_sites:
        rows = (sites.get(name, (None, None, None)) for name in table.names)
        cells = ((*locus, *(a.split("/", 1) if a else (None, None))) for *locus, a in rows)
        headers = "chromosome", "position", "effect_allele", "other_allele"
        figures = dict(zip(headers, map(list, zip(*cells, strict=True)), strict=True))
    figures |= {h: np.ma.array(v, mask=np.isnan(v)).tolist() for h, v in statistics.items()}
    if categories:
        figures["reference"] = [categories[0]] * table.column_count
    label = str(study.covariate_names[0]) + (f" (against {categories[0]})" if categories else "")
    fields: dict[str, Any] = {"subsets": subsets, "names": [(name,) for name in table.names]}
    fields |= {"p_values": statistics["p_value"], "log10_p_values": statistics["log10_p"]}
    fields |= {"significant": statistics["significant"], "figures": figures, "sites": sites}
    fields |= {"k": 1, "max_p": 1, "binned": (), "rare_categories": tuple(study.rare_categories)}
    return ExposureResult(**vars(summary) | fields, exposure=label, top=test.options.top)


def _iter_real_values(table: Table, encoded: EncodedTable) -> Iterator[tuple[Sequence[int], Array]]:
    """Yield the positions and values of the numeric columns whose packed levels may differ."""
    for start, stop in iter_chunks(table):
        if dosage_positions := range(start, min(stop, table.dosage_count)):
            yield dosage_positions, table.read_dosages(dosage_positions)
    snp_count = len(getattr(table, "snps", ()))
    remaining = {p for p in encoded.positions if p >= snp_count} - encoded.unordered
    for positions, block in () if snp_count else iter_numeric_blocks(table):
        if remaining.issuperset(positions):
            remaining.difference_update(positions)
            if block.dtype.kind == "f" or block.min() < 0 or block.max() > 2:
                yield positions, block
    for position in sorted(remaining):
        if (values := DistinctValues.from_column(table.get_column(position))).are_ordered:
            yield [position], values.map_rows(as_floats, np.nan)[:, None]
