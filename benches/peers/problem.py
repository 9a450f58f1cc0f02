"""A row of the comparison, with its tensors as NumPy arrays. Every op runs along axis 1."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import ml_dtypes
import numpy as np

DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
DTYPES |= {"i32": np.int32, "i64": np.int64, "u8": np.bool_}


@dataclass
class Peer:
    """Another library's way to solve a problem.

    `call` is the function that is timed. `to_numpy` turns its result into a list of arrays: the
    output or, if the backward pass is timed, the operands' gradients.
    """

    call: Callable
    to_numpy: Callable


@dataclass
class Problem:
    op: str
    traits: list
    mixer: dict | None
    backward: bool
    operands: list
    initial: list
    resets: np.ndarray | None
    ours: list

    @staticmethod
    def load(request):
        def read(name):
            files = request[name]
            return [np.fromfile(f["path"], DTYPES[f["dtype"]]).reshape(f["shape"]) for f in files]

        row, resets = request["row"], next(iter(read("resets")), None)
        tensors = read("operands"), read("initial"), resets, read("ours")
        return Problem(row["op"], row["traits"], row["mixer"], request["backward"], *tensors)

    @property
    def dtype(self):
        return self.operands[0].dtype

    def widened(self):
        """Returns this problem in f64. A problem over integers is returned unchanged."""
        if self.dtype.kind == "i":
            return self
        operands = [array.astype(np.float64) for array in self.operands]
        initial = [array.astype(np.float64) for array in self.initial]
        return replace(self, operands=operands, initial=initial)

    def laid_out(self, array):
        """Returns `array` with the strides that the row's traits ask for."""
        if "Transposed" in self.traits:
            return np.ascontiguousarray(array.swapaxes(0, 1)).swapaxes(0, 1)
        if "Sliced" in self.traits:
            return np.pad(array, [(0, 0), (0, 3), (0, 0)])[:, : array.shape[1]]
        return array

    def lowest_and_highest(self):
        if self.dtype.kind == "i":
            return np.iinfo(self.dtype).min, np.iinfo(self.dtype).max
        return -np.inf, np.inf


def filter_features(xp: Any, roots: Any, x: Any, _weights: Any, log_widths: Any, centres: Any) -> Any:
    """Returns the filter's features as (rows, lags, order). `xp` is `torch` or `jax.numpy`."""
    u = (x - centres) * xp.exp(-log_widths)
    return xp.cumprod(xp.concatenate([xp.exp(-u * u / 2), u * roots], 2), 2)


def filter_forward(
    xp: Any, roots: Any, x: Any, weights: Any, log_widths: Any, centres: Any, *mixed: Any
) -> Any:
    """The filter's prediction by Horner's rule, which a compiler can fuse.

    `mixed` is empty, or holds the mixing, the slopes and the intercept.
    """
    x = x[:, :, 0]
    seen = x @ mixed[0][0] if mixed else x
    u = (seen - centres[:, :, 0]) * xp.exp(-log_widths[:, :, 0])
    higher = weights[0, :, 1:] * xp.cumprod(roots, 0)
    total = higher[:, -1]
    for k in reversed(range(higher.shape[1] - 1)):
        total = total * u + higher[:, k]
    y = (xp.exp(-u * u / 2) * (total * u + weights[0, :, 0])).sum(1)
    if mixed:
        y = y + x @ mixed[1][0, :, 0] + mixed[2][0, 0]
    return y[:, None, None]


def inverse_roots(problem: Problem) -> np.ndarray:
    return (np.arange(1, problem.operands[1].shape[2]) ** -0.5).astype(problem.dtype)
