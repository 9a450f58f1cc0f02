"""Times `fwf fit` on five million rows beside pandas reading the same file. Needs pandas, on Linux.

Usage: python large_file.py PATH_TO_FWF
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROWS = 5_000_000
RUNS = 3
MB = 1e6

# Each file's columns, and the flags that it needs.
FILES = {
    "y": [],
    "u,y": ["--input", "u"],
    "time,y": [],
}

READ = """
import sys, time, pandas
start = time.perf_counter()
pandas.read_csv(sys.argv[1])
print(time.perf_counter() - start)
"""


def write_files(folder):
    import numpy

    random = numpy.random.default_rng(0)
    u = random.standard_normal(ROWS)
    y = numpy.convolve(numpy.tanh(u), 0.8 ** numpy.arange(20))[:ROWS]
    y += 0.1 * random.standard_normal(ROWS)
    minutes = numpy.datetime64("2015-01-01T00:00:00") + 60 * numpy.arange(ROWS)
    cells = {
        "time": numpy.datetime_as_string(minutes).tolist(),
        "u": [f"{value:.6f}" for value in u.tolist()],
        "y": [f"{value:.6f}" for value in y.tolist()],
    }
    for header in FILES:
        rows = zip(*(cells[name] for name in header.split(",")))
        (folder / header).write_text("\n".join([header, *map(",".join, rows), ""]))


def fit(fwf, path, flags):
    """Seconds and peak bytes of the whole process."""
    command = [fwf, "fit", path, "--model", "additive", "--lags", "30", *flags]
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit("fwf failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def read(path):
    """Seconds of `read_csv` alone, which leaves times as text."""
    return float(subprocess.check_output([sys.executable, "-c", READ, path]))


def main(fwf):
    print("| Columns | pandas reads | `fwf` reads and fits | Ratio | Peak memory | Values |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as name:
        # A child's peak memory counts its parent's, so the parent must stay small.
        writer = multiprocessing.Process(target=write_files, args=[Path(name)])
        writer.start()
        writer.join()
        for header, flags in FILES.items():
            path = Path(name) / header
            theirs = min(read(path) for _ in range(RUNS))
            ours, peak = min(fit(fwf, path, flags) for _ in range(RUNS))
            values = 8 * ROWS * len(header.replace("time,", "").split(","))
            print(
                f"| `{header}` | {theirs:.2f} s | {ours:.2f} s | {ours / theirs:.1f} "
                f"| {peak / MB:.0f} MB | {values / MB:.0f} MB |"
            )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
