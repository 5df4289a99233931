"""The result of the interaction test as sentences, tables, CSV and JSON."""

from collections.abc import Iterator, Sequence
from math import floor
from typing import TYPE_CHECKING, Any

from juntas._data.level_labels import format_value
from juntas._search import formatting as search
from juntas._utils.formatting import ResultTable, format_count, format_csv, format_list, format_name

if TYPE_CHECKING:
    from juntas._interactions.result import InteractionResult

_JSON_FIELDS = (
    *("target", "k", "threshold", "inflation", "optimal", "coverage", "baseline", "covariates"),
    *("n_permutations", "n_targets"),
    *("correction", "populations", "main_effects", "polygenic_share", "scale", "has_sex"),
    *("rows_without_target", "rows_without_covariates", "duplicate_rows", "outliers", "device"),
)
# An inflation factor gets a note if it exceeds this by three standard errors.
_MAX_INFLATION = 1.05
_LIMITING_TESTS = {
    "rank": "the test on ranks; set the scale to 'raw' to test only the values as given",
    "unequal_variances": "the test with a variance for each cell",
    "score": "the score test",
    "permutation": "the smallest p-value that a permutation test of these rows could give",
    "linkage": "the correction for an untyped variant that is linked to all its columns",
}


def format_target(result: InteractionResult) -> str:
    name = "the target" if result.target is None else format_name(result.target)
    if result.classes is not None:
        name = f"the log odds that {name} is {format_value(result.classes[1])}"
    elif result.scale != "auto":
        name = f"the {'raw values' if result.scale == 'raw' else 'normal scores'} of {name}"
    return f"{name} in {result.n_rows:,} rows"


def format_summary(result: InteractionResult) -> list[str]:
    prefix = "The best" if result.max_p is None else f"With p at most {result.max_p:g}:"
    heritability = result.polygenic_share
    terms = [
        (result.covariates, format_list(result.covariates)),
        (result.has_offset, "an offset"),
        (result.has_sex, "sex, because of X-linked SNPs"),
        (result.populations, f"{result.populations} clusters of ancestry"),
        (result.main_effects, f"the main effects of {format_list(result.main_effects)}"),
        (heritability, f"kinship, which explains {heritability:.0%} of the rest"),
    ]
    baseline = "; ".join(description for is_present, description in terms if is_present)
    return [
        f"{prefix} {len(result):,} of {format_count(result.n_subsets)} subsets with k={result.k}, "
        f"for an interaction on {format_target(result)}.",
        f"The baseline has {baseline or 'only the mean'}.",
    ]


def format_verdict(result: InteractionResult) -> str:
    scope = f" over {result.n_targets:,} targets" if result.n_targets > 1 else ""
    source = f" by {result.n_permutations:,} permutations" if result.n_permutations else ""
    level = f"at a family-wise 5%{scope}, which takes p <= {result.threshold:.2g}{source}"
    if not (count := int(result.significant.sum())):
        return f"No interaction is significant {level}."
    prefix = "At least " if count == len(result) > 1 and result.max_p is None else ""
    return f"{prefix}{count:,} interaction{' is' if count == 1 else 's are'} significant {level}."


def format_notes(result: InteractionResult) -> Iterator[str]:
    yield from search.format_column_notes(result.identifiers, result.binned, result.pooled)
    if result.is_type_guessed:
        yield search.format_guessed_type_note("numeric")
    covariate = "a covariate or the offset" if result.has_offset else "a covariate"
    for count, reason in (
        (result.rows_without_target, "for lacking the target"),
        (result.rows_without_covariates, f"for lacking {covariate}"),
        (result.duplicate_rows, "as duplicates of earlier rows"),
    ):
        if count:
            yield f"Rows left out {reason}: {count:,}."
    if outliers := [f"{v:g} in {format_name(name)} (row {i})" for i, name, v in result.outliers]:
        yield f"Rows left out for an outlier, counted from 0: {format_list(outliers, ', ', str)}."
    is_separated = (
        "separation" in result.figures.get("limited_by", ()) and not result.significant.any()
    )
    if result.is_perfect_fit or is_separated:
        yield "The baseline and main effects predict the target perfectly, leaving nothing to test."
    if result.min_distance:
        yield search.format_distance_note(result.min_distance)
    elif not len(result) and result.max_p is None and result.optimal:
        yield "No subset has a test: its columns must vary, with enough rows in the cells."
    if not result.optimal:
        yield search.format_timeout_note(result.coverage)
    if result.are_permutations_pending:
        yield "max_time ended the permutations early; with too few, the threshold is Bonferroni's."
    if result.is_rescan_pending:
        yield "A large interaction may mask weaker ones; rescanning needs more time or an executor."
    for cause, description in _LIMITING_TESTS.items():
        if names := list(_find_limited_subsets(result, cause)):
            yield f"The p-value of {format_list(names, ', ', str)} is limited by {description}."
    sample_size, inflation = len(result.sampled_p_values), result.inflation or 1
    if result.correction > 1:
        yield f"The p-values are corrected for an inflation of {result.correction:.2f}."
    elif sample_size >= 100 and inflation > _MAX_INFLATION + 3 * sample_size**-0.5:
        yield (
            f"The inflation factor is {inflation:.2f}. Either very many subsets interact, "
            "or the baseline misses something, and the p-values are too small."
        )


