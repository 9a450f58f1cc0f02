"""Writes linear_attention.json from the reference implementation in the package `onnx`, version 1.24."""

import json
from pathlib import Path

import numpy as np
from onnx import helper
from onnx.reference import ReferenceEvaluator

BATCH, LENGTH, GROUPS, HEADS, KEYS, VALUES = 1, 5, 2, 4, 3, 2

# Each update rule, with the number of decays that a head has.
RULES = [("linear", 0), ("gated", 1), ("gated", KEYS), ("delta", 0), ("gated_delta", 1), ("gated_delta", KEYS)]


def case(rule, decays, random):
    def draw(shape, low, high):
        return random.uniform(low, high, shape).round(2).astype(np.float32)

    inputs = {
        "query": draw((BATCH, LENGTH, GROUPS, KEYS), -1, 1),
        "key": draw((BATCH, LENGTH, GROUPS, KEYS), -0.7, 0.7),
        "value": draw((BATCH, LENGTH, HEADS, VALUES), -1, 1),
        "past_state": draw((BATCH, HEADS, KEYS, VALUES), -1, 1),
    }
    if decays:
        inputs["decay"] = draw((BATCH, LENGTH, HEADS, decays), -1, 0)
    if "delta" in rule:
        inputs["beta"] = draw((BATCH, LENGTH, HEADS, 1), 0, 1)

    names = [name if name in inputs else "" for name in ["query", "key", "value", "past_state", "decay", "beta"]]
    heads = {"q_num_heads": GROUPS, "kv_num_heads": GROUPS, "v_num_heads": HEADS}
    node = helper.make_node("LinearAttention", names, ["output", "present_state"], update_rule=rule, **heads)
    packed = {name: x if name == "past_state" else x.reshape(BATCH, LENGTH, -1) for name, x in inputs.items()}
    output, state = ReferenceEvaluator(node).run(None, packed)
    arrays = inputs | {"output": output.reshape(BATCH, LENGTH, HEADS, VALUES), "present_state": state}
    return {name: {"shape": x.shape, "values": [float(str(own)) for own in x.flat]} for name, x in arrays.items()}


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    cases = [case(rule, decays, generator) for rule, decays in RULES]
    Path(__file__).with_suffix(".json").write_text(json.dumps(cases, separators=(",", ":")) + "\n")
