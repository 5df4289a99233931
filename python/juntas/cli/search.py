"""Rank every subset of k columns by how well it decides the target."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING

import juntas
from juntas.cli import _input, _options, _output
from juntas.cli._options import add_keyword

if TYPE_CHECKING:
    from juntas.files import Snp

EXAMPLES = """
juntas search votes.csv --target party -k auto --report votes.html
juntas search genotypes.tsv.gz --target status -k 3 --include sex --drop batch
juntas search data.csv --target y --criterion error --top 100 --format csv > best.csv
juntas search study.bed --labels clinic.csv --target CAD -k 2 --min-distance 100kb
juntas search variants.xlsx --target fitness --split sequence -k 2
juntas search study.bed -k 3 --dry-run
juntas search study.bed -k 3 --checkpoint run.json --scheduler tcp://head:8786
"""


def add_options(parser: ArgumentParser) -> None:
    group = _options.add_search_options(parser, k=3)
    gain = "gain is the improvement over the best k-1 of a subset's columns"
    add_keyword(group, "--rank-by", choices=["score", "gain"], help=gain)
    add_keyword(group, "--permutations", "n_permutations", type=int, help="for max-T p-values")
    seed = "for permutations and the collision search (default: 0)"
    add_keyword(group, "--seed", "random_state", type=int, help=seed)
    _options.add_shard_options(_options.add_execution_options(parser), "juntas merge")
    group = _options.add_output_options(parser)
    add_keyword(group, "--top", type=int, help="subsets to list (default: 10)")


def run_command(options: Namespace) -> None:
    table = _input.read_table(options)
    arguments = _input.get_arguments(table, options)
    arguments["target_type"] = _input.get_target_type(table, options)
    if options.dry_run:
        _output.print_notes(table.notes)
        _output.print_estimate(juntas.estimate(table.X, table.y, **arguments), options)
        return
    with _input.open_executor(arguments, options) as arguments:
        if options.shard:
            shard = juntas.search_shard(table.X, table.y, *options.shard, **arguments)
        result = shard.result if options.shard else juntas.search(table.X, table.y, **arguments)
    result, snps = _output.locate_outliers(result, table), _output.get_snps(table, result.names)
    _output.print_notes(table.notes)
    _output.print_device_note(result.device, arguments)
    if options.shard:
        shard = replace(shard, result=result, metadata=_output.serialize_snps(snps))
        _output.write_output(shard.to_json().rstrip())
    else:
        print_result(result, options.format, snps)
        _output.write_report(options, result, table, snps)


def print_result(result: juntas.SearchResult, format: str, snps: dict[str, Snp]) -> None:
    from juntas._search.formatting import to_csv, to_json

    if format != "table":
        _output.print_notes(result.notes)
    if format == "table":
        text = "\n".join([str(result), *_output.format_snp_table(snps)])
    elif format == "json":
        text = to_json(result, **_output.serialize_snps(snps))
    else:
        alleles = {
            f"alleles_{i}": [snps[str(name)].alleles if name in snps else "" for name in names]
            for i, names in enumerate(zip(*result.names, strict=True), 1)
        }
        text = to_csv(result, **alleles if snps else {})
    _output.write_output(text)
