"""The peers that use PyTorch's own ops. PyTorch has no recurrence, windowed sum or resets."""

import ml_dtypes
import numpy as np
import torch
from problem import Peer, filter_features, filter_forward, inverse_roots

REDUCTIONS = {
    "Sum": lambda x: x.sum(1, keepdim=True, dtype=x.dtype),
    "Mean": lambda x: x.mean(1, keepdim=True),
    "Prod": lambda x: x.prod(1, keepdim=True, dtype=x.dtype),
    "Max": lambda x: x.amax(1, keepdim=True),
    "Min": lambda x: x.amin(1, keepdim=True),
    "LogSumExp": lambda x: x.logsumexp(1, keepdim=True),
}
SCANS = {
    "Cumsum": lambda x: x.cumsum(1, dtype=x.dtype),
    "Cumprod": lambda x: x.cumprod(1, dtype=x.dtype),
    "Cummax": lambda x: x.cummax(1).values,
    "Cummin": lambda x: x.cummin(1).values,
    "Logcumsumexp": lambda x: x.logcumsumexp(1),
}


def tensor(array):
    if array.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def to_numpy(tensors):
    return [(t.float() if t.dtype == torch.bfloat16 else t).detach().numpy() for t in tensors]


def scan_with_options(problem):
    scan, traits = SCANS[problem.op], problem.traits
    reverse, exclusive = "Reverse" in traits, "Exclusive" in traits
    lowest, highest = problem.lowest_and_highest()
    identity = {"Cumsum": 0, "Cumprod": 1, "Cummin": highest}.get(problem.op, lowest)
    identities = np.full_like(problem.operands[0][:, :1], identity)
    first = tensor(problem.initial[0] if problem.initial else identities)

    def run(x):
        x = x.flip(1) if reverse else x
        if exclusive:
            y = scan(torch.cat([first, x[:, :-1]], 1))
        else:
            y = scan(torch.cat([first, x], 1))[:, 1:] if problem.initial else scan(x)
        return y.flip(1) if reverse else y

    return run if reverse or exclusive or problem.initial else scan


def function(problem):
    if problem.op in SCANS and problem.resets is None:
        return scan_with_options(problem)
    if problem.op.startswith("Filter"):
        route = filter_forward if problem.op == "Filter" else filter_features
        roots = tensor(inverse_roots(problem))
        return lambda *operands: route(torch, roots, *operands)
    return REDUCTIONS.get(problem.op)


def peers(problem):
    if (run := function(problem)) is not None:
        yield "PyTorch", timed(problem, run)


def timed(problem, run):
    operands = [tensor(problem.laid_out(array)) for array in problem.operands]
    if not problem.backward:
        return Peer(lambda: run(*operands), lambda y: to_numpy([y]))
    ones = torch.ones_like(run(*operands))
    leaves = [operand.requires_grad_() for operand in operands]

    def call():
        return torch.autograd.grad(run(*leaves), leaves, ones, materialize_grads=True)

    return Peer(call, to_numpy)
