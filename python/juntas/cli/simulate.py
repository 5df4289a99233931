"""Write a table of -1 and +1 whose target y is a known function, as CSV."""

from argparse import ArgumentParser, Namespace

from juntas.cli import _output
from juntas.cli._options import OutputPath, add_keyword, get_keywords, parse_positive_int

EXAMPLES = """
juntas simulate --rows 2000 --columns 50 -k 3 --noise 0.1 -o planted.csv
juntas simulate parity -k 4 --distribution markov | juntas search - --target y -k auto
juntas simulate polynomial -k 2 --terms 5 --numeric | juntas spectrum - --target y
"""


def add_options(parser: ArgumentParser) -> None:
    add, count = parser.add_argument, parse_positive_int
    function = "a random function of k columns (the default), their product, or a sum of products"
    functions = ["junta", "parity", "polynomial"]
    add("function", nargs="?", choices=functions, default="junta", help=function)
    add_keyword(parser, "--rows", "n_samples", type=count, help="default: 1000")
    add_keyword(parser, "--columns", "n_features", type=count, help="default: 20")
    add("-k", type=count, default=3, help="the relevant columns, or the degree (default: 3)")
    noise = "the fraction of flipped labels, or with --numeric the standard deviation (default: 0)"
    add_keyword(parser, "--noise", type=float, metavar="X", help=noise)
    distributions = ["uniform", "product", "markov", "mixture"]
    add_keyword(parser, "--distribution", choices=distributions, help="of X (default: uniform)")
    add_keyword(parser, "--terms", "n_terms", type=count, help="of a polynomial (default: 5)")
    add_keyword(parser, "--numeric", const=True, help="y is the polynomial's value, not its sign")
    add_keyword(parser, "--seed", "random_state", type=int, default=0, help="default: 0")
    add("-o", "--output", type=OutputPath, metavar="FILE", help="default: standard output")


def run_command(options: Namespace) -> None:
    from juntas import datasets

    arguments = get_keywords(options)
    if arguments["random_state"] < 0:
        raise ValueError(f"--seed must be at least 0, not {arguments['random_state']}")
    if options.function == "polynomial":
        planted = datasets.make_polynomial(degree=options.k, **arguments)
    elif {"n_terms", "numeric"} & arguments.keys():
        raise ValueError(
            f"--terms and --numeric need the function polynomial, not {options.function}"
        )
    else:
        make = datasets.make_junta if options.function == "junta" else datasets.make_parity
        planted = make(k=options.k, **arguments)

    names = [f"x{position}" for position in range(planted.X.shape[1])]
    rows = (
        ",".join(map(str, [*row.tolist(), label]))
        for row, label in zip(planted.X, planted.y.tolist(), strict=True)
    )
    relevant = ", ".join(names[position] for position in planted.features)
    error = (
        f"{'mean squared error' if planted.is_numeric else 'error'} is {planted.optimal_error:g}"
    )
    _output.print_notes([f"y depends on {relevant}; the least possible {error}."])
    _output.write_output("\n".join([",".join([*names, "y"]), *rows]), options.output)
