"""Plot how far each measurement of `speed.py --json` is from its target."""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter

COLORS = {True: "#0072b2", False: "#d55e00"}
MARKERS = {False: "o", True: "x"}
LINE_HEIGHT = 0.19
Record = dict[str, Any]


def compute_margin(record: Record) -> float:
    """Return the factor by which a measurement is better than its target."""
    if record["min_value"] is not None:
        return float(record["value"] / record["min_value"])
    return float(record["max_value"] / record["value"])


def draw_suite(ax: Any, title: str, lines: dict[str, list[Record]]) -> None:
    for index, records in enumerate(lines.values()):
        for record in records:
            color = COLORS[record["is_met"]]
            ax.plot(
                [1, compute_margin(record)], [index, index], color=color, linewidth=1, alpha=0.4
            )
            ax.plot(
                compute_margin(record),
                index,
                MARKERS[record["is_perturbed"]],
                color=color,
                markersize=5,
            )
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set_yticks(range(len(lines)), lines, fontsize=8)
    ax.set(xscale="log", ylim=(len(lines) - 0.4, -0.6))
    ax.set_title(title.capitalize(), loc="left", fontsize=10)
    ax.xaxis.set_major_formatter("{x:g}x")
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.grid(axis="x", which="both", alpha=0.2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurements", type=Path, help="from speed.py --json")
    parser.add_argument("chart", type=Path, help="a .png or .svg to write")
    options = parser.parse_args()
    run = json.loads(options.measurements.read_text())
    suites: dict[str, dict[str, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in run["measurements"]:
        # A measurement without a unit checks correctness, not speed.
        if record["is_met"] is not None and record["unit"] and record["value"]:
            suites[record["suite"]][f"{record['benchmark']}: {record['label']}"].append(record)
    if not suites:
        parser.error(f"no measurement in {options.measurements} has a target")

    heights = [len(lines) + 1 for lines in suites.values()]
    figure, axes = plt.subplots(
        len(suites),
        figsize=(9, 1.2 + LINE_HEIGHT * (sum(heights) + len(heights))),
        height_ratios=heights,
        sharex=True,
        squeeze=False,
        layout="constrained",
    )
    for ax, (title, lines) in zip(axes[:, 0], suites.items(), strict=True):
        draw_suite(ax, title, lines)
    ax.set_xlabel("Times better than the target")
    figure.suptitle(f"{run['processor']}, {run['kernel']} kernel", fontsize=10)
    if any(record["is_perturbed"] for record in run["measurements"]):
        handles = [Line2D([], [], color="grey", linestyle="", marker=m) for m in MARKERS.values()]
        figure.legend(handles, ["nominal", "perturbed"], loc="outside lower center", ncols=2)
    figure.savefig(options.chart, dpi=130)


if __name__ == "__main__":
    main()
