"""The recurrences of cells.rs, written in JAX for `lax.scan`."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

Numbers = list[Any]
Step = Callable[[Numbers, Numbers], tuple[Numbers, Any]]


@jax.custom_jvp
def spike(excess: Any) -> Any:
    return (excess > 0).astype(excess.dtype)


@spike.defjvp
def spike_slope(primals: Any, tangents: Any) -> tuple[Any, Any]:
    return spike(primals[0]), tangents[0] / (1 + 2 * abs(primals[0])) ** 2


def neuron(state: Numbers, inputs: Numbers) -> tuple[Numbers, Any]:
    (m,), (leak, threshold, current) = state, inputs
    m = leak * m + current - jnp.where(m > threshold, lax.stop_gradient(threshold), 0)
    return [m], spike(m - threshold)


def biquad(state: Numbers, inputs: Numbers) -> tuple[Numbers, Any]:
    (s1, s2), (b0, b1, b2, a1, a2, x) = state, inputs
    y = b0 * x + s1
    return [b1 * x + s2 - a1 * y, b2 * x - a2 * y], y


def slstm(state: Numbers, inputs: Numbers) -> tuple[Numbers, Any]:
    (c, n, m), (i, f, z, o) = state, inputs
    scale = jnp.maximum(f + m, i)
    write, keep = jnp.exp(i - scale), jnp.exp(f + m - scale)
    c, n = keep * c + write * jnp.tanh(z), keep * n + write
    return [c, n, scale], jax.nn.sigmoid(o) * c / n


def garch(state: Numbers, inputs: Numbers) -> tuple[Numbers, Any]:
    (v,), (omega, rise, fall, beta, r) = state, inputs
    v = omega + jnp.where(r < 0, fall, rise) * r * r + beta * v
    return [v], jnp.sqrt(v)


def damped_trend(state: Numbers, inputs: Numbers) -> tuple[Numbers, Any]:
    (level, trend), (alpha, beta, phi, y) = state, inputs
    forecast = level + phi * trend
    error = y - forecast
    return [forecast + alpha * error, phi * trend + beta * error], forecast


# Each cell's step function and initial state.
CELLS: dict[str, tuple[Step, list[float]]] = {
    "Neuron": (neuron, [0]),
    "Biquad": (biquad, [0, 0]),
    "Slstm": (slstm, [0, 1, 0]),
    "Garch": (garch, [1]),
    "DampedTrend": (damped_trend, [0, 0]),
}


def recur(name: str, checkpointed: bool, operands: Numbers, *_options: Any) -> Numbers:
    """Runs the named cell along axis 1.

    An operand of size 1 on that axis is a parameter. The loop's body captures it, and the scan
    slices only the other operands.
    """
    step, start = CELLS[name]
    values = operands[-1]

    def body(state: Numbers, sliced: Numbers) -> tuple[Numbers, Any]:
        return step(state, [x[:, 0] if s is None else s for x, s in zip(operands, sliced)])

    first = [jnp.full_like(values[:, 0], value) for value in start]
    steps = [x.swapaxes(0, 1) if x.shape[1] > 1 else None for x in operands]
    _, outputs = lax.scan(jax.checkpoint(body, prevent_cse=False) if checkpointed else body, first, steps)
    return [outputs.swapaxes(0, 1)]
