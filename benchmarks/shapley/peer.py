"""Runs the `shap` package's explainers on a case. Only their own work is timed."""

from collections.abc import Callable
from functools import partial
from time import process_time

import numpy as np
import shap

from benchmarks.shapley.cases import Case, Run
from xdl_monitor.data.sample import Floats


def exact(case: Case) -> Run:
    masker = _masker(case.codes)

    def explain(row: int) -> Floats:
        explainer = shap.ExactExplainer(partial(case.predict, row), masker)
        return np.asarray(explainer(case.codes[[row]]).values[0])

    return _timed(case, explain)


def permutation(case: Case, background: int, pairs: int) -> Run:
    """Walk `pairs` orders forwards and backwards, each over the whole background."""
    evaluations = pairs * (2 * case.codes.shape[1] + 1)

    def explain(row: int) -> Floats:
        masker = _masker(_background(case, background, row))
        explainer = shap.PermutationExplainer(partial(case.predict, row), masker, seed=row)
        found = explainer(case.codes[[row]], max_evals=evaluations, silent=True)
        return np.asarray(found.values[0])

    return _timed(case, explain)


def kernel(case: Case, background: int, pairs: int) -> Run:
    """Fit to as many subsets as `permutation` walks, and select no features."""
    subsets = pairs * 2 * case.codes.shape[1]

    def explain(row: int) -> Floats:
        np.random.seed(row)  # noqa: NPY002 - the explainer draws from NumPy's global generator
        explainer = shap.KernelExplainer(
            partial(case.predict, row), _background(case, background, row)
        )
        values = explainer.shap_values(case.codes[row], nsamples=subsets, l1_reg=False, silent=True)
        return np.asarray(values)

    return _timed(case, explain)


def _masker(rows: Floats) -> "shap.maskers.Independent":
    return shap.maskers.Independent(rows, max_samples=len(rows))  # its default keeps only 100


def _background(case: Case, size: int, seed: int) -> Floats:
    """Draw rows evenly over the scores, which serves `shap` better than its own random sample."""
    by_score = case.space.explained_score(seed, case.space.scores).argsort()
    size = min(size, len(by_score))
    quantiles = (np.arange(size) + np.random.default_rng(seed).random()) / size
    return np.asarray(case.codes[by_score[(quantiles * len(by_score)).astype(int)]])


def _timed(case: Case, explain: Callable[[int], Floats]) -> Run:
    started = process_time()
    values = np.array([explain(row) for row in range(case.rows)])
    return Run(values, (process_time() - started) / case.rows)
