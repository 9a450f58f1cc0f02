"""The peers in jitted JAX: its built-in ops, `lax.scan` and `lax.associative_scan`."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from cells import CELLS, recur
from jax import lax
from problem import Peer, filter_features, filter_forward, inverse_roots

jax.config.update("jax_enable_x64", True)

# Beyond this many elements, the gradients of `lax.associative_scan` and of JAX's built-in scans do
# not fit in memory.
MOST_FOR_TREE_GRADIENTS = 30_000_000

REDUCTIONS = {
    "Sum": lambda x: x.sum(1, x.dtype, keepdims=True),
    "Mean": lambda x: x.mean(1, keepdims=True),
    "Prod": lambda x: x.prod(1, x.dtype, keepdims=True),
    "Max": lambda x: x.max(1, keepdims=True),
    "Min": lambda x: x.min(1, keepdims=True),
    "LogSumExp": lambda x: jax.nn.logsumexp(x, 1, keepdims=True),
}
BUILT_IN = {
    "Cumsum": lax.cumsum,
    "Cumprod": lax.cumprod,
    "Cummax": lax.cummax,
    "Cummin": lax.cummin,
    "Logcumsumexp": lax.cumlogsumexp,
}


def affine(p, q):
    return [p[0] * q[0], q[0] * p[1] + q[1]]


def complex_affine(p, q):
    def times(re, im):
        return q[0] * re - q[1] * im, q[0] * im + q[1] * re

    re, im = times(*p[2:])
    return [*times(*p[:2]), re + q[2], im + q[3]]


def mobius(p, q):
    (a, b, c, d), (e, f, g, h) = p, q
    product = [e * a + f * c, e * b + f * d, g * a + h * c, g * b + h * d]
    scale = 1 / sum(abs(entry) for entry in product)
    return [entry * scale for entry in product]


class Operator:
    """A scan's operator.

    Unless `step` is given, the state is the last numbers of an element, such as `b` in `(a, b)`,
    and a step is made with `combine`.
    """

    def __init__(self, combine, start, step=None):
        def tail_step(state, element):
            return combine([*element[: -len(state)], *state], element)[-len(state) :]

        self.combine, self.start, self.step = combine, start, step or tail_step


def operator(problem):
    def single(combine, start):
        return Operator(lambda p, q: [combine(p[0], q[0])], [start])

    def mobius_step(state, element):
        (p,), (a, b, c, d) = state, element
        return [(a * p + b) / (c * p + d)]

    lowest, highest = problem.lowest_and_highest()
    return {
        "Cumsum": single(jnp.add, 0),
        "Cumprod": single(jnp.multiply, 1),
        "Cummax": single(lambda p, q: jnp.where(q >= p, q, p), lowest),
        "Cummin": single(lambda p, q: jnp.where(q <= p, q, p), highest),
        "Logcumsumexp": single(jnp.logaddexp, lowest),
        "Recurrence": Operator(affine, [0]),
        "ClosureScan": Operator(affine, [0]),
        "ComplexRecurrence": Operator(complex_affine, [0, 0]),
        "UserOperator": Operator(mobius, [0], mobius_step),
    }.get(problem.op)


def unless_reset(reset, kept, start):
    return kept if reset is None else [jnp.where(reset, s, k) for k, s in zip(kept, start)]


def first_state(op, x, initial):
    return initial or [jnp.full_like(x[:, :1], value) for value in op.start]


def sequential(op, traits, operands, initial, resets):
    length = operands[-1].shape[1]

    def step(state, sliced):
        element = [x[:, 0] if s is None else s for x, s in zip(operands, sliced[0])]
        before = unless_reset(sliced[1], state, op.start)
        after = op.step(before, element)
        return after, before if "Exclusive" in traits else after

    def by_step(x):
        return x.swapaxes(0, 1) if x is not None and x.shape[1] == length else None

    state = [number[:, 0] for number in first_state(op, operands[-1], initial)]
    steps = [by_step(x) for x in operands], by_step(resets)
    _, states = lax.scan(step, state, steps, reverse="Reverse" in traits)
    return [number.swapaxes(0, 1) for number in states]


def from_prefixes(prefixes_of, op, traits, operands, initial, resets):
    """Adds an initial state, resets and exclusive outputs to the scan `prefixes_of`.

    JAX's own scans have only the `reverse` option.
    """
    reverse, first = "Reverse" in traits, first_state(op, operands[-1], initial)
    prefixes, was_reset = prefixes_of(op, jnp.broadcast_arrays(*operands), resets, reverse)
    if initial or len(prefixes) == 4 and len(op.start) == 1:
        states = op.step(unless_reset(was_reset, first, op.start), prefixes)
    else:
        states = prefixes[-len(op.start) :]
    if "Exclusive" not in traits:
        return states
    parts = [[y[:, 1:], h] if reverse else [h, y[:, :-1]] for y, h in zip(states, first)]
    return unless_reset(resets, [jnp.concatenate(part, 1) for part in parts], op.start)


def associative_prefixes(op, elements, resets, reverse):
    def combine(p, q):
        combined = unless_reset(q[1], op.combine(p[0], q[0]), q[0])
        return combined, None if resets is None else p[1] | q[1]

    return lax.associative_scan(combine, (list(elements), resets), reverse, axis=1)


def windowed(operands, _initial, _resets):
    """Computes the windowed sum by Horner's rule, adding one term to every window at each step."""
    x, y, *weights = operands
    length = x.shape[1]
    weights = weights[0].ravel()[:length] if weights else jnp.ones(length, x.dtype)
    padded = jnp.pad(x, [(0, 0), (0, len(weights)), (0, 0)])

    def step(total, term):
        k, weight = term
        return lax.dynamic_slice_in_dim(padded, k, length, 1) * y * (weight + total), None

    terms = jnp.arange(len(weights)), weights
    return [lax.scan(step, jnp.zeros_like(x), terms, reverse=True)[0]]


