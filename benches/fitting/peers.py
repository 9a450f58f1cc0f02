"""An additive model in NumPy, Numba and pandas. Times each job, and prints one JSON object.

Usage: python peers.py FOLDER LAGS HORIZON, where FOLDER has old.csv and new.csv with columns t,u,y.
"""

import json
import math
import os
import statistics
import sys
import time

import numba
import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

FOLDER, LAGS, HORIZON = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
# These are the orders, the widths and the number of penalties that our forecaster tries. Our
# forecaster does more work than this script: it uses more folds, and also finds prediction bands.
CURVES, PENALTIES = [(3, 3.0), (5, 2.0), (8, 1.0)], np.geomspace(1e-9, 1000, 13)
SEARCHED_ROWS, CHUNK_ROWS = 120_000, 2048
os.chdir(FOLDER)


def features(values, order, width):
    """Returns a row for each value, with the value itself and then its Gaussian features."""
    columns = [values, np.exp(-0.5 * (values / width) ** 2)]
    for k in range(1, order):
        columns.append(columns[-1] * values / (width * math.sqrt(k)))
    return np.stack(columns, axis=1)


def sums(u, y, order, width):
    """The Gram matrix of the features, a constant and the target."""
    gram = 0
    for first in range(0, len(y) - LAGS, CHUNK_ROWS):
        own_u, own_y = (signal[first : first + CHUNK_ROWS + LAGS] for signal in (u, y))
        rows = len(own_y) - LAGS
        windows = [
            sliding_window_view(features(signal, order, width).ravel(), LAGS * (order + 1))[:: order + 1]
            for signal in (own_y[:-1], own_u[1:])
        ]
        table = np.column_stack([*windows, np.ones(rows), own_y[LAGS:]])
        gram += table.T @ table
    return gram


def solve(gram, penalty):
    return np.linalg.solve(gram[:-1, :-1] + penalty * np.eye(len(gram) - 1), gram[:-1, -1])


def fit(u, y):
    first = max(len(y) - SEARCHED_ROWS, 0)
    split, scored = (first + 3 * len(y)) // 4, []
    for order, width in CURVES:
        fitted = sums(u[first:split], y[first:split], order, width)
        held = sums(u[split:], y[split:], order, width)
        for penalty in PENALTIES:
            weights = np.append(solve(fitted, penalty), -1)
            scored.append((weights @ held @ weights, order, width, penalty))
    close = 1.015 * min(scored)[0]
    _, order, width, penalty = next(trial for trial in scored if trial[0] <= close)
    model = {"curves": np.array([order, width]), "penalty": penalty, "gram": 0, "u": [], "y": []}
    return update(model, u, y)


def curves(model):
    return int(model["curves"][0]), float(model["curves"][1])


def update(model, u, y):
    u, y = np.append(model["u"], u), np.append(model["y"], y)
    gram = model["gram"] + sums(u, y, *curves(model))
    weights = solve(gram, model["penalty"])
    return {**model, "gram": gram, "weights": weights, "u": u[-LAGS:], "y": y[-LAGS:]}


@numba.njit(fastmath=True)
def fill(value, order, width, columns):
    columns[0], columns[1] = value, math.exp(-0.5 * (value / width) ** 2)
    for k in range(1, order):
        columns[k + 1] = columns[k] * value / (width * math.sqrt(k))


@numba.njit(fastmath=True)
def loop(weights, order, width, u, y, free):
    """Predicts each sample, and computes each sample's features only once.

    If `free` is set, the predictions are fed back in place of the measured `y`.
    """
    size, step = LAGS * (order + 1), order + 1
    of_u, of_y, predictions = np.empty(len(u) * step), np.empty(len(u) * step), y.copy()
    for t in range(len(u)):
        fill(u[t], order, width, of_u[t * step :])
        if t >= LAGS:
            past_y, past_u = of_y[(t - LAGS) * step :], of_u[(t + 1 - LAGS) * step :]
            total = weights[-1]
            for i in range(size):
                total += weights[i] * past_y[i] + weights[size + i] * past_u[i]
            predictions[t] = total
        fill(predictions[t] if free else y[t], order, width, of_y[t * step :])
    return predictions


def predict(model, u, y, free=False):
    return loop(model["weights"], *curves(model), u, y, free)


def read(name):
    table = pd.read_csv(name)
    return table["u"].to_numpy(copy=True), table["y"].to_numpy(copy=True)


def load():
    return dict(np.load("peer.npz"))


def write(predictions, **columns):
    bounds = {"lower": predictions - 0.1, "upper": predictions + 0.1}
    pd.DataFrame({**columns, "prediction": predictions, **bounds}).to_csv(os.devnull)


def predict_file(free):
    u, y = read("old.csv")
    write(predict(load(), u, y, free), actual=y)


def forecast_file():
    model, (u, y) = load(), read("new.csv")
    u, y = np.append(model["u"], u[:HORIZON]), np.append(model["y"], y[:HORIZON])
    write(predict(model, u, y, free=True)[LAGS:])


def explain():
    model = load()
    by_mode = model["weights"][:-1].reshape(2 * LAGS, -1)
    effects = by_mode @ features(np.linspace(-2, 2, 65), *curves(model)).T
    return json.dumps({"shares": effects.var(1).tolist(), "curves": effects.tolist()})


def seconds(job):
    """Returns the job's median time, measured as `median_seconds` in main.rs measures ours."""
    times = []
    while len(times) < 2 or sum(times) < 0.5:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median_low(times)


old, new = read("old.csv"), read("new.csv")
model = fit(*old)
np.savez("peer.npz", **model)
errors = (predict(model, *new) - new[1])[LAGS:]
jobs = {
    "Fit::run": lambda: fit(*old),
    "predict": lambda: predict(model, *old),
    "simulate": lambda: predict(model, *old, free=True),
    "update": lambda: update(model, *new),
    "load": load,
    "fwf fit": lambda: np.savez("fitted.npz", **fit(*read("old.csv"))),
    "fwf predict": lambda: predict_file(free=False),
    "fwf predict --simulate": lambda: predict_file(free=True),
    "fwf forecast": forecast_file,
    "fwf explain": explain,
    "fwf update": lambda: np.savez("updated.npz", **update(load(), *read("new.csv"))),
}
times = {name: seconds(job) for name, job in jobs.items()}
print(json.dumps({"seconds": times, "rmse": math.sqrt(np.mean(errors**2))}))
