"""Models whose behaviour can be worked out by hand."""

import re
from unittest.mock import ANY

import numpy as np
import onnx
import pandas as pd
from onnx import TensorProto, helper, numpy_helper
from scipy.special import expit

from xdl_monitor import assess

FILLERS = [f"w{number}" for number in range(40)]


def save_graph(path, nodes, inputs, outputs, constants=None, opset=18):
    """`inputs` and `outputs` map names to shapes, or to (element type, shape)."""

    def declared(tensors):
        return [
            helper.make_tensor_value_info(
                name, *(spec if isinstance(spec, tuple) else (TensorProto.FLOAT, spec))
            )
            for name, spec in tensors.items()
        ]

    weights = [numpy_helper.from_array(value, name) for name, value in (constants or {}).items()]
    graph = helper.make_graph(nodes, "test", declared(inputs), declared(outputs), weights)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=9), path
    )
    return path


def linear_model(path, weights, *, then="Softmax", batch=None, output="out"):
    """`then(X @ weights)`, where `weights` has a column an output."""
    weights = np.asarray(weights, np.float32)
    return save_graph(
        path,
        [helper.make_node("MatMul", ["X", "W"], ["z"]), helper.make_node(then, ["z"], [output])],
        {"X": [batch, len(weights)]},
        {output: [batch, weights.shape[1]]},
        {"W": weights},
    )


def two_classes(chance):
    chance = np.asarray(chance, float)
    return np.column_stack([1 - chance, chance])


def logistic(**weights):
    return lambda frame: two_classes(expit(sum(w * frame[name] for name, w in weights.items())))


def counting(**weights):
    """A logistic model of which words are present."""

    def score(texts):
        present = [set(re.findall(r"\w+", text.lower())) for text in texts]
        return two_classes(expit([sum(weights.get(word, 0) for word in own) for own in present]))

    return score


def reviews(count, rng, length=8):
    return [
        " ".join([*rng.choice(FILLERS, length), rng.choice(["good", "bad"])]) for _ in range(count)
    ]


def assess_with(
    model, data, *, features=None, label=None, model_settings=None, reference=None, **sections
):
    """`assess` with every step off unless its section is given."""
    features = features or [name for name in data if name not in (label, "sex")]
    settings = {
        "model": model_settings or {},
        "explain": {"rows": sections.get("anchors", {}).get("rows", 0)},
        "anchors": {"rows": 0},
        "summaries": {"prototypes": 0},
        "checks": {"only": []},
    } | sections
    settings["traffic"] = {"features": features, "label": label} | sections.get("traffic", {})
    result = assess(model, data, settings, reference=reference)
    assert not result.failures
    return result


def assess_media(kind, model, cells, /, **sections):
    """The same for texts or images' paths, alone or in a frame."""
    column = {"text": "text", "image": "path"}[kind]
    frame = cells if isinstance(cells, pd.DataFrame) else pd.DataFrame({column: cells})
    settings = {"checks": {"only": []}, "anchors": {"rows": 0}, "explain": {"rows": 0}}
    settings |= {"summaries": {"prototypes": 0}} | sections
    settings["traffic"] = {"kind": kind, "label": "label" if "label" in frame else None}
    result = assess(model, frame, settings)
    assert not result.failures
    return result


def meets(frame, conditions):
    """Evaluates a rule as the documentation defines it, sharing no code with the engine."""
    met = np.ones(len(frame), bool)
    for condition in conditions:
        column = frame[condition.feature]
        if condition.op == "missing":
            met &= column.isna()
        else:
            compare = {"==": column.eq, "<=": column.le, ">": column.gt, "in": column.isin}
            met &= compare[condition.op](condition.value) & column.notna()
    return np.asarray(met)


def draws_meeting(frame, conditions, count, rng):
    """Rows of the frame, with each value that breaks the rule redrawn from those that meet it."""
    draws = frame.sample(count, replace=True, random_state=rng, ignore_index=True)
    for feature in {condition.feature for condition in conditions}:
        own = [condition for condition in conditions if condition.feature == feature]
        broken = ~meets(draws, own)
        draws.loc[broken, feature] = rng.choice(frame[feature][meets(frame, own)], broken.sum())
    return draws


def check_named(result, name):
    return next(check for check in result.checks if check.name == name)


def measure(result, check, name, subject, qualifier=ANY):
    (found,) = [
        measure
        for one in result.checks
        if one.name == check
        for measure in one.measures
        if (measure.name, measure.subject, measure.qualifier) == (name, subject, qualifier)
    ]
    return found
