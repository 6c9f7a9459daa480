"""LIME: explains a prediction by a sparse linear model of the row's neighbourhood.

Perturbations are weighted by an exponential kernel on the number of parts that they change. As in
the paper's K-LASSO, the lasso path selects the parts, and a regression on those gives the weights.

Ribeiro, Singh and Guestrin (2016), "'Why Should I Trust You?': Explaining the Predictions of Any
Classifier".
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xdl_monitor.config import ExplainSettings
from xdl_monitor.data.sample import Floats, Ints, Mask
from xdl_monitor.explainers.base import Explainer, LocalModel, explanation_of, largest_first
from xdl_monitor.explainers.lasso import first_on_lasso_path, solve_on
from xdl_monitor.perturbation.space import Neighbourhood, Space
from xdl_monitor.results import Explanation

# A ridge penalty worth one perturbation stops a rarely kept part from getting a wild weight.
_RIDGE = 1.0
_PARTS_IN_LASSO = 32
_SAMPLES_PER_PART = 5
_NOISE = 1e-6
_MIN_SAMPLES = 100
_USELESS_FIT = 0.1
_TOP_PARTS = 5
# Weights that differ by less than this share of the largest are as good as tied.
_TIE = 0.01
_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class _Moments:
    """The sufficient statistics of a neighbourhood's weighted regression, centred."""

    parts: Ints
    gram: Floats
    covariance: Floats
    variance: float
    mean_kept: Floats
    mean_score: float
    effective_samples: float

    def effects(self) -> Floats:
        """Return the ridge coefficients of all the parts."""
        return np.linalg.solve(self.gram + _RIDGE * np.eye(len(self.parts)), self.covariance)

    def keep_largest(self, count: int) -> "_Moments":
        """Return the moments of only the `count` parts with the largest effects."""
        if len(self.parts) <= count:
            return self
        top = _largest(self.effects(), count)
        return replace(
            self,
            parts=self.parts[top],
            gram=self.gram[np.ix_(top, top)],
            covariance=self.covariance[top],
            mean_kept=self.mean_kept[top],
        )


class Lime(Explainer):
    """The default explainer. It solves all rows' regressions together."""

    name = "lime"

    def explain(
        self, space: Space, ids: Sequence[str], rng: np.random.Generator
    ) -> list[LocalModel]:
        return _explain(space, ids, self.settings, rng) if ids else []

    def queries(self, space: Space, rows: int) -> int:
        return space.neighbourhood_queries(rows, self.settings.samples)


def _explain(
    space: Space, ids: Sequence[str], settings: ExplainSettings, rng: np.random.Generator
) -> list[LocalModel]:
    rows = range(len(ids))
    columns = [space.model.task.explained_column(answer) for answer in space.answers[rows]]
    neighbourhoods = space.neighbourhoods(rows, settings.samples, rng)
    moments = [
        _settled_moments(growing, column, settings, space)
        for growing, column in zip(neighbourhoods, columns, strict=True)
    ]
    # Rows with fewer parts are padded with parts that do nothing.
    size = max(1, *(len(m.parts) for m in moments))
    gram, covariance = np.zeros((len(rows), size, size)), np.zeros((len(rows), size))
    for row, row_moments in enumerate(moments):
        parts = len(row_moments.parts)
        gram[row, :parts, :parts] = row_moments.gram
        covariance[row, :parts] = row_moments.covariance
    gram += _RIDGE * np.eye(size)
    weights = solve_on(gram, covariance, first_on_lasso_path(gram, covariance, settings.features))
    effects = np.linalg.solve(gram, covariance[..., None])[..., 0]
    return [
        _local_model(space, row, ids[row], moments[row], weights[row], effects[row]) for row in rows
    ]


def reliability_warnings(explanations: Sequence[Explanation]) -> list[str]:
    """Return warnings if most explanations rest on few samples or fit the model poorly."""
    warnings = []
    fits = [(e.effective_samples, e.fit) for e in explanations if e.fit is not None]
    samples, fit = np.median(np.array(fits), axis=0) if fits else (np.inf, 1)
    if samples < _MIN_SAMPLES:
        warnings.append(
            f"Most explanations rest on fewer than {_MIN_SAMPLES} effective samples, so their "
            "weights are noise. Raise explain.kernel_width or explain.samples."
        )
    if fit < _USELESS_FIT:
        warnings.append(
            "Most explanations follow the model poorly, so take their weights as rough hints. "
            "The checks' findings do not rest on them."
        )
    return warnings


def _settled_moments(
    neighbourhoods: Iterable[Neighbourhood], column: int, settings: ExplainSettings, space: Space
) -> _Moments:
    """Return the moments of the first neighbourhood that is large enough, or of the last."""
    previous = None
    for neighbourhood in neighbourhoods:
        moments = _moments(neighbourhood, column, settings, space)
        if previous and settings.stop_early and _is_settled(previous, moments):
            break
        previous = moments
    return moments


