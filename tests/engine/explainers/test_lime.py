import tracemalloc
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import lars_path_gram

from tests.support.models import assess_with, logistic, two_classes
from xdl_monitor.explainers.lasso import first_on_lasso_path

EFFECTS = {"x1": 0.4, "x4": -0.25, "x6": 0.1}


def coins(columns, rows=1000):
    flips = np.random.default_rng(0).integers(2, size=(rows, columns))
    return pd.DataFrame(flips, columns=[f"x{index}" for index in range(columns)])


def sparse_linear(frame):
    return two_classes(0.3 + sum(effect * frame[name] for name, effect in EFFECTS.items()))


@pytest.mark.parametrize("columns", [8, 80])
def test_recovers_a_sparse_linear_model(columns):
    data = coins(columns)
    result = assess_with(sparse_linear, data, explain={"rows": 25, "features": 3})

    assert len(result.explanations) == 25
    for explanation in result.explanations:
        row = data.loc[int(explanation.row)]
        towards = 1 if explanation.prediction == "1" else -1
        expected = [towards * effect * (2 * row[name] - 1) for name, effect in EFFECTS.items()]
        assert [weight.condition for weight in explanation.weights] == [
            f"{name} = {row[name]}" for name in EFFECTS
        ]
        assert [weight.weight for weight in explanation.weights] == pytest.approx(
            expected, abs=1e-3
        )
        assert explanation.fit == pytest.approx(1, abs=1e-3)
        assert explanation.local_error == pytest.approx(0, abs=1e-3)
    importance = {item.feature: item.importance for item in result.importance}
    assert list(importance)[:3] == list(EFFECTS)
    assert importance["x4"] == pytest.approx(0.25**0.5, abs=1e-3)
    assert importance["x0"] == 0


def test_fit_is_the_share_of_variance_that_the_kept_features_explain():
    result = assess_with(sparse_linear, coins(8), explain={"rows": 5, "features": 1})

    share = 0.4**2 / sum(effect**2 for effect in EFFECTS.values())
    assert [e.fit for e in result.explanations] == pytest.approx([share] * 5, abs=0.02)


def test_the_kernel_favours_perturbations_near_the_row():
    # Keeping x0 matters only when x1 is kept too, which the kernel makes likelier.
    data = coins(2)
    explain = {"rows": 20, "kernel_width": 1.0}
    result = assess_with(lambda f: two_classes(f.x0 * f.x1), data, explain=explain)

    both = next(e for e in result.explanations if e.prediction == "1")
    assert both.weights[0].weight == pytest.approx(1 / (1 + np.exp(-1)), abs=0.03)


def test_a_model_with_no_linear_part_gets_poor_fits_and_a_warning():
    result = assess_with(
        lambda f: two_classes((f.x0 + f.x1 + f.x2 + f.x3) % 2), coins(4), explain={"rows": 10}
    )

    assert all(explanation.is_poor for explanation in result.explanations)
    assert any("follow the model poorly" in warning for warning in result.warnings)


def test_a_constant_model_relies_on_nothing():
    result = assess_with(lambda f: two_classes(0.3 + 0 * f.x0), coins(3), explain={"rows": 3})

    assert [explanation.weights for explanation in result.explanations] == [()] * 3
    assert {item.importance for item in result.importance} == {0}


def test_an_explanation_does_not_depend_on_which_other_rows_are_explained():
    few, many = (
        assess_with(logistic(x0=1, x1=-2), coins(5), explain={"rows": rows}) for rows in (3, 40)
    )

    assert few.explanations == many.explanations[:3]


@pytest.mark.parametrize("count", [1, 3, 6, 12])
def test_lasso_selection_agrees_with_scikit_learn(count):
    rng = np.random.default_rng(count)
    # Correlated variables make the path drop some, which plain forward selection would not.
    designs = rng.normal(size=(200, 30, 12)) @ (np.eye(12) + rng.normal(0, 0.4, (200, 12, 12)))
    grams = designs.transpose(0, 2, 1) @ designs
    covariances = np.einsum("rnv,rn->rv", designs, rng.normal(size=(200, 30)))

    selected = first_on_lasso_path(grams, covariances, count)

    for gram, covariance, ours in zip(grams, covariances, selected, strict=True):
        path = lars_path_gram(covariance, gram, n_samples=1, method="lasso")[2].T
        segments = [np.abs(start + end) > 1e-12 for start, end in pairwise(path)]
        too_many = [index for index, active in enumerate(segments) if active.sum() > count]
        assert ours.tolist() == segments[too_many[0] - 1 if too_many else -1].tolist()


def test_a_narrow_kernel_is_reported_as_too_few_effective_samples():
    result = assess_with(sparse_linear, coins(50), explain={"rows": 5, "kernel_width": 0.1})

    assert max(explanation.effective_samples for explanation in result.explanations) < 20
    assert any("effective samples" in warning for warning in result.warnings)


def test_the_local_error_shows_where_the_linear_model_misses_the_row():
    # The best line through "all four" is 5/16 at that corner, when the kernel is flat.
    explain = {"rows": 200, "kernel_width": 1000}
    result = assess_with(lambda f: two_classes(f.prod(axis=1)), coins(4, 5000), explain=explain)

    corner = next(e for e in result.explanations if e.prediction == "1")
    assert corner.local_error == pytest.approx(5 / 16 - 1, abs=0.03)


def test_equally_weighted_features_tie_whatever_the_seed():
    for seed in range(5):
        result = assess_with(logistic(x0=1, x1=1), coins(3), seed=seed, explain={"rows": 20})
        first, second, _ = result.importance
        assert first.importance == pytest.approx(second.importance, abs=0.005)


def test_only_the_weights_of_an_explanation_are_kept_in_memory():
    data = coins(100)

    def peak(rows):
        tracemalloc.start()
        assess_with(sparse_linear, data, explain={"rows": rows, "samples": 5000})
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    # Even one byte for each perturbed value would be 500,000 a row.
    assert (peak(400) - peak(100)) / 300 < 50_000
