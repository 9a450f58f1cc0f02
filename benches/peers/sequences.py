"""The selective scan and linear attention in JAX, PyTorch, Numba and ONNX Runtime."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import jax_peers
import numpy as np
import onnxruntime
import torch
import torch_peers
from jax import lax
from numba import njit, prange
from onnx import TensorProto, helper
from problem import Peer, Problem

# The number of steps between two of JAX's checkpoints, and in a chunk of PyTorch's linear
# attention. PyTorch's selective scan uses chunks a quarter as long.
CHUNK = 64

# Without checkpoints, JAX stores the state at every step. If those states hold more than this many
# numbers in all, they do not fit in memory.
MOST_FOR_STORED_STATES = 100_000_000

Mixer = dict[str, Any]


def unpacked(mixer: Mixer, operands: list[Any]) -> list[Any]:
    """Returns `v, q, k, g, beta, a, b`, each as (batch, length, heads or groups, size).

    An operand that the rule does not have is None.
    """
    counts = [mixer["heads"], mixer["groups"], mixer["groups"], *[mixer["heads"]] * 3]
    given = [x.reshape(*x.shape[:2], count, -1) for x, count in zip(operands, counts)]
    if mixer["rule"] == "LowRank":
        given.insert(4, None)
    return given + [None] * (7 - len(given))


def lax_scan(step: Any, first: Any, steps: list[Any], checkpoints: str) -> Any:
    """Runs `lax.scan` along axis 1, and returns its outputs.

    `checkpoints` is "none", "step" or "chunk".
    """
    steps = jax.tree.map(lambda x: x.swapaxes(0, 1), steps)
    if checkpoints == "step":
        step = jax.checkpoint(step, prevent_cse=False)
    if checkpoints != "chunk":
        return lax.scan(step, first, steps)[1].swapaxes(0, 1)

    def in_chunks(x: Any) -> Any:
        return jnp.pad(x, [(0, -len(x) % CHUNK), *[(0, 0)] * (x.ndim - 1)]).reshape(-1, CHUNK, *x.shape[1:])

    chunk = jax.checkpoint(partial(lax.scan, step), prevent_cse=False)
    outputs = lax.scan(chunk, first, jax.tree.map(in_chunks, steps))[1]
    return outputs.reshape(-1, *outputs.shape[2:])[: len(steps[0])].swapaxes(0, 1)


def jax_selective(checkpoints: str, operands: list[Any], *_options: Any) -> list[Any]:
    """The selective scan in JAX.

    The state is laid out as (batch, state, channels), so that the sum over the state axis adds
    whole rows.
    """
    u, delta, a, b, c = operands
    rates = a.swapaxes(1, 2)

    def step(h: Any, sliced: list[Any]) -> tuple[Any, Any]:
        u, delta, b, c = sliced
        h = jnp.exp(delta[:, None] * rates) * h + (delta * u)[:, None] * b[:, :, None]
        return h, (h * c[:, :, None]).sum(1)

    first = jnp.zeros((len(u), *rates.shape[1:]), u.dtype)
    return [lax_scan(step, first, [u, delta, b, c], checkpoints)]


def jax_attention(mixer: Mixer, checkpoints: str, operands: list[Any], *_options: Any) -> list[Any]:
    def step(s: Any, sliced: list[Any]) -> tuple[Any, Any]:
        w, *columns = sliced
        q, k, g, beta, a, b = (x if x is None else x[..., None] for x in columns)
        q, k = (jnp.repeat(x, mixer["heads"] // mixer["groups"], 1) for x in (q, k))
        decayed = s if g is None else jnp.exp(g) * s
        if beta is not None:
            w = beta[..., 0] * (w - (decayed * k).sum(2))
        after = decayed + k * w[:, :, None]
        if a is not None:
            after = after + b * (s * a).sum(2, keepdims=True)
        return after, (after * q).sum(2)

    steps = unpacked(mixer, operands)
    batch, _, heads, values = steps[0].shape
    first = jnp.zeros((batch, heads, mixer["keys"], values), steps[0].dtype)
    return [lax_scan(step, first, steps, checkpoints).reshape(operands[0].shape)]


def torch_selective(u: Any, delta: Any, a: Any, b: Any, c: Any) -> Any:
    """The selective scan in PyTorch, computed in chunks.

    Within a chunk it divides by the cumulative decay. That is safe only because this benchmark's
    decays are mild.
    """
    h, outputs = 0, []
    for own_u, own_delta, own_b, own_c in zip(*(x.split(CHUNK // 4, 1) for x in (u, delta, b, c))):
        decay = (own_delta.cumsum(1)[..., None] * a).exp()
        states = decay * (h + ((own_delta * own_u)[..., None] * own_b[:, :, None] / decay).cumsum(1))
        h = states[:, -1:]
        outputs.append((states @ own_c[..., None])[..., 0])
    return torch.cat(outputs, 1)


def torch_attention(mixer: Mixer, *operands: Any) -> Any:
    """Linear attention in PyTorch, with matrix products inside each chunk and a loop over them."""
    batch, length, width = operands[0].shape

    def in_chunks(x: Any) -> Any:
        """Reshapes `x` to (batch, groups, heads in a group or 1, chunks, steps, size)."""
        x = torch.nn.functional.pad(x, (0, 0, 0, 0, 0, -length % CHUNK)) if length % CHUNK else x
        x = x.reshape(batch, -1, CHUNK, mixer["groups"], x.shape[2] // mixer["groups"], x.shape[3])
        return x.permute(0, 3, 4, 1, 2, 5).contiguous()

    chunked: list[Any] = [x if x is None else in_chunks(x) for x in unpacked(mixer, list(operands))]
    v, q, k, g, beta, a, b = chunked
    total = None if g is None else g.cumsum(-2)
    since_start, to_end = (None, None) if total is None else (total.exp(), (total[..., -1:, :] - total).exp())
    is_by_head = total is not None and total.shape[-1] == 1
    between = (total - total.mT).tril().exp() if total is not None and is_by_head else None

    def times(x: Any, factor: Any) -> Any:
        return x if factor is None else x * factor

    def scores(reader: Any, writer: Any, diagonal: int) -> Any:
        if since_start is None or is_by_head:
            return times(reader @ writer.mT, between).tril(diagonal)
        return ((reader * since_start) @ (writer / since_start).mT).tril(diagonal)

    # The delta rule and the low-rank term write rows that depend on the state at the chunk's start.
    # Those rows, called `lanes` below, equal `offset + reader @ state`.
    writer, offset, reader = k, v, None
    solve = partial(torch.linalg.solve_triangular, upper=False, unitriangular=True)
    if beta is not None:
        inverse = solve(beta * scores(k, k, -1), torch.eye(CHUNK, dtype=v.dtype)) * beta.mT
        offset, reader = inverse @ v, -inverse @ times(k, since_start)
    if a is not None:
        a = a * (-g).exp()
        inverse = solve(-scores(a, b, -1), torch.eye(CHUNK, dtype=v.dtype))
        writer, offset, reader = b, inverse @ (scores(a, k, -1) @ v), inverse @ (a * since_start)

    chunks = v.shape[3]
    gains = [None] * chunks if beta is not None else (times(k, to_end).mT @ v).unbind(3)
    fades = [None] * chunks if since_start is None else since_start[..., -1, :, None].unbind(3)
    terms = zip(*(x.unbind(3) for x in (times(writer, to_end), offset, reader))) if reader is not None else None
    s, states, lanes = v.new_zeros((*v.shape[:3], mixer["keys"], v.shape[-1])), [], []
    for gain, fade in zip(gains, fades):
        states.append(s)
        s = times(s, fade) if gain is None else times(s, fade) + gain
        if terms is not None:
            own_writer, own_offset, own_reader = next(terms)
            lanes.append(own_offset + own_reader @ states[-1])
            s = s + own_writer.mT @ lanes[-1]

    output = times(q, since_start) @ torch.stack(states, 3)
    if beta is None:
        output = output + scores(q, k, 0) @ v
    if lanes:
        output = output + scores(q, writer, 0) @ torch.stack(lanes, 3)
    return output.permute(0, 3, 4, 1, 2, 5).reshape(batch, -1, width)[:, :length]


@njit(parallel=True, fastmath=True)
def numba_selective(u: Any, delta: Any, a: Any, b: Any, c: Any) -> Any:
    batch, length, channels = u.shape
    y, blocks = np.empty_like(u), -(-channels // 64)
    for task in prange(batch * blocks):
        i, first = task // blocks, task % blocks * 64
        h = np.zeros((64, a.shape[2]), u.dtype)
        for t in range(length):
            for d in range(first, min(first + 64, channels)):
                step, written, total = delta[i, t, d], delta[i, t, d] * u[i, t, d], u.dtype.type(0)
                for n in range(a.shape[2]):
                    h[d - first, n] = np.exp(step * a[0, d, n]) * h[d - first, n] + written * b[i, t, n]
                    total += c[i, t, n] * h[d - first, n]
                y[i, t, d] = total
    return y


@njit(parallel=True, fastmath=True)
def numba_attention(v: Any, q: Any, k: Any, g: Any, beta: Any, a: Any, b: Any) -> Any:
    batch, length, heads, values = v.shape
    keys, output = q.shape[3], np.empty_like(v)
    for task in prange(batch * heads):
        i, h = task // heads, task % heads
        group, s = h * q.shape[2] // heads, np.zeros((keys, values), v.dtype)
        decay, w, z, o = np.ones(keys, v.dtype), s[0].copy(), s[0].copy(), s[0].copy()
        for t in range(length):
            if g is not None:
                for n in range(keys):
                    decay[n] = np.exp(g[i, t, h, n]) if n < g.shape[3] else decay[0]
            for m in range(values):
                w[m], z[m], o[m] = v[i, t, h, m], 0, 0
            for n in range(keys):
                if beta is not None:
                    weight = decay[n] * k[i, t, group, n]
                    for m in range(values):
                        w[m] -= weight * s[n, m]
                if a is not None:
                    weight = a[i, t, h, n]
                    for m in range(values):
                        z[m] += weight * s[n, m]
            for n in range(keys):
                fade, key, query = decay[n], k[i, t, group, n], q[i, t, group, n]
                if beta is not None:
                    key *= beta[i, t, h, 0]
                for m in range(values):
                    after = fade * s[n, m] + key * w[m]
                    if b is not None:
                        after += b[i, t, h, n] * z[m]
                    s[n, m] = after
                    o[m] += query * after
            for m in range(values):
                output[i, t, h, m] = o[m]
    return output


def onnx_runtime(mixer: Mixer, operands: list[Any]) -> Peer:
    """Builds a call to ONNX Runtime's LinearAttention.

    The queries and keys are repeated for each head here, outside the timed call.
    """
    v, q, k, g, beta, _, _ = unpacked(mixer, operands)
    q, k = (np.repeat(x, mixer["heads"] // mixer["groups"], 2) for x in (q, k))
    arrays = {"q": q, "k": k, "v": v, "past": None, "g": g, "beta": beta}
    feed = {name: x.reshape(*x.shape[:2], -1) for name, x in arrays.items() if x is not None}
    node = helper.make_node(
        "LinearAttention",
        [name if name in feed else "" for name in arrays],
        ["output", "state"],
        domain="com.microsoft",
        q_num_heads=mixer["heads"],
        kv_num_heads=mixer["heads"],
        scale=1.0,
        update_rule="linear" if g is None else "gated" if beta is None else "gated_delta",
    )
    inputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, x.shape) for name, x in feed.items()]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in node.output]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(helper.make_graph([node], "peer", inputs, outputs), opset_imports=opsets, ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return Peer(lambda: session.run(["output"], feed), lambda results: results)


def peers(problem: Problem, mixer: Mixer) -> Iterator[tuple[str, Peer]]:
    """Yields each peer. The first is JAX's sequential loop, which also serves as the reference."""
    operands, is_selective = problem.operands, mixer["rule"] == "Selective"
    forms = {"JAX lax.scan": "none"}
    if problem.backward:
        fits = operands[0].size * mixer["keys"] <= MOST_FOR_STORED_STATES
        forms = {"JAX, checkpointed chunks": "chunk", "JAX, checkpointed steps": "step"} | (forms if fits else {})
    scan = jax_selective if is_selective else partial(jax_attention, mixer)
    yield from jax_peers.timed(problem, [(name, partial(scan, form)) for name, form in forms.items()])

    chunked = torch_selective if is_selective else partial(torch_attention, mixer)
    yield "PyTorch, chunked", torch_peers.timed(problem, chunked)
    if problem.backward:
        return
    loop, arguments = (numba_selective, operands) if is_selective else (numba_attention, unpacked(mixer, operands))
    yield "Numba", Peer(lambda: loop(*arguments), lambda output: [output])
    if mixer["rule"] not in ("Selective", "LowRank"):
        yield "ONNX Runtime", onnx_runtime(mixer, operands)
