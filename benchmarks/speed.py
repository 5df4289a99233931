"""Time juntas, and print each measurement with its target.

The two sides of a ratio are interleaved, and the minimum time of each is used. Benchmarks run on
one thread unless their label says otherwise. Memory is measured on Linux only.
"""

import argparse
import json
from dataclasses import asdict, fields, replace
from itertools import product
from pathlib import Path

import juntas
from timing import (
    features,
    genotypes,
    interfaces,
    isolation,
    landscapes,
    large,
    markdown,
    reading,
    regression,
    search_options,
    slow_paths,
    throughput,
    tools,
)
from timing.measurement import Measurement
from timing.trial import ROOT, Benchmark, Trial

SUITES: dict[str, dict[str, Benchmark]] = {
    "search": throughput.BENCHMARKS,
    "regression": regression.BENCHMARKS,
    "landscapes": landscapes.BENCHMARKS,
    "options": search_options.BENCHMARKS,
    "slow-paths": slow_paths.BENCHMARKS,
    "tools": tools.BENCHMARKS,
    "features": features.BENCHMARKS,
    "reading": reading.BENCHMARKS | genotypes.BENCHMARKS,
    "interfaces": interfaces.BENCHMARKS,
    "large": large.BENCHMARKS,
}
OPT_IN_SUITES = ["interfaces", "large"]
# The suites whose targets must also hold on randomly perturbed shapes.
PERTURBED_SUITES = ["search", "regression", "options", "slow-paths", "tools", "interfaces"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=SUITES, help="the suites (default: all but the last two)")
    add("--filter", nargs="+", default=[""], metavar="TEXT", help="substrings of benchmark names")
    add("--list", action="store_true", help="print the benchmark names and exit")
    add("--seed", type=int, help="for the data; also repeats each benchmark on a perturbed shape")
    add("--perturbed-only", action="store_true", help="with --seed, skip the nominal shapes")
    add("--repeats", type=int, default=Trial.repeats, help="runs per timer; slow ones stop early")
    add("--scale", type=float, default=Trial.scale, help="of the work; the targets are for 1")
    add("--cpu-time", action="store_true", help="steadier than wall-clock time on a busy machine")
    add(
        "--peers", choices=["sample", "full", "none"], default=Trial.peers, help="other tools' work"
    )
    add("--library", type=Path, default=Trial.library, help="libjuntas.a, for the C++ benchmarks")
    add("--data", type=Path, default=ROOT.parent / "shared/data", help="the public data directory")
    add("--json", type=Path, metavar="FILE", help="write the measurements, for speed_chart.py")
    options = parser.parse_args()
    if options.perturbed_only and options.seed is None:
        parser.error("--perturbed-only needs --seed")
    if options.repeats < 1 or options.scale <= 0:
        parser.error(f"--repeats {options.repeats} and --scale {options.scale} must be positive")
    if not select_benchmarks(options):
        parser.error(f"no benchmark matches --filter {' '.join(options.filter)}; see --list")
    return options


def select_benchmarks(options: argparse.Namespace) -> dict[str, list[str]]:
    selected = {
        suite: [name for name in SUITES[suite] if any(text in name for text in options.filter)]
        for suite in options.only or [suite for suite in SUITES if suite not in OPT_IN_SUITES]
    }
    return {suite: names for suite, names in selected.items() if names}


def make_trials(suite: str, options: argparse.Namespace) -> list[Trial]:
    settings = {field.name: getattr(options, field.name, None) for field in fields(Trial)}
    nominal = Trial(**{name: value for name, value in settings.items() if value is not None})
    if options.seed is None or suite not in PERTURBED_SUITES:
        return [nominal]
    perturbed = replace(nominal, is_perturbed=True)
    return [perturbed] if options.perturbed_only else [nominal, perturbed]


def main() -> None:
    options = parse_options()
    if options.list:
        for suite, names in select_benchmarks(options).items():
            print(f"{suite}: {' '.join(names)}")
        return

    isolation.configure_workers()
    setup = {"processor": isolation.get_processor_name(), "kernel": juntas.kernel()}
    setup |= {name: vars(options)[name] for name in ("seed", "scale", "cpu_time", "peers")}
    print(", ".join(f"{name}: {value}" for name, value in setup.items()))
    records, measurements = [], list[Measurement]()
    for suite, names in select_benchmarks(options).items():
        with markdown.print_suite(suite):
            for name, trial in product(names, make_trials(suite, options)):
                key = {"suite": suite, "benchmark": name, "is_perturbed": trial.is_perturbed}
                for measurement in isolation.run_benchmark(SUITES[suite][name], trial):
                    markdown.print_measurement(name, measurement)
                    measurements.append(measurement)
                    records.append(key | asdict(measurement) | {"is_met": measurement.is_met})
                if options.json:
                    options.json.write_text(json.dumps(setup | {"measurements": records}, indent=1))
    markdown.print_summary(measurements)


if __name__ == "__main__":
    main()
