"""Times one library on the problems of `problems.rs`, and prints a list of seconds."""

import importlib.util
import json
import math
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

Shape = list[int]
Function = Callable[..., Any]

request = json.loads(sys.argv[1])


def operands(op: str, shape: Shape) -> list[tuple[Shape, float, float]]:
    """The shape of each operand, and the range of its values."""
    batch, length, channels = shape
    if op == "Cumprod":
        return [(shape, 1 - length**-0.5, 1 + length**-0.5)]
    if op in ("Recurrence", "Windowed", "Cell"):
        return [(shape, 0, 1), (shape, -1, 1)]
    if op == "SharedGate":
        return [(shape, -1, 1), ([batch, length, 1], 0, 1)]
    if op == "Selective":
        rates, by_step = [1, channels, request["state"]], [batch, length, request["state"]]
        return [(shape, -1, 1), (shape, 0, 0.1), (rates, -2, 0), (by_step, -1, 1), (by_step, -1, 1)]
    if op in ("Attention", "DeltaRule"):
        by_head = [batch, length, channels // request["head"]]
        inputs = [*[(shape, -0.125, 0.125)] * 3, (by_head, -0.1, 0.0), (by_head, 0.0, 1.0)]
        return inputs if op == "DeltaRule" else inputs[:-1]
    if op == "Series":
        shapes = [shape, [1, length, 1], [1, length, 1], [1, length, request["order"]]]
        return [(sizes, -1, 1) for sizes in shapes]
    return [(shape, -1, 1)]


def with_torch(op: str, shape: Shape, backward: bool) -> float | None:
    import torch

    device = "cpu" if request["on_cpu"] else "cuda"
    functions: dict[str, Function] = {
        "Cumsum": lambda x: x.cumsum(1),
        "Cumprod": lambda x: x.cumprod(1),
        "Cummax": lambda x: x.cummax(1).values,
        "Logcumsumexp": lambda x: x.logcumsumexp(1),
        "Sum": lambda x: x.sum(1, keepdim=True),
        "Max": lambda x: x.amax(1, keepdim=True),
        "LogSumExp": lambda x: x.logsumexp(1, keepdim=True),
    }
    if op not in functions:
        return None
    _, low, high = operands(op, shape)[0]
    # PyTorch's fastest kernels are for the last axis, and for a lone lane.
    x = torch.empty(shape, device=device).uniform_(low, high).squeeze(2).requires_grad_(backward)

    def call() -> object:
        y = functions[op](x)
        return torch.autograd.grad(y, x, torch.ones_like(y)) if backward else y

    return median_seconds(call, lambda _: device == "cuda" and torch.cuda.synchronize())


def jax_function(op: str) -> Function:
    """The windowed sum and the series are unrolled by Horner's rule, which XLA fuses."""
    import jax
    from jax import lax
    from jax import numpy as jnp

    def compose(earlier: Any, later: Any) -> Any:
        return earlier[0] * later[0], later[0] * earlier[1] + later[1]

    def windowed(x: Any, y: Any) -> Any:
        padded, total = jnp.pad(x, [(0, 0), (0, request["window"]), (0, 0)]), 0.0
        for term in reversed(range(min(request["window"], x.shape[1]))):
            total = (total + 1) * (padded[:, term : term + x.shape[1]] * y)
        return total

    def series(x: Any, centres: Any, log_widths: Any, weights: Any) -> Any:
        u, total = (x - centres) * jnp.exp(-log_widths), 0.0
        for k in reversed(range(request["order"])):
            total = total * u * (k + 1) ** -0.5 + weights[:, :, k : k + 1]
        return (total * jnp.exp(-0.5 * u * u)).sum(1, keepdims=True)

    def in_order(step: Function, state: Any, *inputs: Any) -> Any:
        """`lax.scan` along the middle axis."""
        by_step = [x.swapaxes(0, 1) for x in inputs]
        return lax.scan(lambda h, x: step(h, *x), state, by_step, unroll=8)[1].swapaxes(0, 1)

    def cell(a: Any, b: Any) -> Any:
        return in_order(lambda h, a, b: (jnp.tanh(a * h + b),) * 2, jnp.zeros_like(a[:, 0]), a, b)

    def selective(u: Any, delta: Any, a: Any, b: Any, c: Any) -> Any:
        def step(h: Any, u: Any, delta: Any, b: Any, c: Any) -> Any:
            h = jnp.exp(delta[..., None] * a) * h + (delta * u)[..., None] * b[:, None]
            return h, (h * c[:, None]).sum(-1)

        return in_order(jax.checkpoint(step), jnp.zeros((len(u), *a.shape[1:])), u, delta, b, c)

    def attention(*inputs: Any) -> Any:
        def step(state: Any, q: Any, k: Any, v: Any, log_decay: Any, beta: Any = None) -> Any:
            state = jnp.exp(log_decay)[..., None, None] * state
            if beta is not None:
                v = beta[..., None] * (v - (state * k[..., None]).sum(-2))
            state = state + k[..., None] * v[..., None, :]
            return state, (state * q[..., None]).sum(-2)

        shape, head = inputs[0].shape, request["head"]
        q, k, v = (x.reshape(*shape[:2], -1, head) for x in inputs[:3])
        state = jnp.zeros((shape[0], q.shape[2], head, head))
        return in_order(jax.checkpoint(step), state, q, k, v, *inputs[3:]).reshape(shape)

    functions: dict[str, Function] = {
        "SharedGate": lambda b, a: lax.associative_scan(compose, (a, b), axis=1)[1],
        "Cell": cell,
        "Selective": selective,
        "Attention": attention,
        "DeltaRule": attention,
        "Cumsum": lambda x: lax.cumsum(x, 1),
        "Cumprod": lambda x: lax.cumprod(x, 1),
        "Cummax": lambda x: lax.cummax(x, 1),
        "Logcumsumexp": lambda x: lax.cumlogsumexp(x, 1),
        "Recurrence": lambda a, b: lax.associative_scan(compose, (a, b), axis=1)[1],
        "Windowed": windowed,
        "Sum": lambda x: x.sum(1, keepdims=True),
        "Max": lambda x: x.max(1, keepdims=True),
        "LogSumExp": lambda x: jax.nn.logsumexp(x, 1, keepdims=True),
        "Series": series,
    }
    return functions[op]


def with_jax(op: str, shape: Shape, backward: bool) -> float:
    import jax

    function = jax_function(op)

    def both_passes(cotangent: Any, *inputs: Any) -> Any:
        y, pull_back = jax.vjp(function, *inputs)
        return y, pull_back(cotangent)

    with jax.default_device(jax.devices("cpu" if request["on_cpu"] else "gpu")[0]):
        inputs = [
            jax.random.uniform(jax.random.key(seed), sizes, minval=low, maxval=high)
            for seed, (sizes, low, high) in enumerate(operands(op, shape))
        ]
        if backward:
            inputs.insert(0, jax.numpy.ones(jax.eval_shape(function, *inputs).shape))
        compiled = jax.jit(both_passes if backward else function)
        return median_seconds(lambda: compiled(*inputs), jax.block_until_ready)


def median_seconds(call: Callable[[], object], wait: Callable[[object], object]) -> float:
    def sample(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            result = call()
        wait(result)
        return (time.perf_counter() - start) / calls

    sample(1)
    once = sample(1)
    if once > request["slow_seconds"]:
        return once
    calls = math.ceil(request["sample_seconds"] / once)
    return statistics.median(sample(calls) for _ in range(request["samples"]))


def seconds(problem: tuple[str, Shape, bool]) -> float | None:
    try:
        return (with_torch if request["library"] == "torch" else with_jax)(*problem)
    except (RuntimeError, AssertionError) as error:
        # Such as no memory for one problem, or a build of the library that has no GPU.
        print(f"{request['library']} failed on {problem}: {error}", file=sys.stderr)
        return None


if importlib.util.find_spec(request["library"]) is None:
    sys.exit(f"{request['library']} is not installed")
print(json.dumps([seconds(problem) for problem in request["problems"]]))
