"""Times the Python peers, and checks their results and ours against an f64 reference.

Each line of standard input is a JSON request for one row, and gets one line of JSON in reply.
"""

import json
import statistics
import sys
import time

import jax_peers
import ml_dtypes
import numba_peers
import numpy as np
import sequences
import torch_peers
from problem import Problem

# These match the constants of `median_seconds` in timing.rs.
WARM_UP, BUDGET, SHORTEST_SAMPLE, FEWEST_SAMPLES, SLOW = 0.03, 0.12, 1e-4, 5, 1.0

# This pause, in seconds, lets one library's threads stop spinning before the next is timed.
PAUSE = 0.03

# The error beyond which a peer is marked as inaccurate.
INACCURATE = 0.01


def sample(call, calls):
    start = time.perf_counter()
    for _ in range(calls):
        call()
    return (time.perf_counter() - start) / calls


def median_seconds(call):
    start, latest = time.perf_counter(), sample(call, 1)
    if latest > SLOW:
        return latest
    while time.perf_counter() - start < WARM_UP:
        latest = sample(call, 1)
    start, samples = time.perf_counter(), []
    while len(samples) < FEWEST_SAMPLES or time.perf_counter() - start < BUDGET:
        samples.append(sample(call, int(np.ceil(SHORTEST_SAMPLE / latest))))
    return statistics.median(samples)


def error(results, reference, dtype):
    """Returns the largest root-mean-square relative error of any of the results.

    It looks at a sample of each result, and skips values that are too large for `dtype`. For
    integers, the error is the share of values that differ.
    """
    worst = 0.0
    for got, want in zip(results, reference, strict=True):
        stride = want.size // 100_000 | 1
        got, want = (np.asarray(array).flat[::stride] for array in (got, want))
        if dtype.kind == "i":
            worst = max(worst, np.mean(got.astype(dtype) != want.astype(dtype)))
            continue
        info = ml_dtypes.finfo(dtype)
        held = np.abs(want) < float(info.max) / 2
        got, want = got[held].astype(np.float64), want[held]
        scale = np.abs(want) + np.quantile(np.abs(want), 0.75) + float(info.tiny) if want.size else 1
        relative = np.nan_to_num((got - want) / scale, nan=1.0).clip(-1, 1)
        worst = max(worst, np.sqrt(np.sum(relative**2) / max(want.size, 1)))
    return float(worst)


def allowed_error(problem):
    if problem.dtype.kind == "i":
        return 0.0
    if problem.mixer:
        return 1e-5
    # Our windowed sum, closures and filter compute in the tensors' own precision and not in f64, so
    # they are allowed a larger error.
    narrow = problem.op.startswith(("Windowed", "Closure", "Filter"))
    epsilon = float(ml_dtypes.finfo(problem.dtype).eps)
    return max(epsilon, 1e-4 if narrow and problem.dtype.itemsize < 8 else 1e-9)


def compare(request):
    problem = Problem.load(request)
    reference = next(peers(problem.widened()))[1]
    reference = reference.to_numpy(reference.call())
    reply = {"seconds": {}, "inaccurate": []}
    reply["agrees"] = error(problem.ours, reference, problem.dtype) <= allowed_error(problem)
    for name, peer in peers(problem):
        if error(peer.to_numpy(peer.call()), reference, problem.dtype) > INACCURATE:
            reply["inaccurate"].append(name)
        time.sleep(PAUSE)
        reply["seconds"][name] = median_seconds(peer.call)
    jax_peers.forget()
    time.sleep(PAUSE)
    return reply


def peers(problem):
    if problem.mixer:
        yield from sequences.peers(problem, problem.mixer)
        return
    for library in (torch_peers, jax_peers, numba_peers):
        yield from library.peers(problem)


if __name__ == "__main__":
    # Freeing a block of nearly 32 MiB raises glibc's threshold for returning memory to the system.
    # The peers then reuse the memory of their freed results, as our pool does for ours.
    np.empty((32 << 20) - (64 << 10), np.uint8)
    for line in sys.stdin:
        print(json.dumps(compare(json.loads(line))), flush=True)
