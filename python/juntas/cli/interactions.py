"""Test every subset of k columns for an interaction, adjusted for covariates and kinship."""

import csv
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from itertools import chain, repeat, zip_longest
from math import isnan, log
from pathlib import Path
from typing import TYPE_CHECKING, Any

import juntas
from juntas._utils.formatting import format_list
from juntas.cli import _input, _options, _output
from juntas.cli._options import InputPath, add_keyword, add_list

if TYPE_CHECKING:
    from juntas.files import LabelledTable

EXAMPLES = """
juntas interactions study.bed --covariates clinic.csv --report study.html
juntas interactions calls.vcf.gz --labels traits.tsv --target height weight --format csv > pairs.csv
juntas interactions study.bed --these rs12 rs345 --max-p 1e-6
juntas interactions study.pgen --labels traits.tsv --target bmi --exposure smoker --format csv
juntas interactions second_cohort.bed --subsets pairs.csv
juntas interactions study.bed -k 3 --shard 1/2 > part1.json
juntas interactions study.bed -k 3 --merge part*.json
"""
_SCAN_OPTIONS = ["k", "these", "subsets", "shard", "shards", "dry_run", "scheduler", "checkpoint"]
_SCAN_OPTIONS += ["max_p", "max_time", "min_distance", "n_permutations", "device"]
_TO_ASCII_NUMBER = str.maketrans(",\u2212", ".-")  # a decimal comma and a Unicode minus sign
# The column names, the target, and the earlier effect for this table's alleles or 0 if unknown.
type _ListedSubset = tuple[list[str], str | None, float]


def add_options(parser: ArgumentParser) -> None:
    columns = _options.add_table_options(
        parser, multiple_targets=True, has_covariates=True, maf=0.01, geno=0.1, min_r2=0.3
    )
    _options.add_level_options(columns)
    columns.add_argument("--offset", metavar="COLUMN", help="the covariate to use as the offset")

    group = parser.add_argument_group("the test")
    add_keyword(group, "-k", type=int, metavar="K", help="columns in a subset (default: 2)")
    add_keyword(group, "--baseline", choices=["auto", "covariates"], help="what to adjust for")
    add_keyword(group, "--scale", choices=["auto", "raw", "rank"], help="auto requires both scales")
    kinship_help = "a relationship matrix: .grm.bin, .grm.gz, .rel or .rel.bin, with its .id file"
    group.add_argument("--kinship", type=InputPath, metavar="FILE", help=kinship_help)
    add_keyword(group, "--permutations", "n_permutations", type=int, help="to set the threshold")
    add_keyword(group, "--seed", "random_state", type=int, help="for permutations (default: 0)")
    group.add_argument("--exposure", metavar="COLUMN", help="test each column against this one")
    add_list(group, "--these", help="scan only the subsets that contain one of these")
    add_list(group, "--those", help="and whose other columns are among those (default: any)")
    subsets_help = "test only these: an earlier CSV output, or a file with a subset on each line"
    group.add_argument("--subsets", type=InputPath, metavar="FILE", help=subsets_help)
    _options.add_scan_options(group)

    execution = _options.add_execution_options(parser)
    _options.add_shard_options(execution, "--merge")
    merge_help = "refit and list the leaders of these shards, instead of scanning"
    add_keyword(
        execution, "--merge", "shards", nargs="+", type=InputPath, metavar="FILE", help=merge_help
    )
    output = _options.add_output_options(parser)
    add_keyword(output, "--top", type=int, help="subsets to list (default: 10)")
    add_keyword(output, "--max-p", type=float, metavar="P", help="list all up to this p-value")