def fold(combine, operands, _initial, _resets):
    steps = operands[0].swapaxes(0, 1)
    total, _ = lax.scan(lambda p, q: (combine(p, q), None), steps[0], steps[1:])
    return [total[:, None]]


def functions(problem):
    """Yields a name and a function for each way to solve the problem in JAX.

    Each function takes the operands, the initial state and the resets, and returns a list of
    outputs.
    """
    name, traits = problem.op, problem.traits
    if op := operator(problem):
        yield "JAX lax.scan", partial(sequential, op, traits)
        if problem.backward and problem.operands[-1].size > MOST_FOR_TREE_GRADIENTS:
            return
        yield "JAX associative_scan", partial(from_prefixes, associative_prefixes, op, traits)
        if name in BUILT_IN and problem.resets is None:

            def prefixes(_op, elements, _resets, reverse):
                return [BUILT_IN[name](elements[0], 1, reverse)], None

            yield "JAX", partial(from_prefixes, prefixes, op, traits)
    elif name in CELLS:
        yield "JAX lax.scan", partial(recur, name, False)
        if problem.backward:
            yield "JAX checkpointed", partial(recur, name, True)
    elif name in REDUCTIONS:
        yield "JAX", lambda operands, *_: [REDUCTIONS[name](operands[0])]
    elif name == "Windowed":
        yield "JAX lax.scan", windowed
    elif name.startswith("Closure"):
        combine = jnp.multiply if name == "ClosureReduce" else lambda p, q: p * 0.5 + q
        yield "JAX lax.scan", partial(fold, combine)
    else:
        route = filter_forward if name == "Filter" else filter_features
        yield "JAX", lambda operands, *_: [route(jnp, inverse_roots(problem), *operands)]


def peers(problem):
    return timed(problem, functions(problem))


def timed(problem, named_functions):
    arguments = jax.device_put((problem.operands, problem.initial, problem.resets))
    for name, run in named_functions:
        if not problem.backward:
            yield name, compiled(run, arguments, lambda outputs: outputs[:1])
            continue

        def with_gradients(ones, operands, *options, run=run):
            outputs, pull_back = jax.vjp(lambda operands: run(operands, *options), operands)
            return outputs, pull_back([ones, *map(jnp.zeros_like, outputs[1:])])[0]

        output = jax.eval_shape(run, *arguments)[0]
        ones = jnp.ones(output.shape, output.dtype)
        yield name, compiled(with_gradients, (ones, *arguments), lambda both: both[1])


def compiled(function, arguments, checked):
    function = jax.jit(function)

    def call():
        results = function(*arguments)
        checked(results)[0].block_until_ready()
        return results

    return Peer(call, lambda results: [np.asarray(result) for result in checked(results)])


def forget():
    jax.clear_caches()