def _find_limited_subsets(result: InteractionResult, cause: str) -> Iterator[str]:
    """Name the subsets that only their classical test finds significant, at a tenfold smaller p."""
    for i, test in enumerate(result.figures.get("test", ())):
        is_limited = test and result.figures["limited_by"][i] == cause and not result.significant[i]
        max_p = min(result.threshold, result.p_values[i] / 10)
        if is_limited and result.figures[f"{test}_p"][i] <= max_p:
            yield " x ".join(map(format_name, result.names[i]))


def build_display_table(result: InteractionResult, max_rows: int) -> ResultTable:
    statistics = {header: values[:max_rows] for header, values in result.figures.items()}
    effect = "effect" if result.classes is None else "odds_ratio"
    intervals = zip(statistics[effect], statistics["ci_low"], statistics["ci_high"], strict=True)
    log10_p_values = result.log10_p_values[:max_rows]  # the p-values themselves may underflow
    columns: dict[str, Any] = {
        "p": [f"{10**p:.2g}" if p > -300 else f"1e{floor(p + 1)}" for p in log10_p_values],
        "significant": result.significant.tolist(),
        "test": [test or "none" for test in statistics["test"]],
        "df": statistics["df"],
        f"{effect.replace('_', ' ')} (95% interval)": [
            "" if value is None else f"{value:.3g} ({low:.3g} to {high:.3g})"
            for value, low, high in intervals
        ],
        "standard error" if result.classes is None else "standard error of log": [
            "" if error is None else f"{error:.2g}" for error in statistics["standard_error"]
        ],
    }
    if any(count < result.n_rows for count in statistics["rows_used"]):
        columns["rows"] = statistics["rows_used"]
    if any(statistics["proxies"]):
        columns["proxies"] = statistics["proxies"]
    if directions := statistics.get("same_direction"):
        columns["same direction"] = ["" if is_same is None else is_same for is_same in directions]
    return ResultTable(result.names, columns)


def build_table(result: InteractionResult) -> ResultTable:
    columns: dict[str, list[Any]] = {
        "p_value": result.p_values.tolist(),
        "log10_p": result.log10_p_values.tolist(),
        "significant": result.significant.tolist(),
        **result.figures,
    }
    for i in range(result.k):
        sites = [result.sites.get(names[i]) for names in result.names]
        for field in ("chromosome", "position", "alleles") if result.has_sites else ():
            columns[f"{field}_{i + 1}"] = [getattr(site, field, None) for site in sites]
        columns[f"span_from_{i + 1}"] = [str(spans[i][0]) for spans in result.spans]
        columns[f"span_to_{i + 1}"] = [str(spans[i][1]) for spans in result.spans]
    for header in "standard_error", "limited_by":  # last, so that the others keep their index
        columns[header] = columns.pop(header)
    return ResultTable(result.names, columns)


def format_results_csv(results: Sequence[InteractionResult]) -> str:
    """Return one table for all targets, with the union of their columns."""
    tables = [result._build_table().columns for result in results]
    headers = list(dict.fromkeys(header for table in tables for header in table))
    rows = (
        [str(result.target), rank, *map(str, result.names[i])]
        + [table[header][i] if header in table else None for header in headers]
        for result, table in zip(results, tables, strict=True)
        for i, rank in enumerate(result.log10_p_values.argsort(stable=True).argsort() + 1)
    )
    name_headers = [f"column_{i + 1}" for i in range(results[0].k)]
    return format_csv(["target", "rank", *name_headers, *headers], rows)


def format_result_json(result: InteractionResult) -> str:
    fields = {"rows": result.n_rows, "subsets": result.n_subsets}
    fields |= {field: getattr(result, field) for field in _JSON_FIELDS}
    classes = None if result.classes is None else [*map(format_value, result.classes)]
    return result._build_table().to_json({**fields, "classes": classes})
