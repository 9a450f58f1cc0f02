"""Draws chart.svg from the results.json in the folder that is its argument."""

import json
import sys
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from matplotlib import rcParams
from matplotlib.figure import Figure

Measurement = dict[str, Any]

# Each line of the chart, and the suites whose rows it shows.
LINES = {
    "Scans, common shapes": ["Fixed"],
    "Scans, random shapes and options": ["Sweep"],
    "Selective scan and linear attention": ["Sequences", "DrawnSequences"],
    "Recurrences of your own": ["Cells"],
    "The Wiener filter": ["Filter"],
}

# The label, colour and vertical offset of the rows without and with a backward pass.
PASSES = {False: ("forward", "#1f6fb2", -0.13), True: ("with backward", "#e08214", 0.13)}


def speed_up(measurement: Measurement) -> float:
    return min(measurement["peers"].values()) / measurement["ours"]


def draw(measurements: list[Measurement]) -> Figure:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    axes, labels = figure.subplots(), list[str]()
    for name, suites in LINES.items():
        rows = [row for row in measurements if row["suite"] in suites and row["peers"]]
        if not rows:
            continue
        line = len(labels)
        for backward, (label, colour, offset) in PASSES.items():
            ratios = [speed_up(row) for row in rows if row["backward"] == backward]
            heights = [line + offset] * len(ratios)
            axes.scatter(ratios, heights, c=colour, s=14, alpha=0.7, label=None if line else label)
        mean = geometric_mean(map(speed_up, rows))
        axes.vlines(mean, line - 0.35, line + 0.35, "black", label=None if line else "geometric mean")
        labels.append(f"{name}: {mean:.1f}×")
    axes.set(xscale="log", yticks=range(len(labels)), yticklabels=labels)
    axes.set_xlabel("Speed-up over the fastest peer on two CPU cores. Each dot is one benchmark.")
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.axvline(1, color="grey", linewidth=1)
    axes.invert_yaxis()
    axes.grid(axis="x", which="both", alpha=0.15)
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    return figure


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    rcParams["svg.fonttype"] = "none"
    figure = draw(json.loads((folder / "results.json").read_text()))
    figure.savefig(folder / "chart.svg", metadata={"Date": None})