def _is_settled(half: _Moments, whole: _Moments) -> bool:
    """Return whether more samples would leave the same parts on top.

    An estimate differs from that of its first half by about as much as it does from the truth.
    """
    _, in_half, in_whole = np.intersect1d(half.parts, whole.parts, return_indices=True)
    if len(in_whole) <= _TOP_PARTS or whole.effective_samples < _MIN_SAMPLES:
        return False
    effects = whole.effects()
    noise = np.sqrt(np.mean((effects[in_whole] - half.effects()[in_half]) ** 2))
    sizes = np.sort(np.abs(effects))[::-1]
    lead = sizes[_TOP_PARTS - 1] - sizes[_TOP_PARTS]
    return bool(lead + _TIE * sizes[0] >= _STANDARD_ERRORS * np.sqrt(2) * noise)


def _moments(
    neighbourhood: Neighbourhood, column: int, settings: ExplainSettings, space: Space
) -> _Moments:
    """Compute a neighbourhood's kernel-weighted moments for one column of its scores.

    Single precision is quicker, and its rounding is far below the noise of sampling.
    """
    kept, scores = neighbourhood.kept, neighbourhood.scores[:, column].copy()
    squared_width = (
        settings.kernel_width**2
        if settings.kernel_width
        else space.squared_width_per_part * max(1, len(kept))
    )
    counts = kept.view(np.uint8).sum(axis=0, dtype=np.min_scalar_type(len(kept))).astype(np.float32)
    # Relative to the nearest perturbation, so that a narrow kernel does not underflow.
    root_kernel = np.exp((counts - counts.max()) / np.float32(2 * squared_width))
    kernel = np.square(root_kernel, dtype=float)
    total, spread = float(kernel.sum()), float(np.ptp(scores))
    shares = (kernel / total).astype(np.float32)
    mean_score = float(kernel @ scores / total)
    scale = 1 / spread if spread > _NOISE * abs(mean_score) else 0
    centred = ((scores - mean_score) * scale).astype(np.float32)
    in_lasso = max(_PARTS_IN_LASSO, 2 * settings.features)
    in_fit = max(in_lasso, min(space.parts_fitted, len(scores) // _SAMPLES_PER_PART))
    parts = _screen(kept, counts - shares @ counts, shares, centred, in_fit)
    design = kept.take(parts, axis=0).astype(np.float32)
    mean_kept = design @ shares
    design -= mean_kept[:, None]
    design *= root_kernel
    centred *= root_kernel
    return _Moments(
        parts=parts,
        gram=(design @ design.T).astype(float),
        covariance=(design @ centred).astype(float) * spread,
        variance=float(centred @ centred) * spread**2,
        mean_kept=mean_kept,
        mean_score=mean_score,
        effective_samples=float(total**2 / (kernel @ kernel)),
    ).keep_largest(in_lasso)


def _screen(kept: Mask, counts: Floats, shares: Floats, scores: Floats, limit: int) -> Ints:
    """Return the `limit` parts that covary most with the score. Counts and scores are centred."""
    if len(kept) <= limit:
        return np.arange(len(kept))
    # Remove the trend with the number of parts kept, which makes every part look influential.
    slope = shares @ (counts * scores) / (shares @ counts**2 or 1)
    residuals = shares * (scores - slope * counts)
    return _largest(np.array([is_kept.astype(np.float32) @ residuals for is_kept in kept]), limit)


def _largest(values: Floats, count: int) -> Ints:
    """Return the positions of the `count` values of largest size, in ascending order."""
    return np.sort(np.argsort(-np.abs(values), kind="stable")[:count])


def _local_model(
    space: Space, row: int, row_id: str, moments: _Moments, weights: Floats, effects: Floats
) -> LocalModel:
    weights, effects = weights[: len(moments.parts)], effects[: len(moments.parts)]
    score = space.explained_score(row, space.scores[row])
    residual = moments.variance - weights @ (2 * moments.covariance - moments.gram @ weights)
    local_prediction = moments.mean_score + weights @ (1 - moments.mean_kept)
    parts = moments.parts.tolist()
    by_part = largest_first({p: w for p, w in zip(parts, weights.tolist(), strict=True) if w})
    explanation = explanation_of(
        space,
        row,
        row_id,
        by_part,
        fit=float(np.clip(1 - residual / moments.variance, 0, 1)) if moments.variance else 1.0,
        local_error=float(local_prediction - score),
        effective_samples=moments.effective_samples,
    )
    all_effects = largest_first(dict(zip(parts, effects.tolist(), strict=True)))
    return LocalModel(explanation, by_part, all_effects)
