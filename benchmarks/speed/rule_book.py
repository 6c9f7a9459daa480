"""How much a default audit's rule book describes, whether its rules hold, and what it costs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from time import process_time
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.datasets import make_classification

from benchmarks import coded
from benchmarks.printing import Row
from benchmarks.real import models, tables
from benchmarks.scenarios import single_precision
from benchmarks.speed.quality import PRECISION, load_predictor, meets
from benchmarks.speed.workloads import FAMILIES, TABLES
from xdl_monitor import AuditResult, assess
from xdl_monitor.explainers.anchors import find_anchors
from xdl_monitor.results import Anchor, Condition

_OTHER_TABLES = ("bank_marketing", "wa_churn", "hpc_data", "diamonds", "ames")
_OTHER_FAMILIES = ("linear", "boosted", "forest")
_SAMPLE, _DRAWS = 5000, 20_000


@dataclass(frozen=True)
class _Case:
    """A model, the `sample` that it is audited on, and rows that neither has seen."""

    name: str
    model: Any
    predict: Callable[[pd.DataFrame], NDArray[Any]]
    sample: pd.DataFrame
    held_out: pd.DataFrame
    traffic: dict[str, Any]


def on_developed_tables(folder: Path) -> Iterator[Row]:
    """Judge the Anchors paper's models, on which the search was tuned, and others of Adult."""
    for name, family in product(TABLES, FAMILIES):
        yield _judge(_balanced(folder, name, family))
    for family in ("linear", "boosted", "mlp"):
        yield _judge(_fitted(f"adult as published, {family}", family, tables.load("adult")))


def on_other_tables(_: Path) -> Iterator[Row]:
    for name, family in product(_OTHER_TABLES, _OTHER_FAMILIES):
        yield _judge(_fitted(f"{name}, {family}", family, tables.load(name)))


def growth(_: Path) -> Iterator[Row]:
    for classes, columns in ((10, 20), (100, 20), (10, 200)):
        cells, labels = make_classification(
            14_000, columns, n_informative=10, n_classes=classes, class_sep=3, random_state=0
        )
        rows = pd.DataFrame(cells).add_prefix("x").assign(label=labels.astype(str))
        yield _judge(_fitted(f"{classes} classes, {columns} columns", "linear", rows))


def _balanced(folder: Path, name: str, family: str) -> _Case:
    """Split a table in three before its classes are balanced, so that no row is in two parts."""
    whole, rng = TABLES[name](), np.random.default_rng(0)
    thirds = np.array_split(rng.permutation(len(whole.rows)), 3)
    train, *others = (whole.take(rows).balanced(rng) for rows in thirds)
    if not (model := folder / f"{name}-{family}-third.onnx").exists():
        coded.train_model(family, train, model)
    traffic, predictor = train.traffic_settings() | {"sample": _SAMPLE}, load_predictor(str(model))
    sample, held_out = (part.named_frame() for part in others)

    def predict(rows: pd.DataFrame) -> NDArray[Any]:
        return predictor(rows.to_numpy(np.float32))

    return _Case(f"{name} balanced, {family}", model, predict, sample[:_SAMPLE], held_out, traffic)


def _fitted(name: str, family: str, rows: pd.DataFrame) -> _Case:
    train, *others = tables.split_rows(rows, np.random.default_rng(0))
    pipeline, rest = models.fit(family, train, 0), pd.concat(others, ignore_index=True)
    rest, size = single_precision(rest.drop(columns="label")), min(_SAMPLE, len(rest) // 2)
    return _Case(name, pipeline, pipeline.predict, rest[:size], rest[size:], {})


def _judge(case: _Case) -> Row:
    result, seconds = _audit(case)
    rules, answers = result.rule_book_anchors(), case.predict(case.held_out)
    is_covered, is_right = np.zeros((2, len(answers)), bool)
    for rule in rules:  # a row gets the answer of the first rule that it meets
        is_met = meets(case.held_out, rule.conditions)
        is_right |= is_met & ~is_covered & _agrees(rule, answers)
        is_covered |= is_met
    rng = np.random.default_rng(1)
    precisions = [_agrees(r, case.predict(_draws(case.sample, r, rng))).mean() for r in rules]
    lengths = [len(Condition.phrases(rule.conditions)) for rule in rules] or [0]
    return {
        "Model": case.name,
        "Rules": len(rules),
        "Coverage, %": 100 * float(is_covered.mean()),
        "Right, %": 100 * float(is_right.sum() / max(1, is_covered.sum())),
        "Conditions, median and most": f"{np.median(lengths):g}, {max(lengths)}",
        "Rules that miss": sum(bool(precision < PRECISION) for precision in precisions),
        "Queries": result.cost["anchors"].queries,
        "CPU seconds": seconds,
    }


def _audit(case: _Case) -> tuple[AuditResult, float]:
    """Audit without checks, and time the search for rules alone."""
    seconds = []

    def timed(*arguments: Any) -> Any:
        started = process_time()
        found = find_anchors(*arguments)
        seconds.append(process_time() - started)
        return found

    settings = {
        "model": {"threads": 1},
        "traffic": case.traffic,
        "summaries": {"prototypes": 0},
        "checks": {"only": []},
    }
    with patch("xdl_monitor.audit.assessment.find_anchors", timed):
        result = assess(case.model, case.sample, settings)
    if result.failures:
        raise RuntimeError(result.failures)
    return result, sum(seconds)


def _draws(sample: pd.DataFrame, rule: Anchor, rng: np.random.Generator) -> pd.DataFrame:
    """Draw sampled rows, and redraw each value that breaks the rule from those that meet it."""
    draws = sample.sample(_DRAWS, replace=True, random_state=rng, ignore_index=True)
    for feature in dict.fromkeys(condition.feature for condition in rule.conditions):
        own = [condition for condition in rule.conditions if condition.feature == feature]
        is_broken = ~meets(draws, own)
        allowed = sample[feature][meets(sample, own)]
        draws.loc[is_broken, feature] = rng.choice(allowed, is_broken.sum())
    return draws


def _agrees(rule: Anchor, answers: NDArray[Any]) -> NDArray[np.bool_]:
    if rule.band:
        return (answers >= rule.band[0]) & (answers <= rule.band[1])
    return np.asarray(answers.astype(str) == rule.prediction)
