"""The peers in Numba, which are explicit parallel loops.

They have no backward pass, and they accumulate in the tensors' own precision.
"""

import numpy as np
from numba import njit, prange
from problem import Peer


@njit(parallel=True)
def recurrence_of_rows(a, b, initial, resets, exclusive, h):
    for row in prange(b.shape[0]):
        state = initial[row, 0, 0]
        for t in range(b.shape[1]):
            if resets is not None and resets[row, t, 0]:
                state = b.dtype.type(0)
            after = a[row, t, 0] * state + b[row, t, 0]
            h[row, t, 0] = state if exclusive else after
            state = after


@njit(parallel=True)
def recurrence_of_columns(a, b, initial, resets, exclusive, h):
    for row in prange(b.shape[0]):
        state = initial[row, 0].copy()
        for t in range(b.shape[1]):
            if resets is not None and resets[row, t, 0]:
                state[:] = 0
            for column in range(b.shape[2]):
                after = a[row, t, column] * state[column] + b[row, t, column]
                h[row, t, column] = state[column] if exclusive else after
                state[column] = after


@njit(parallel=True, fastmath={"contract"})
def windowed(x, y, weights):
    """Computes the windowed sum of each row by Horner's rule.

    The innermost loop runs over the windows' starts, so that it vectorises.
    """
    sums = np.zeros(x.shape, x.dtype)
    rows, length, inner = x.shape
    x, y, flat = x.reshape(rows, -1), y.reshape(rows, -1), sums.reshape(rows, -1)
    for row in prange(rows):
        factors, totals = y[row], flat[row]
        for k in range(min(len(weights), length) - 1, -1, -1):
            shifted, weight = x[row, k * inner :], weights[k]
            for i in range(len(shifted)):
                totals[i] = shifted[i] * factors[i] * (weight + totals[i])
    return sums


def recurrence(problem):
    a, b = (problem.laid_out(array) for array in problem.operands)
    direction = slice(None, None, -1 if "Reverse" in problem.traits else 1)
    a = a if a.shape == b.shape else np.broadcast_to(a, b.shape)
    resets = None if problem.resets is None else problem.resets[:, direction]
    initial = problem.initial[0] if problem.initial else np.zeros_like(b[:, :1])
    arguments = a[:, direction], b[:, direction], initial, resets, "Exclusive" in problem.traits
    loop = recurrence_of_rows if b.shape[2] == 1 else recurrence_of_columns

    def call():
        h = np.empty(b.shape, b.dtype)
        loop(*arguments, h[:, direction])
        return h

    return call


def peers(problem):
    if problem.backward or problem.dtype.itemsize < 4:
        return
    if problem.op == "Recurrence":
        yield "Numba", Peer(recurrence(problem), lambda h: [h])
    elif problem.op == "Windowed":
        x, y, *weights = problem.operands
        weights = weights[0].ravel() if weights else np.ones(x.shape[1], x.dtype)
        yield "Numba", Peer(lambda: windowed(x, y, weights), lambda sums: [sums])
