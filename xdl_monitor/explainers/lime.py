"""LIME (Ribeiro, Singh and Guestrin, 2016): a sparse linear model of each row's neighbourhood."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xdl_monitor.config import ExplainSettings
from xdl_monitor.explainers.lasso import first_on_lasso_path, solve_on
from xdl_monitor.results import Explanation, Floats, Ints, Mask, Weight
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
    """A row's explanation, and its parts from the most to the least influential."""

    explanation: Explanation
    ranked_parts: tuple[int, ...]


@dataclass(frozen=True)
class _Moments:
    """All that a weighted regression needs of a neighbourhood, about the weighted means."""

    parts: Ints
    features: Ints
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
    gram = np.stack([m.gram for m in moments])
    gram += _RIDGE * np.eye(gram.shape[1])
    covariance = np.stack([m.covariance for m in moments])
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
        settings.kernel_width**2 if settings.kernel_width else _SQUARED_WIDTH_PER_PART * len(kept)
    )
    kept_parts = kept.sum(axis=0, dtype=np.int32)
    # Relative to the nearest perturbation, so that a narrow kernel does not underflow.
    kernel = np.exp(-np.arange(len(kept) + 1) / squared_width)[kept_parts.max() - kept_parts]
    total = kernel.sum()
    mean_score = kernel @ scores / total
    centred = scores - mean_score
    if np.ptp(scores) <= _NOISE * abs(mean_score):
        centred = np.zeros_like(scores)
    parts = _screen(kept, kernel * centred, max(_PARTS_FITTED, 2 * settings.features))
    root = np.sqrt(kernel)
    design = (kept if len(parts) == len(kept) else kept[parts]) * root
    mean_kept = design @ root / total
    return _Moments(
        parts=parts,
        features=neighbourhood.features[parts],
        gram=design @ design.T - total * np.outer(mean_kept, mean_kept),
        covariance=design @ (root * centred),
        variance=float(kernel @ centred**2),
        mean_kept=mean_kept,
        mean_score=float(mean_score),
        effective_samples=float(total**2 / (kernel @ kernel)),
    )


def _screen(kept: Mask, weighted_scores: Floats, most: int) -> Ints:
    """The parts that covary most with the score, which are the first that a lasso takes."""
    if len(kept) <= most:
        return np.arange(len(kept))
    covariance = kept.astype(np.float32) @ weighted_scores.astype(np.float32)
    return np.sort(np.argsort(-np.abs(covariance), kind="stable")[:most])


def _local_model(
    space: Space, row: int, row_id: str, score: float, moments: _Moments, weights: Floats
) -> LocalModel:
    residual = moments.variance - weights @ (2 * moments.covariance - moments.gram @ weights)
    at_row = moments.mean_score + weights @ (1 - moments.mean_kept)
    largest_first = np.argsort(-np.abs(weights), kind="stable")[: np.count_nonzero(weights)]
    explanation = Explanation(
        row=row_id,
        prediction=space.model.task.prediction(space.answers[row]),
        score=score,
        fit=float(np.clip(1 - residual / moments.variance, 0, 1)) if moments.variance else 1.0,
        local_error=at_row - score,
        effective_samples=moments.effective_samples,
        weights=tuple(
            Weight(
                feature=space.features[moments.features[index]],
                condition=space.describe(row, int(moments.parts[index])),
                weight=weights[index],
            )
            for index in largest_first
        ),
    )
    effects = np.abs(moments.covariance) / (np.diag(moments.gram) + _RIDGE)
    ranked = moments.parts[np.argsort(-effects, kind="stable")]
    return LocalModel(explanation, tuple(ranked.tolist()))
