"""LIME (Ribeiro, Singh and Guestrin, 2016): a sparse linear model of each row's neighbourhood."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xdl_monitor.config import ExplainSettings
from xdl_monitor.explainers.lasso import first_on_lasso_path, solve_on
from xdl_monitor.results import Explanation, Floats, Ints, Mask
from xdl_monitor.spaces.space import Neighbourhood, Space

# The lime package's default: the root of a kernel whose width is 0.75 times the root of the parts.
_SQUARED_WIDTH_PER_PART = 2 * 0.75**2
# A penalty of one perturbation's weight keeps a part that is hardly ever kept from a wild weight.
_RIDGE = 1.0
# Wider inputs are first screened, as the cost of a fit grows with the square of the parts.
_PARTS_FITTED = 32
_NOISE = 1e-6
_FEWEST_SAMPLES = 100
_USELESS_FIT = 0.1


@dataclass(frozen=True)
class LocalModel:
    """A row's explanation, with its `weights` by part.

    `effects` are the weights of a fit to many more parts, the largest in size first.
    """

    explanation: Explanation
    weights: dict[int, float]
    effects: dict[int, float]


@dataclass(frozen=True)
class _Moments:
    """All that a weighted regression needs of a neighbourhood, about the weighted means."""

    parts: Ints
    gram: Floats
    covariance: Floats
    variance: float
    mean_kept: Floats
    mean_score: float
    effective_samples: float


def explain_rows(
    space: Space, ids: Sequence[str], settings: ExplainSettings, rng: np.random.Generator
) -> list[LocalModel]:
    """Explain the first rows of the sample, whose ids are given."""
    if not ids:
        return []
    rows = range(len(ids))
    columns = [space.model.task.explained_column(answer) for answer in space.answers[rows]]
    neighbourhoods = space.neighbourhoods(rows, settings.samples, rng)
    moments = [
        _moments(neighbourhood, column, settings)
        for neighbourhood, column in zip(neighbourhoods, columns, strict=True)
    ]
    # Rows with fewer parts are padded with parts that do nothing.
    size = max(1, *(len(m.parts) for m in moments))
    gram = np.stack([np.pad(m.gram, (0, size - len(m.parts))) for m in moments])
    gram += _RIDGE * np.eye(size)
    covariance = np.stack([np.pad(m.covariance, (0, size - len(m.parts))) for m in moments])
    weights = solve_on(gram, covariance, first_on_lasso_path(gram, covariance, settings.features))
    return [
        _local_model(
            space, row, ids[row], space.scores[row, columns[row]], moments[row], weights[row]
        )
        for row in rows
    ]


def reliability_warnings(explanations: Sequence[Explanation]) -> list[str]:
    """Says so when most of the explanations should not be taken at face value."""
    warnings = []
    if explanations and np.median([e.effective_samples for e in explanations]) < _FEWEST_SAMPLES:
        warnings.append(
            f"Most explanations rest on fewer than {_FEWEST_SAMPLES} effective samples, so their "
            "weights are noise. Raise explain.kernel_width or explain.samples."
        )
    if explanations and np.median([e.fit for e in explanations]) < _USELESS_FIT:
        warnings.append("Most explanations fit the model poorly. Prefer the anchors to them.")
    return warnings


def _moments(neighbourhood: Neighbourhood, column: int, settings: ExplainSettings) -> _Moments:
    kept, scores = neighbourhood.kept, neighbourhood.scores[:, column]
    squared_width = (
        settings.kernel_width**2
        if settings.kernel_width
        else _SQUARED_WIDTH_PER_PART * max(1, len(kept))
    )
    kept_parts = kept.sum(axis=0, dtype=np.int32)
    # Relative to the nearest perturbation, so that a narrow kernel does not underflow.
    kernel = np.exp(-np.arange(len(kept) + 1) / squared_width)[kept_parts.max() - kept_parts]
    total = kernel.sum()
    mean_score = kernel @ scores / total
    centred = scores - mean_score
    if np.ptp(scores) <= _NOISE * abs(mean_score):
        centred = np.zeros_like(scores)
    parts = _screen(kept, kernel, centred, max(_PARTS_FITTED, 2 * settings.features))
    root = np.sqrt(kernel)
    design = (kept if len(parts) == len(kept) else kept[parts]) * root
    mean_kept = design @ root / total
    return _Moments(
        parts=parts,
        gram=design @ design.T - total * np.outer(mean_kept, mean_kept),
        covariance=design @ (root * centred),
        variance=float(kernel @ centred**2),
        mean_kept=mean_kept,
        mean_score=float(mean_score),
        effective_samples=float(total**2 / (kernel @ kernel)),
    )


def _screen(kept: Mask, kernel: Floats, centred: Floats, most: int) -> Ints:
    """The parts that covary most with the score, which are the first that a lasso takes."""
    if len(kept) <= most:
        return np.arange(len(kept))
    # What merely follows the number of parts kept would make every part look influential.
    counts = kept.sum(axis=0, dtype=np.int32) - kernel @ kept.sum(axis=0) / kernel.sum()
    slope = kernel @ (counts * centred) / (kernel @ counts**2 or 1)
    covariance = kept.astype(np.float32) @ (kernel * (centred - slope * counts)).astype(np.float32)
    return np.sort(np.argsort(-np.abs(covariance), kind="stable")[:most])


def _local_model(
    space: Space, row: int, row_id: str, score: float, moments: _Moments, weights: Floats
) -> LocalModel:
    weights = weights[: len(moments.parts)]
    residual = moments.variance - weights @ (2 * moments.covariance - moments.gram @ weights)
    at_row = moments.mean_score + weights @ (1 - moments.mean_kept)
    largest_first = np.argsort(-np.abs(weights), kind="stable")[: np.count_nonzero(weights)]
    by_part = dict(
        zip(moments.parts[largest_first].tolist(), weights[largest_first].tolist(), strict=True)
    )
    explanation = Explanation(
        row=row_id,
        prediction=space.model.task.prediction(space.answers[row]),
        score=score,
        fit=float(np.clip(1 - residual / moments.variance, 0, 1)) if moments.variance else 1.0,
        local_error=at_row - score,
        effective_samples=moments.effective_samples,
        weights=tuple(space.weight(row, part, weight) for part, weight in by_part.items()),
    )
    effects = np.linalg.solve(moments.gram + _RIDGE * np.eye(len(weights)), moments.covariance)
    ranked = np.argsort(-np.abs(effects), kind="stable")
    pairs = zip(moments.parts[ranked].tolist(), effects[ranked].tolist(), strict=True)
    return LocalModel(explanation, by_part, dict(pairs))