def run_command(options: Namespace) -> None:
    from juntas._interactions import api, exposure, formatting

    tables = _input.read_tables(options)
    arguments = _get_arguments(first := next(tables), options)
    needs_one_target = options.shard or options.report or options.dry_run or "shards" in arguments
    if needs_one_target and first.target_count > 1:
        raise ValueError(
            "--shard, --merge, --dry-run and --report take one target"
            f"; got {first.target_count:,} targets"
        )
    if listed := _read_subsets(options.subsets, first) if options.subsets else []:
        arguments["subsets"] = [names for names, _, _ in listed]
    backgrounds, results, printed_notes = _read_backgrounds(first, options), [], set[str]()
    if options.dry_run:
        _output.print_notes(first.notes)
        overrides = _get_overrides(first, next(backgrounds), options)
        driver = api.create_driver(None, **arguments | {"checkpoint": None})
        return _output.print_estimate(driver.estimate_cost(first.X, first.y, **overrides), options)
    with _input.open_executor(arguments, options) as arguments:
        driver = api.create_driver(options.shard, **arguments)
        for index, table in enumerate(chain([first], tables)):
            overrides = _get_overrides(table, next(backgrounds), options)
            _output.print_notes(note for note in table.notes if note not in printed_notes)
            printed_notes.update(table.notes)
            if options.shard:
                shard = driver.scan_shard(table.X, table.y, **overrides)
                return _output.write_output(shard.to_json().rstrip())
            time_fraction = 1 / (table.target_count - index)
            try:
                if options.exposure is None:
                    result = driver.run_test(table.X, table.y, time_fraction, **overrides)
                else:
                    test = driver.prepare_target(table.X, table.y, overrides)
                    result = exposure.run_exposure_test(test)
            except ValueError as error:
                if table.target_count == 1:
                    raise
                raise ValueError(f"target {table.target!r}: {error}") from None
            results.append(result)
            _add_direction_column(listed, result)
            if not (listed or "shards" in arguments):
                _output.print_device_note(result.device, arguments)
            if options.format == "table":
                snps = _output.format_snp_table(_output.get_snps(table, _get_listed_names(result)))
                print("\n" if index else "", "\n".join([str(result), *snps]), sep="", flush=True)
                continue
            _output.print_notes(result.notes)
            if options.format == "json":
                print(formatting.format_result_json(result), flush=True)
    if options.format == "csv":
        print(formatting.format_results_csv(results), flush=True)
    report_snps = _output.get_snps(first, _get_listed_names(results[0]))
    _output.write_report(options, results[0], first, report_snps)


def _get_listed_names(result: juntas.InteractionResult) -> Any:
    return result._build_display_table(len(result), is_html=False).names


def _get_arguments(table: LabelledTable, options: Namespace) -> dict[str, Any]:
    arguments = _input.get_arguments(table, options)
    scan_options = [n for n in _SCAN_OPTIONS if getattr(options, n, None) or n in arguments]
    if options.exposure is not None and scan_options:
        raise ValueError(f"--exposure replaces the scan, so {scan_options[0]!r} does not apply")
    if options.those and not options.these:
        raise ValueError(f"--those needs --these; got only --those {' '.join(options.those)}")
    if excluded := [name for name in (*options.these, *options.those) if not table.find([name])]:
        raise ValueError(f"{excluded[0]!r} is a target or a covariate, so it is not scanned")
    if options.these:
        arguments["between"] = table.find(options.these), table.find(options.those) or None
    return arguments


def _read_backgrounds(table: LabelledTable, options: Namespace) -> Iterator[Any]:
    """Return, for each target, all the SNPs for its baseline, or None if the scan has them all."""
    is_narrowed = options.columns or options.columns_from or options.chr
    if not is_narrowed or _options.get_keywords(options).get("baseline") == "covariates":
        return repeat(None)
    paths = [options.file, *(options.labels or ()), *(options.covariates or ()), options.keep]
    if not all(Path(path).is_file() for path in paths if path):
        table.notes.append("A pipe cannot be read twice, so the baseline has only the shortlist.")
        return repeat(None)
    cleared: dict[str, Any] = {"columns": [], "columns_from": None, "chr": None, "kinship": None}
    unrestricted = Namespace(**vars(options) | cleared)
    return (each.X for each in _input.read_tables(unrestricted))


