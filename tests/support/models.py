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
    """Save an ONNX model. `inputs` and `outputs` map names to shapes, or to (type, shape)."""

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
    """Save the ONNX model `then(X @ weights)`, where `weights` has one column per output."""
    weights = np.asarray(weights, np.float32)
    return save_graph(
        path,
        [helper.make_node("MatMul", ["X", "W"], ["z"]), helper.make_node(then, ["z"], [output])],
        {"X": [batch, len(weights)]},
        {output: [batch, weights.shape[1]]},
        {"W": weights},
    )


def two_classes(chance):
    """Return both classes' probabilities, given the second's."""
    chance = np.asarray(chance, float)
    return np.column_stack([1 - chance, chance])


def logistic(**weights):
    """Return a logistic model of the named columns, as a function of a frame."""
    return lambda frame: two_classes(expit(sum(w * frame[name] for name, w in weights.items())))


def counting(**weights):
    """Return a logistic model of which words are present, as a function of texts."""

    def score(texts):
        present = [set(re.findall(r"\w+", text.lower())) for text in texts]
        log_odds = [sum(weights.get(word, 0) for word in words) for words in present]
        return two_classes(expit(log_odds))

    return score


def reviews(count, rng, length=8):
    """Return texts of random filler words that end in "good" or "bad"."""
    return [
        " ".join([*rng.choice(FILLERS, length), rng.choice(["good", "bad"])]) for _ in range(count)
    ]


def table_settings(data, *, features=None, label=None, model_settings=None, **sections):
    """Return settings for a table, with every step off unless its section is given.

    By default, the features are all the columns but the label and `sex`.
    """
    features = features or [name for name in data if name not in (label, "sex")]
    settings = {
        "model": model_settings or {},
        "explain": {"rows": sections.get("anchors", {}).get("rows", 0)},
        "anchors": {"rows": 0},
        "summaries": {"prototypes": 0},
        "checks": {"only": []},
    } | sections
    settings["traffic"] = {"features": features, "label": label} | sections.get("traffic", {})
    return settings


def assess_with(model, data, *, reference=None, **settings):
    """Audit a table with `table_settings`, and assert that no step failed."""
    result = assess(model, data, table_settings(data, **settings), reference=reference)
    assert not result.failures
    return result


def assess_media(kind, model, cells, /, **sections):
    """Audit texts or image paths, alone or in a frame, with every step off unless it is given."""
    column = {"text": "text", "image": "path"}[kind]
    frame = cells if isinstance(cells, pd.DataFrame) else pd.DataFrame({column: cells})
    settings = {"checks": {"only": []}, "anchors": {"rows": 0}, "explain": {"rows": 0}}
    settings |= {"summaries": {"prototypes": 0}} | sections
    label = "label" if "label" in frame else None
    settings["traffic"] = {"kind": kind, "label": label} | sections.get("traffic", {})
    result = assess(model, frame, settings)
    assert not result.failures
    return result


def meets(frame, conditions):
    """Return which rows meet a rule, as the docs define it. No code is shared with the engine."""
    met = np.ones(len(frame), bool)
    for condition in conditions:
        column = frame[condition.feature]
        if condition.op == "missing":
            met &= column.isna()
        else:
            compare = {"==": column.eq, "<=": column.le, ">": column.gt, "in": column.isin}
            compare["not in"] = lambda values, column=column: ~column.isin(values)
            met &= compare[condition.op](condition.value) & column.notna()
    return np.asarray(met)


def draws_meeting(frame, conditions, count, rng):
    """Draw rows, and redraw each value that breaks the rule from the values that meet it."""
    draws = frame.sample(count, replace=True, random_state=rng, ignore_index=True)
    for feature in {condition.feature for condition in conditions}:
        on_feature = [condition for condition in conditions if condition.feature == feature]
        broken = ~meets(draws, on_feature)
        allowed = frame[feature][meets(frame, on_feature)]
        draws.loc[broken, feature] = rng.choice(allowed, broken.sum())
    return draws


def check_named(result, name):
    return next(check for check in result.checks if check.name == name)


def measure_of(outcome, name, subject, qualifier=ANY):
    """Return the only measure of an `Outcome` or a `CheckResult` that fits."""
    (measure,) = [
        measure
        for measure in outcome.measures
        if (measure.name, measure.subject, measure.qualifier) == (name, subject, qualifier)
    ]
    return measure


def measure(result, check, name, subject, qualifier=ANY):
    """Return the only measure of an audit's check that fits."""
    return measure_of(check_named(result, check), name, subject, qualifier)
