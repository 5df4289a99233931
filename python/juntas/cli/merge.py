"""Merge the shards of a search into its full result."""

from argparse import ArgumentParser, Namespace

import juntas
from juntas.cli._options import FORMATS, InputPath
from juntas.cli.search import print_result

EXAMPLES = """
juntas search study.bed -k 3 --shard 1/2 > part1.json
juntas search study.bed -k 3 --shard 2/2 > part2.json
juntas merge part*.json
"""


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "shards", nargs="+", type=InputPath, metavar="SHARD.json", help="from search --shard"
    )
    parser.add_argument("--format", choices=FORMATS, default=FORMATS[0])


def run_command(options: Namespace) -> None:
    from juntas._execution.shards import collect_shards
    from juntas._search.shards import FORMAT
    from juntas.files import Snp

    shards = collect_shards(juntas.Shard, options.shards)
    snps: dict[str, Snp] = {}
    for path, shard in zip(options.shards, shards, strict=True):
        with FORMAT.wrap_errors(path):
            snps |= {name: Snp(**snp) for name, snp in shard.metadata.get("snps", {}).items()}
    result = juntas.merge(shards)
    columns = (str(name) for names in result.names for name in names)
    print_result(result, options.format, {name: snps[name] for name in columns if name in snps})