def _get_overrides(table: LabelledTable, background: Any, options: Namespace) -> dict[str, Any]:
    """Return the arguments that differ between targets."""
    from juntas.files._names import NameIndex

    if hasattr(background, "nunique"):  # in a table, the columns with up to 3 values may be SNPs
        is_retained = (background.nunique() <= 3) | background.columns.isin(table.X.columns)
        background = background.loc[:, is_retained].reindex(table.X.index)
    overrides = {"covariates": table.covariates, "background": background, "loci": table.loci}
    overrides |= {"kinship": table.kinship, "target_count": table.target_count}
    if options.exposure is not None:  # the first of the covariates
        overrides |= {"exposure": overrides["covariates"].iloc[:, 0]}
        overrides["covariates"] = overrides["covariates"].iloc[:, 1:]
    if options.offset is not None:
        names = [] if table.covariates is None else list(overrides["covariates"])
        if not (matches := NameIndex(names).find(options.offset)):
            raise ValueError(f"--offset {options.offset!r} is not in --covariates or --adjust-for")
        overrides["covariates"] = covariates = overrides["covariates"].copy()
        overrides["offset"] = covariates.pop(names[matches[0]])
    return overrides | {"target_type": _input.get_target_type(table, options)}


def _read_subsets(path: str, table: LabelledTable) -> list[_ListedSubset]:
    """Return the subsets in `path` whose columns are in `table`, and add a note on the others."""
    from juntas.files._source import read_lines

    subsets, skipped = [], []
    for record in _parse_records([s for s in read_lines(path) if re.search(r'[^\s,;|"]', s)]):
        names = [name for key, name in record.items() if re.fullmatch(r"column_\d+", key)]
        if not any(names):  # such as a row of totals
            continue
        if len(names) < 2 or not all(names):
            raise ValueError(f"{path} has a subset with a missing column: {' x '.join(names)}")
        try:  # the CSV output escapes formulas with an apostrophe
            columns = [table.find([name.removeprefix("'")])[0] for name in names]
        except ValueError, IndexError:
            skipped.append(" x ".join(names))
        else:
            subsets.append((columns, record.get("target"), _parse_effect(record, columns, table)))
    if not subsets:
        raise ValueError(f"{path} lists no subset whose columns are all in the table")
    if skipped:
        table.notes.append(f"Not tested, for an absent or filtered column: {format_list(skipped)}.")
    return subsets


def _parse_records(lines: list[str]) -> list[dict[str, str]]:
    """Parse the CSV output from its header line on, or else a list of names on each line."""
    for index, line in enumerate(lines):
        if match := re.search(r"\bcolumn_1 *(\W)", line.replace('"', ""), re.IGNORECASE):
            header, *rows = (_split_line(line, match[1]) for line in lines[index:])
            keys = [name.lower() for name in header]
            return [dict(zip_longest(keys, row, fillvalue="")) for row in rows if row != header]
    separators = (re.findall("[,;\t]", re.sub('"[^"]*"', "", line)) or " " for line in lines)
    lists = (_split_line(line, matches[0]) for line, matches in zip(lines, separators, strict=True))
    return [{f"column_{i}": name for i, name in enumerate(filter(None, s), 1)} for s in lists]


def _split_line(line: str, separator: str) -> list[str]:
    return [*map(str.strip, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))]


def _parse_effect(record: dict[str, str], names: Sequence[str], table: LabelledTable) -> float:
    try:
        token = (record.get("effect") or record.get("odds_ratio") or "").translate(_TO_ASCII_NUMBER)
        effect = float(token) if record.get("effect") else log(float(token))
    except ValueError:
        return 0
    for i, name in enumerate(names, 1):
        alleles, snp = record.get(f"alleles_{i}"), table.snp(name)
        if alleles and snp and alleles != snp.alleles:
            effect *= -1 if alleles.split("/") == snp.alleles.split("/")[::-1] else 0
    return 0 if isnan(effect) else effect


def _add_direction_column(listed: list[_ListedSubset], result: juntas.InteractionResult) -> None:
    """Add `same_direction` to the result, if the list of subsets has effects."""
    if not any(effect for _, _, effect in listed):
        return
    # The entries for this target sort last, and so override those for other targets.
    entries = sorted(listed, key=lambda subset: subset[1] == result.target)
    earlier = {frozenset(names): effect for names, _, effect in entries}
    header, null_value = ("effect", 0) if result.classes is None else ("odds_ratio", 1)
    old_effects = [earlier[frozenset(map(str, names))] for names in result.names]
    result.figures["same_direction"] = [
        (new > null_value) == (old > 0) if old and new is not None else None
        for new, old in zip(result.figures[header], old_effects, strict=True)
    ]
