"""Draws chart.svg from the results.json in the folder that is its argument."""

import json
import sys
from pathlib import Path

from matplotlib import rcParams
from matplotlib.figure import Figure

PASSES = {False: ("forward", "#1f6fb2"), True: ("with backward", "#e08214")}


def speed_up(measurement):
    return min(measurement["peers"].values()) / measurement["ours"]


def draw(measurements):
    figure = Figure(figsize=(11, 4.8), layout="constrained")
    fixed, sweep = figure.subplots(1, 2)
    rows = sorted({m["row"] for m in measurements if m["suite"] == "Fixed"}, reverse=True)
    for backward, (label, colour) in PASSES.items():
        found = [m for m in measurements if m["backward"] == backward and m["peers"]]
        points = [(speed_up(m), rows.index(m["row"])) for m in found if m["suite"] == "Fixed"]
        fixed.scatter([x for x, _ in points], [y for _, y in points], c=colour, label=label)
        points = [(speed_up(m), m["ours"] * 1e3) for m in found if m["suite"] == "Sweep"]
        sweep.scatter([x for x, _ in points], [y for _, y in points], c=colour, s=14)
    fixed.set(title="Fixed rows", yticks=range(len(rows)), yticklabels=rows)
    fixed.legend(loc="upper right")
    sweep.set(title="Sweep", ylabel="our time, ms", yscale="log", ylim=(5e-4, 2e3))
    for axes in (fixed, sweep):
        axes.set(xscale="log", xlabel="speed-up over the fastest peer (dashed: 4×)")
        axes.xaxis.set_major_formatter("{x:g}×")
        axes.axvline(1, color="black", linewidth=1)
        axes.axvline(4, color="grey", linewidth=1, linestyle="--")
        axes.grid(alpha=0.2)
    return figure


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    rcParams["svg.fonttype"] = "none"
    figure = draw(json.loads((folder / "results.json").read_text()))
    figure.savefig(folder / "chart.svg", metadata={"Date": None})
