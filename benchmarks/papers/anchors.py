"""The Anchors paper's table: every validation row is explained, and judged on the test rows."""

import tempfile
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks import coded
from benchmarks.printing import Row
from benchmarks.speed.quality import load_predictor, meets
from benchmarks.speed.workloads import FAMILIES
from xdl_monitor import assess
from xdl_monitor.data.sample import Floats, Mask
from xdl_monitor.results import Explanation

_PICKED = (1, 2, 5, 10)


def on_test_rows() -> Iterator[Row]:
    """Yield a row per model, in percent. Precision and coverage are means over anchored rows."""
    tables = {"adult": coded.adult(in_quartiles=True), "rcdv": coded.rcdv()}
    for name, family in product(tables, FAMILIES):
        whole = tables[name].balanced(np.random.default_rng(0))
        size = len(whole.rows)
        parts = np.split(np.arange(size), [size * 8 // 10, size * 9 // 10])
        with tempfile.TemporaryDirectory() as folder:
            train, validation, test = map(whole.take, parts)
            model = coded.train_model(family, train, Path(folder, "model.onnx"))
            yield {"Model": f"{name}, {family}"} | _judge_on_test(model, validation, test)


def _judge_on_test(model: Path, validation: coded.CodedTable, test: coded.CodedTable) -> Row:
    all_rows = {"rows": len(validation.rows)}
    settings = {
        "traffic": validation.traffic_settings(),
        "explain": all_rows,
        "anchors": all_rows | {"budget": 30_000_000},
        "checks": {"only": []},
    }
    result, predict = assess(model, validation.frame(), settings), load_predictor(str(model))
    agrees = predict(validation.rows)[:, None] == predict(test.rows)
    named = test.named_frame()
    covers = {
        int(anchor.row): meets(named, anchor.conditions)
        for anchor in result.anchors
        if anchor.is_certified
    }
    precisions = [agrees[row, met].mean() if met.any() else 1 for row, met in covers.items()]
    linear = [
        _linear_agreement(explanation, validation.rows[int(explanation.row)], test.rows)
        == agrees[int(explanation.row)]
        for explanation in result.explanations
    ]
    rng = np.random.default_rng(0)
    picked = _coverage_by_count([covers[int(row)] for row in result.rule_book.rows])
    at_random = [
        _coverage_by_count([*rng.choice([*covers.values()], max(_PICKED))]) for _ in range(100)
    ]
    return {
        "Precision": 100 * float(np.mean(precisions)),
        "Coverage": 100 * float(np.mean([*covers.values()])),
        "No anchor": 100 * (1 - len(covers) / len(result.anchors)),
        "LIME's precision": 100 * float(np.mean(linear)),
        f"Coverage of {_PICKED} picked": ", ".join(f"{share:.0%}" for share in picked),
        "At random": ", ".join(f"{share:.0%}" for share in np.mean(at_random, axis=0)),
    }


def _linear_agreement(explanation: Explanation, row: Floats, test: Floats) -> Mask:
    """Return where the explanation's linear model gives a test row the explained row's answer."""
    columns = [int(weight.feature[1:]) for weight in explanation.weights]
    lost = (test[:, columns] != row[columns]) @ [weight.weight for weight in explanation.weights]
    return np.asarray(explanation.score + (explanation.local_error or 0) - lost > 0.5)


def _coverage_by_count(covers: Sequence[Mask]) -> list[float]:
    return [float(np.any(covers[:count], axis=0).mean()) for count in _PICKED]
