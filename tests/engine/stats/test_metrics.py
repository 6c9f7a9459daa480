"""Weighted metrics, against scikit-learn and against leaving each row out."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from xdl_monitor.stats.metrics import auc, weighted_mean


def test_auc_allows_for_ties_and_weights_and_its_influences_are_the_jackknifes():
    rng = np.random.default_rng(0)
    outcomes, weights = rng.integers(2, size=300), rng.uniform(1, 3, 300)
    scores = np.round(outcomes + rng.normal(size=300))

    area = auc(scores, weights * outcomes, weights * (1 - outcomes))

    assert area.value == pytest.approx(roc_auc_score(outcomes, scores, sample_weight=weights))
    for row in range(10):
        others = np.arange(300) != row
        without = roc_auc_score(outcomes[others], scores[others], sample_weight=weights[others])
        assert area.influence[row] == pytest.approx(area.value - without, rel=0.03)


def test_one_huge_value_moves_a_log_mean_by_no_more_than_its_error():
    mean = weighted_mean(np.r_[np.ones(999), 1e6], np.ones(1000)).log(floor=1e-9)

    assert mean.value == pytest.approx(np.log(1000.999))
    assert np.linalg.norm(mean.influence) > 0.85 * mean.value


def test_a_share_of_all_the_rows_is_exactly_one():
    for rows in range(1, 50):
        assert weighted_mean(np.ones(rows, bool), np.ones(rows)).value == 1
