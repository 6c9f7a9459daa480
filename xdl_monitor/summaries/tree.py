"""Distils the model into a soft decision tree, and compares that with an ordinary tree."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.checks.shared.verdicts import MIN_ROWS
from xdl_monitor.data.sample import Floats, Ints
from xdl_monitor.perturbation.display import Branch
from xdl_monitor.perturbation.space import Space
from xdl_monitor.perturbation.vectors import Vectors, vectors_of
from xdl_monitor.results import Measure, Summary
from xdl_monitor.results.wording import percent
from xdl_monitor.seeds import stream
from xdl_monitor.stats.folds import FOLDS
from xdl_monitor.stats.intervals import share_interval

if TYPE_CHECKING:
    from xdl_monitor.explainers.soft_tree import SoftTree

_VARIATIONS_PER_ROW = 8
_MAX_CELLS = 60_000_000
_BATCH_ROWS = 500
_LEVELS_SHOWN = 4
_MIN_BRANCH_SHARE = 0.01
_TITLE = "The model as a tree"
_LEAD = (
    "A soft decision tree of depth {}, trained to imitate the model. Each split weighs all inputs "
    "at once. It describes the model only as far as it agrees with it."
)
_GLOSSARY = {
    "agreement": "The share of held-out rows that get the model's answer. The hard tree has the "
    "same depth and examples, but splits on one input at a time. Low is bad."
}


def soft_tree(traffic: Cohort, depth: int, alpha: float, seed: int) -> list[Summary]:
    """Return the tree and its agreement with the model, or nothing if `depth` is 0."""
    if not depth:
        return []
    if traffic.independent_rows < FOLDS * MIN_ROWS:
        lead = f"It needs a sample of at least {FOLDS * MIN_ROWS} independent rows."
        return [Summary(name="soft_tree", title=_TITLE, lead=lead)]
    from xdl_monitor.explainers.soft_tree import train_soft_tree  # torch is slow to import

    space, rng = traffic.space, stream(seed, "tree")
    held_out = traffic.clusters % FOLDS == 0
    vectors, answers = vectors_of(space), space.groups
    examples, targets = distillation_set(space, vectors, np.flatnonzero(~held_out), rng)
    soft = train_soft_tree(examples, targets, depth, rng)
    hard = DecisionTreeClassifier(max_depth=depth, random_state=0).fit(examples, targets.argmax(1))
    points, measures = vectors.encode(space.inputs), []
    predictions = {
        "soft tree": soft.predict(points[held_out]),
        "hard tree": hard.predict(points[held_out]),
        "commonest answer": np.bincount(answers[~held_out]).argmax(),
    }
    for name, guesses in predictions.items():
        agrees = (guesses == answers[held_out]).astype(float)
        interval = share_interval(agrees, traffic.clusters[held_out], alpha)
        measures.append(
            Measure(name="agreement", subject=name, value=agrees.mean(), interval=interval)
        )
    names = tuple(map(space.model.output_spec.class_label, space.model.task.group_names))
    branches = list(_branches(soft, soft.paths(points), answers, names))
    summary = Summary(
        name="soft_tree",
        title=_TITLE,
        lead=_LEAD.format(depth),
        measures=tuple(measures),
        glossary=_GLOSSARY,
        evidence=tuple(space.display.tree(branches)),
    )
    return [summary]


def distillation_set(
    space: Space, vectors: Vectors, rows: Ints, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return these rows and variations of them as vectors, with targets from the model.

    A target is the mean of the one-hot decision and the probabilities, which say more than a label.
    """
    task, max_rows = space.model.task, _MAX_CELLS // (vectors.continuous + sum(vectors.blocks))
    count = min(_VARIATIONS_PER_ROW * len(rows), space.query_limit, max(0, max_rows - len(rows)))
    sources = np.resize(rows, count)
    points, batches = [vectors.encode(space.inputs)[rows]], [space.scores[rows]]
    for start in range(0, count, _BATCH_ROWS):
        variations = vectors.augment(sources[start : start + _BATCH_ROWS], rng)
        points.append(vectors.encode(variations))
        batches.append(space.model.score(variations))
    scores = np.vstack(batches)
    groups = task.groups(task.decide(scores))
    one_hot = (groups[:, None] == np.arange(len(task.group_names))).astype(np.float32)
    return np.vstack(points), (one_hot + scores) / 2 if space.model.output_spec.classes else one_hot


def _branches(
    tree: "SoftTree",
    paths: Ints,
    answers: Ints,
    names: tuple[str, ...],
    parent: int = 0,
    prefix: str = "",
) -> Iterator[Branch]:
    """Yield the branches depth first. Skip a split that sends nearly all rows the same way."""
    if parent >= len(tree.biases) or prefix.count(".") == _LEVELS_SHOWN:
        return
    children = 2 * parent + 1, 2 * parent + 2
    rows_by_child = [(paths == child).any(axis=1) for child in children]
    if min(rows.mean() for rows in rows_by_child) < _MIN_BRANCH_SHARE:
        busier = children[int(rows_by_child[1].sum() > rows_by_child[0].sum())]
        yield from _branches(tree, paths, answers, names, busier, prefix)
        return
    for number, (child, rows) in enumerate(zip(children, rows_by_child, strict=True), 1):
        shares = np.bincount(answers[rows]) / rows.sum()
        answer = f"{names[shares.argmax()]} ({percent(shares.max())})"
        weights = tree.filters[:, parent] * (-1) ** number
        yield Branch(f"{prefix}{number}", weights, float(rows.mean()), answer)
        if shares.max() < 1:
            yield from _branches(tree, paths, answers, names, child, f"{prefix}{number}.")
