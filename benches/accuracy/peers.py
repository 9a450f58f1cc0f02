"""Times NumPy on the f64 series that arrives on standard input, and prints one JSON object."""

import json
import math
import statistics
import sys
import time

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

LAGS, ORDER = map(int, sys.argv[1:3])
series = np.frombuffer(sys.stdin.buffer.read())
rows, targets = sliding_window_view(series[:-1], LAGS)[:, ::-1], series[LAGS:]
roots = np.sqrt([math.factorial(k) for k in range(ORDER)])


def solve(gram, cross):
    return np.linalg.pinv(gram, rcond=1e-10, hermitian=True) @ cross


def direct():
    u = rows[..., None]
    features = (np.exp(-u * u / 2) * u ** np.arange(ORDER) / roots).reshape(len(rows), -1)
    return solve(features.T @ features, features.T @ targets)


def chunked():
    gram, cross = 0, 0
    for first in range(0, len(rows), 2048):
        u = rows[first : first + 2048]
        features = np.empty((*u.shape, ORDER))
        features[..., 0] = np.exp(-u * u / 2)
        for k in range(1, ORDER):
            features[..., k] = features[..., k - 1] * u / math.sqrt(k)
        features = features.reshape(len(u), -1)
        gram += features.T @ features
        cross += features.T @ targets[first : first + 2048]
    return solve(gram, cross)


def kernel_ridge_grid():
    """Tunes kernel ridge regression on 2,000 rows of 10 lags.

    It tries six widths and five penalties, scores each pair on the last fifth of the rows, and
    refits the best pair on all of them.
    """
    x, d = rows[:2000, :10], targets[:2000]
    distances = (x * x).sum(1)[:, None] + (x * x).sum(1) - 2 * x @ x.T

    def weights(kernel, penalty, count):
        return np.linalg.solve(kernel[:count, :count] + penalty * np.eye(count), d[:count])

    scored = []
    for gamma in np.geomspace(1e-3, 1, 6):
        kernel = np.exp(-gamma * distances)
        for penalty in np.geomspace(1e-8, 1, 5):
            errors = kernel[1600:, :1600] @ weights(kernel, penalty, 1600) - d[1600:]
            scored.append((errors @ errors, gamma, penalty))
    _, gamma, penalty = min(scored)
    return weights(np.exp(-gamma * distances), penalty, 2000)


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


jobs = [direct, chunked, kernel_ridge_grid]
times = {job.__name__: statistics.median(seconds(job) for _ in range(3)) for job in jobs}
print(json.dumps({**times, "weights": chunked().tolist()}))
