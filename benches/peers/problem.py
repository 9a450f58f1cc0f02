"""A row of the comparison, with its tensors as NumPy arrays. Every op runs along axis 1."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import ml_dtypes
import numpy as np

DTYPES = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}
DTYPES |= {"i32": np.int32, "i64": np.int64, "u8": np.bool_}


@dataclass
class Peer:
    """`call` is timed. It returns the output or, with backward, the operands' gradients."""

    call: Callable
    to_numpy: Callable


@dataclass
class Problem:
    op: str
    traits: list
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
        return Problem(row["op"], row["traits"], request["backward"], *tensors)

    @property
    def dtype(self):
        return self.operands[0].dtype

    def widened(self):
        """The same problem in f64, unless it is over integers."""
        if self.dtype.kind == "i":
            return self
        operands = [array.astype(np.float64) for array in self.operands]
        initial = [array.astype(np.float64) for array in self.initial]
        return replace(self, operands=operands, initial=initial)

    def laid_out(self, array):
        """`array` with the strides that the row asks for."""
        if "Transposed" in self.traits:
            return np.ascontiguousarray(array.swapaxes(0, 1)).swapaxes(0, 1)
        if "Sliced" in self.traits:
            return np.pad(array, [(0, 0), (0, 3), (0, 0)])[:, : array.shape[1]]
        return array

    def lowest_and_highest(self):
        if self.dtype.kind == "i":
            return np.iinfo(self.dtype).min, np.iinfo(self.dtype).max
        return -np.inf, np.inf


def filter_features(xp, x, weights, log_widths, centres, roots):
    """The filter's features in PyTorch or JAX, as (rows, lags, order)."""
    u = (x - centres) * xp.exp(-log_widths)
    return xp.cumprod(xp.concatenate([xp.exp(-u * u / 2), u * roots], 2), 2)


def filter_forward(xp, x, weights, log_widths, centres, roots):
    """The filter's prediction by Horner's rule, which a compiler can fuse."""
    u, total = (x - centres) * xp.exp(-log_widths), weights[:, :, -1:]
    for k in reversed(range(weights.shape[2] - 1)):
        total = total * (u * roots[k]) + weights[:, :, k : k + 1]
    return (xp.exp(-u * u / 2) * total).sum(1)[:, None]


def inverse_roots(problem):
    return (np.arange(1, problem.operands[1].shape[2]) ** -0.5).astype(problem.dtype)
