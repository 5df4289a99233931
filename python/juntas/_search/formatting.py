"""The summary, verdict, notes and table columns of a search result."""

from collections.abc import Hashable, Iterator, Sequence
from math import isclose
from typing import TYPE_CHECKING, Any

from juntas._execution.estimate import format_parity
from juntas._search.options import CRITERIA, ROBUST_CRITERION
from juntas._utils.formatting import (
    ResultTable,
    format_count,
    format_list,
    format_name,
    format_percent,
)

if TYPE_CHECKING:
    from juntas._search.result import SearchResult

_TEXT_ORDER = ("score", "gain", "errors", "rows_used", "p_value")
_JSON_FIELDS = (
    *("k", "max_k", "criterion", "rank_by", "missing", "optimal", "coverage", "verdict"),
    *("target", "target_type", "baseline_errors", "identifiers", "binned", "pooled"),
    *("copied_rows", "exact_fits", "is_cut_short", "noise_ruled_out", "device"),
)


def get_statistics(result: SearchResult, max_rows: int | None = None) -> dict[str, list[Any]]:
    """Return the statistics of the first `max_rows` subsets, by their header in CSV and JSON."""
    arrays = {
        "score": result.scores,
        "errors": result.errors,
        "gain": result.gains,
        "p_value": result.p_values,
        "rows_used": result.rows_used,
        "evidence": result.evidence,
        "beats_chance": result.beats_chance,
        "needs_all": result.needs_all,
        "interacts": result.interacts,
        "owes_to_missing": result.owes_to_missing,
        "spread_only": result.spread_only if result.classes is None else None,
    }
    return {name: array[:max_rows].tolist() for name, array in arrays.items() if array is not None}


def build_display_table(result: SearchResult, max_rows: int, is_html: bool) -> ResultTable:
    """Select the statistics to show. Text is narrower than HTML, so it shows fewer."""
    statistics = get_statistics(result, max_rows)
    headers = {name: name.replace("_", " ") for name in statistics} | {"score": result.criterion}
    is_shown = {
        "owes_to_missing": False,  # reported in the notes
        "spread_only": is_html and result.spread_only.any(),
        "rows_used": (result.rows_used < result.n_rows).any(),
        "gain": is_html or result.rank_by == "gain",
        "evidence": is_html,
    }
    order = list(statistics)
    if not is_html:
        headers |= {"rows_used": "rows", "p_value": "p"}
        order = [name for name in dict.fromkeys([*_TEXT_ORDER, *order]) if name in statistics]
    columns = {headers[name]: statistics[name] for name in order if is_shown.get(name, True)}
    formats = dict.fromkeys([result.criterion, "gain"], CRITERIA[result.criterion].score_format)
    formats |= {"evidence": ".1f", "p value": ".3g", "p": ".3g"}
    return ResultTable(result.names, columns, formats)


def to_csv(result: SearchResult, **extra_columns: list[str]) -> str:
    return ResultTable(result.names, get_statistics(result) | extra_columns).to_csv(result.k)


def to_json(result: SearchResult, **extra_fields: object) -> str:
    fields = {"rows": result.n_rows, "subsets": result.n_subsets}
    fields |= {name: getattr(result, name) for name in _JSON_FIELDS}
    return result._build_table().to_json(fields, **extra_fields)


def format_verdict(result: SearchResult) -> str:
    if result.is_constant:
        return "The target never varies, so there is nothing to explain."
    if not result.exact_fits:
        return _format_significance(result)
    fits = [" and ".join(map(format_name, names)) for names in result.exact_fits]
    is_tied = len(fits) > 1 and result.beats_chance[0]
    caveat = (
        "and these rows cannot tell them apart" if is_tied else "but so few rows cannot prove it"
    )
    return (
        f"{_format_significance(result)} The target is fitted with no errors by "
        f"{format_list(fits, ' or by ', str)}, {caveat}."
    )


def _format_significance(result: SearchResult) -> str:
    free_k = result.k - len(result.included)
    qualifier = " beyond the included columns" if result.included else ""
    if free_k == 0 and result.max_k is not None:
        claim = "beats chance" + (" at predicting the mean" if result.classes is None else "")
        scope = "" if result.optimal else " that was tried"
        return f"No subset of up to {result.max_k} columns{scope} {claim}{qualifier}."
    qualifier = qualifier if free_k else ""
    if result.spread_only[0]:
        return (
            f"The best subset changes the target's spread{qualifier}, "
            "but does not beat chance at predicting its mean."
        )
    if not result.beats_chance[0]:
        return f"The best subset does not beat chance{qualifier}: noise can look as good."
    if result.owes_to_missing[0]:
        return (
            f"The best subset beats chance{qualifier}, but owes much to which values are missing."
        )
    if result.needs_all[0]:
        sentence = f"The best subset beats chance{qualifier}, and needs all its columns."
        if result.interacts is None or result.interacts[0]:
            return sentence
        return (
            f"{sentence}\nThey show no significant interaction, "
            "so their effects may simply add up.\n"
            "To look for one beside such effects, use interactions."
        )
    return f"The best subset beats chance{qualifier}, but fewer of its columns may do as well."


