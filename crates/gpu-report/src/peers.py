"""Times one library on the problems of `problems.rs`, and prints a list of seconds."""

import importlib.util
import json
import math
import statistics
import sys
import time

request = json.loads(sys.argv[1])


def ranges(op, length):
    if op == "Cumprod":
        return [(1 - length**-0.5, 1 + length**-0.5)]
    return [(0, 1), (-1, 1)] if op == "Recurrence" else [(-1, 1)]


def with_torch(op, shape, backward):
    import torch

    device = "cpu" if request["on_cpu"] else "cuda"
    function = {
        "Cumsum": lambda x: x.cumsum(1),
        "Cumprod": lambda x: x.cumprod(1),
        "Cummax": lambda x: x.cummax(1).values,
        "Logcumsumexp": lambda x: x.logcumsumexp(1),
        "Sum": lambda x: x.sum(1, keepdim=True),
    }.get(op)
    if function is None:
        return None
    x = torch.empty(shape, device=device).uniform_(*ranges(op, shape[1])[0])
    # PyTorch's fastest kernels are for the last axis, and for a lone lane.
    x = x.squeeze(2).requires_grad_(backward)

    def call():
        y = function(x)
        return torch.autograd.grad(y, x, torch.ones_like(y)) if backward else y

    return median_seconds(call, lambda _: device == "cuda" and torch.cuda.synchronize())


def with_jax(op, shape, backward):
    import jax
    from jax import lax

    def compose(earlier, later):
        return earlier[0] * later[0], later[0] * earlier[1] + later[1]

    function = {
        "Cumsum": lambda x: lax.cumsum(x, 1),
        "Cumprod": lambda x: lax.cumprod(x, 1),
        "Cummax": lambda x: lax.cummax(x, 1),
        "Logcumsumexp": lambda x: lax.cumlogsumexp(x, 1),
        "Recurrence": lambda a, b: lax.associative_scan(compose, (a, b), axis=1)[1],
        "Sum": lambda x: x.sum(1, keepdims=True),
    }.get(op)
    if function is None:
        return None

    def both_passes(cotangent, *inputs):
        y, pull_back = jax.vjp(function, *inputs)
        return y, pull_back(cotangent)

    with jax.default_device(jax.devices("cpu" if request["on_cpu"] else "gpu")[0]):
        inputs = [
            jax.random.uniform(jax.random.key(seed), shape, minval=low, maxval=high)
            for seed, (low, high) in enumerate(ranges(op, shape[1]))
        ]
        if backward:
            inputs.insert(0, jax.numpy.ones(jax.eval_shape(function, *inputs).shape))
        compiled = jax.jit(both_passes if backward else function)
        return median_seconds(lambda: compiled(*inputs), jax.block_until_ready)


def median_seconds(call, wait):
    def sample(calls):
        start = time.perf_counter()
        for _ in range(calls):
            result = call()
        wait(result)
        return (time.perf_counter() - start) / calls

    sample(1)
    calls = math.ceil(request["sample_seconds"] / sample(1))
    return statistics.median(sample(calls) for _ in range(request["samples"]))


def seconds(problem):
    try:
        return {"torch": with_torch, "jax": with_jax}[request["library"]](*problem)
    except (RuntimeError, AssertionError) as error:
        # Such as no memory for one problem, or a build of the library that has no GPU.
        print(f"{request['library']} failed on {problem}: {error}", file=sys.stderr)
        return None


if importlib.util.find_spec(request["library"]) is None:
    sys.exit(f"{request['library']} is not installed")
print(json.dumps([seconds(problem) for problem in request["problems"]]))
