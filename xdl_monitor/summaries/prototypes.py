"""Shows the prototypes that best represent each answer, and the criticisms that they miss."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from xdl_monitor.checks.cohort import Cohort
from xdl_monitor.explainers.base import LocalModel
from xdl_monitor.explainers.pick import global_importance
from xdl_monitor.explainers.prototypes import representatives
from xdl_monitor.perturbation.capabilities import SupportsEmbedding
from xdl_monitor.results import Evidence, Summary
from xdl_monitor.results.wording import count, percent

_MAX_CLASSES = 10
_MAX_ROWS_PER_CLASS = 1000
_MAX_SIMILAR_PARTS = 4
_LEAD = (
    "For each answer, the prototypes are the rows that best stand for all that get it, each with "
    "the share of those that are nearest to it. Criticisms are the rows least like any prototype, "
    "and are worth a look for errors."
)


def prototypes(
    traffic: Cohort, local_models: Sequence[LocalModel], per_answer: int
) -> list[Summary]:
    """Return the summary, unless none is wanted or the rows cannot be compared by distance."""
    space, ids = traffic.space, traffic.sample.ids
    if not per_answer or not isinstance(space, SupportsEmbedding):
        return []
    position = {name: feature for feature, name in enumerate(space.features)}
    ranked = global_importance([local.explanation for local in local_models], ())
    important = [position[item.feature] for item in ranked]
    points, answers = space.embedding(important), space.groups
    sizes = np.bincount(answers)
    commonest = np.argsort(-sizes, kind="stable")[: min(_MAX_CLASSES, np.count_nonzero(sizes))]
    blocks, prototype_rows = [], {}
    for answer in commonest.tolist():
        rows = np.flatnonzero(answers == answer)[:_MAX_ROWS_PER_CLASS].tolist()
        shares, criticisms = representatives(points[rows], per_answer)
        roles = {rows[index]: f"Prototype, {percent(share)}" for index, share in shares.items()}
        prototype_rows[answer] = list(roles)
        roles |= {rows[index]: "Criticism" for index in criticisms}
        captions = {row: f"{role} (row {ids[row]})" for row, role in roles.items()}
        label = space.model.output_spec.class_label(space.model.task.group_names[answer])
        title = f"The model predicts {label}: {count(sizes[answer], 'row')}"
        blocks.append(space.display.rows(title, captions, important))
    similar_parts = filter(None, _similar_parts(traffic, local_models, prototype_rows))
    evidence = (*filter(None, blocks), *islice(similar_parts, _MAX_SIMILAR_PARTS))
    return [
        Summary(name="prototypes", title="Prototypes and criticisms", lead=_LEAD, evidence=evidence)
    ]


def _similar_parts(
    traffic: Cohort, local_models: Sequence[LocalModel], prototype_rows: Mapping[int, Sequence[int]]
) -> Iterator[Evidence | None]:
    """Show each row's most supportive part beside the most similar part of a prototype."""
    space = traffic.space
    answers = space.groups.tolist()
    for row, local in enumerate(local_models):
        best = next((part for part, weight in local.weights.items() if weight > 0), None)
        candidates = prototype_rows.get(answers[row])
        if best is not None and candidates is not None and row not in candidates:
            title = f"Why {space.model.output_spec.class_label(str(space.prediction(row)))}?"
            yield space.display.similar_part(title, row, best, candidates, traffic.sample.ids)