def _is_tied_with_baseline(result: SearchResult) -> bool:
    """Return whether no subset has fewer errors than the largest class, as with a rare class."""
    by_errors = (result.criterion, result.rank_by) == ("error", "score") and result.k > 0
    return by_errors and isclose(result.scores[0] * result.n_rows, result.baseline_errors or 0)


def _is_beyond_max_k(result: SearchResult) -> bool:
    return result.max_k is not None and result.k > result.max_k


def _iter_target_notes(result: SearchResult) -> Iterator[str]:
    if result.is_type_guessed:
        yield format_guessed_type_note(result.target_type)
    if result.criterion == ROBUST_CRITERION and len(result.wild_values):
        outliers = zip(result.wild_values, result.wild_places, strict=True)
        locations = ", ".join(f"{value:g} {location}" for value, location in outliers)
        omitted_count = len(result.wild_rows) - len(result.wild_values)
        yield (
            "The target's ranks were searched, because some values lie far from the rest: "
            + (f"{locations} and {omitted_count:,} more." if omitted_count else f"{locations}.")
        )
    if result.copied_rows:
        yield (
            f"{result.copied_rows:,} rows repeat others more often than coincidence allows, "
            "and were not counted as evidence."
        )


def format_guessed_type_note(target_type: str) -> str:
    negation, other_type = ("", "classes") if target_type == "numeric" else (" do not", "numeric")
    return (
        f"The target is taken as {target_type}, because its frequencies{negation} rise and fall "
        f"as a count's do. Set the target type to '{other_type}' if that is wrong."
    )


def format_column_notes(
    identifiers: Sequence[Hashable], binned: Sequence[Hashable], pooled: Sequence[Hashable]
) -> list[str]:
    groups = {
        "Left out as identifiers": identifiers,
        "Cut into ranges": binned,
        "Rare values pooled": pooled,
    }
    return [f"{label}: {format_list(names)}." for label, names in groups.items() if names]


def format_distance_note(min_distance: int) -> str:
    return f"Subsets with columns less than {min_distance:,} apart are left out."


def format_timeout_note(coverage: float) -> str:
    percent = format_percent(coverage)
    return f"The time ran out with {percent} of the subsets ranked, so a better one may exist."


def format_notes(result: SearchResult) -> list[str]:
    notes = format_column_notes(result.identifiers, result.binned, result.pooled)
    notes += _iter_target_notes(result)
    if _is_beyond_max_k(result):
        notes.append("Few subsets of this size were ranked, so a better one may exist.")
    elif not result.optimal:
        notes.append(format_timeout_note(result.coverage))
    if result.noise_ruled_out is not None:
        free_k = (result.max_k or result.k) - len(result.included)
        size = f"{'up to ' if result.max_k else ''}{free_k}{' more' if result.included else ''}"
        split = ", with the target split at its median," if result.classes is None else ""
        notes.append(
            f"Any {format_parity(size, result.noise_ruled_out)}{split} "
            "would have been found with probability 99%."
        )
    if result.is_cut_short:
        notes.append(f"The time ran out after the first {len(result):,} subsets were listed.")
    if result.unfinished_permutations:
        requested_count = result.n_permutations + result.unfinished_permutations
        notes.append(
            f"The time allowed {result.n_permutations:,} of {requested_count:,} permutations."
        )
    if result.min_distance:
        notes.append(format_distance_note(result.min_distance))
    if result.min_rows and 2 * result.rows_used.min() < result.n_rows:
        notes.append(f"Subsets with fewer than {result.min_rows:,} complete rows are left out.")
    if result.weightless_rows:
        notes.append(f"Rows left out for having no weight: {result.weightless_rows:,}.")
    if _is_tied_with_baseline(result):
        notes.append(
            "Every subset ties with guessing on errors, so the order says nothing; use aic."
        )
    if ranks := [rank for rank, owes in enumerate(result.owes_to_missing, 1) if owes]:
        notes.append(
            f"Mostly owed to which values are missing: rank {format_list(ranks)}. "
            "Set missing to 'omit' to score complete rows only."
        )
    return notes


def format_summary(result: SearchResult) -> list[str]:
    if result.rank_by == "gain":
        order = f"gain in {result.criterion} (higher is better)"
    else:
        higher = CRITERIA[result.criterion].higher_is_better
        order = f"{result.criterion} ({'higher' if higher else 'lower'} is better)"
    best = f"The best {len(result):,}{'' if result.optimal else ' found'}"
    lines = [f"{best} of {format_count(result.n_subsets)} subsets with k={result.k}, by {order}."]
    if _is_beyond_max_k(result):
        lines.append(f"This size was found beyond those up to {result.max_k}, which were searched.")
    elif result.max_k is not None:
        lines.append(f"This size was chosen from those up to {result.max_k}.")
    name = None if result.target is None else format_name(result.target)
    if result.classes is None:
        target = f"the numeric target {name}" if name else "a numeric target"
        return [*lines, f"{result.n_rows:,} rows with {target}."]
    classes = "one class" if result.is_constant else f"{len(result.classes):,} classes"
    return [
        *lines,
        f"{result.n_rows:,} rows in {classes}{f' of {name}' if name else ''}; "
        f"guessing the largest gets {result.baseline_errors:,} wrong.",
    ]
