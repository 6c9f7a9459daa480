"""The figures for model validation equal scikit-learn's on the same rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.calibration import calibration_curve

from tests.support.models import assess_with, logistic

CLASSES = ["repays", "defaults"]


def loans(rows=2000, mean=0.0, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"a": rng.normal(mean, 1, rows), "sex": rng.choice(["f", "m"], rows)})
    defaults = 1.5 * data.a + rng.logistic(size=rows) > 0
    return data.assign(y=np.where(defaults, "defaults", "repays"))


def audit(data, model=None, threshold=0.3, **sections):
    settings = {"classes": CLASSES} | ({"threshold": threshold} if threshold else {})
    model = model or logistic(a=2)
    return assess_with(model, data, features=["a"], label="y", model_settings=settings, **sections)


def values(performance):
    return {(m.name, m.qualifier) if m.qualifier else m.name: m.value for m in performance.measures}


def by_sklearn(data, weights=None):
    truth, scores, by = data.y == "defaults", expit(2 * data.a), {"sample_weight": weights}
    answers, area = scores >= 0.3, metrics.roc_auc_score(truth, scores, **by)
    false_positives, true_positives, _ = metrics.roc_curve(truth, scores, **by)
    precision, recall, *_ = metrics.precision_recall_fscore_support(truth, answers, **by)
    rate = np.average(truth, weights=weights)
    return {
        "auc": area,
        "gini": 2 * area - 1,
        "ks": (true_positives - false_positives).max(),
        "brier_score": metrics.brier_score_loss(truth, scores, **by),
        "accuracy": metrics.accuracy_score(truth, answers, **by),
        "constant_accuracy": max(rate, 1 - rate),
        **{("precision", name): precision[k] for k, name in enumerate(CLASSES)},
        **{("recall", name): recall[k] for k, name in enumerate(CLASSES)},
        **{("outcome_share", name): (1 - rate, rate)[k] for k, name in enumerate(CLASSES)},
    }


def test_two_classes_overall_by_group_and_on_the_reference():
    data, reference = loans(), loans(seed=1)

    found = audit(data, reference=reference, policy={"protected": ["sex"]}).validation

    assert (found.cut_off.value, found.cut_off.origin) == (0.3, "stated")
    assert values(found.performance) == pytest.approx(by_sklearn(data))
    assert values(found.reference) == pytest.approx(by_sklearn(reference))
    for group, (name, rows) in zip(found.groups, data.groupby("sex"), strict=True):
        assert (group.group, group.rows) == (name, len(rows))
        assert values(group.performance) == pytest.approx(by_sklearn(rows))
        assert group.answers[1].value == pytest.approx(np.mean(expit(2 * rows.a) >= 0.3))
    truth, scores = data.y == "defaults", expit(2 * data.a)
    assert found.performance.confusion.classes == tuple(CLASSES)
    np.testing.assert_array_equal(
        found.performance.confusion.counts, metrics.confusion_matrix(truth, scores >= 0.3)
    )
    bands = [(band.observed, band.predicted) for band in found.performance.calibration]
    curve = calibration_curve(truth, scores, n_bins=10, strategy="quantile")
    np.testing.assert_allclose(np.transpose(bands), curve, rtol=1e-6)


def test_a_sample_by_outcome_is_weighted_back_to_the_window():
    # Within an outcome the rows repeat, so that the sample's make-up can be read off the result.
    kinds = pd.DataFrame({"a": [-2.0, 1.0], "y": CLASSES})
    data = pd.concat([kinds.loc[[0] * 9700], kinds.loc[[1] * 200], kinds.loc[[0] * 100]])
    data = data.assign(y=["repays"] * 9700 + ["defaults"] * 300).reset_index(drop=True)

    found = audit(data, traffic={"sample": 1000}).validation.performance

    assert (found.rows, found.is_weighted) == (1000, True)
    assert values(found) == pytest.approx(by_sklearn(data))
    np.testing.assert_allclose(found.confusion.counts, [[9700, 0], [100, 200]])


def test_copies_of_one_customers_row_narrow_no_interval():
    data = loans(400).assign(customer=range(400))
    copies = pd.concat([data] * 5, ignore_index=True)

    once, repeated = (
        audit(rows, traffic={"group": "customer"}).validation.performance for rows in (data, copies)
    )

    assert repeated.rows == 5 * once.rows
    for one, other in zip(once.measures, repeated.measures, strict=True):
        assert other.interval == pytest.approx(one.interval)


def test_the_interval_of_the_auc_is_as_wide_as_the_bootstraps():
    data, rng = loans(600), np.random.default_rng(0)
    truth, scores = (data.y == "defaults").to_numpy(), data.a.to_numpy()
    draws = (rng.integers(600, size=600) for _ in range(200))
    spread = np.std([metrics.roc_auc_score(truth[rows], scores[rows]) for rows in draws])

    low, high = audit(data).validation.performance.measure("auc").interval

    assert high - low == pytest.approx(2 * 1.96 * spread, rel=0.15)


def test_many_classes_and_an_outcome_that_the_model_lacks():
    rng, names = np.random.default_rng(0), np.array(["billing", "delivery", "returns"], object)
    data = pd.DataFrame(rng.normal(size=(900, 3)), columns=list("abc"))
    scores = softmax(data.to_numpy(), axis=1)
    truth = names[(data + rng.gumbel(size=data.shape)).to_numpy().argmax(axis=1)]
    truth[:20] = "warranty"

    found = assess_with(
        lambda frame: softmax(frame.to_numpy(), axis=1),
        data.assign(y=truth),
        label="y",
        model_settings={"classes": list(names)},
    ).validation

    figures, answers = values(found.performance), names[scores.argmax(axis=1)]
    assert found.cut_off is None
    area = metrics.roc_auc_score(truth[20:], scores[20:], multi_class="ovr")
    assert figures["auc"] == pytest.approx(area)
    assert figures["accuracy"] == pytest.approx(metrics.accuracy_score(truth, answers))
    precision = metrics.precision_score(truth, answers, labels=names, average=None)
    assert [figures["precision", name] for name in names] == pytest.approx(precision)
    matrix = metrics.confusion_matrix(truth, answers)
    np.testing.assert_array_equal(found.performance.confusion.counts, matrix)


def test_a_regression():
    data = loans()
    data["y"] = 3 * data.a + np.random.default_rng(1).normal(1, 1, len(data))

    found = assess_with(lambda frame: 2.5 * frame.a, data, label="y").validation.performance

    pair = data.y, 2.5 * data.a
    assert values(found) == pytest.approx(
        {
            "r_squared": metrics.r2_score(*pair),
            "mean_absolute_error": metrics.mean_absolute_error(*pair),
            "root_mean_squared_error": metrics.mean_squared_error(*pair) ** 0.5,
            "mean_error": (2.5 * data.a - data.y).mean(),
            "mean_outcome": data.y.mean(),
        }
    )
    tenths = data.y.groupby(pd.qcut(data.a, 10), observed=True).mean()
    assert [band.observed for band in found.calibration] == pytest.approx(list(tenths))


def test_a_model_that_gives_only_labels_has_no_figure_that_needs_scores():
    data = loans()

    found = audit(data, lambda frame: np.where(frame.a > 0, *CLASSES[::-1]), None).validation

    assert (found.cut_off, found.performance.calibration) == (None, ())
    assert not {"auc", "gini", "ks", "brier_score"} & {*values(found.performance)}
    right = np.mean((data.a > 0) == (data.y == "defaults"))
    assert values(found.performance)["accuracy"] == pytest.approx(right)


def test_outcomes_known_for_one_decision_give_coverage_and_no_performance():
    data = loans()
    data.loc[data.a > 0, "y"] = None

    found = audit(data, threshold=None).validation

    assert (found.performance, found.cut_off.origin) == (None, "assumed")
    assert "would mislead" in found.why_no_performance
    assert [m.value for m in found.coverage] == pytest.approx([data.y.notna().mean(), 1, 0])


def test_psi_is_that_of_the_references_tenths_and_its_categories():
    data, reference = loans(mean=0.4), loans(seed=1)
    data.loc[:99, "sex"] = None

    def psi(now, then):
        now, then = (np.maximum(counts, 0.5) / 2000 for counts in (now, then))
        return np.sum((now - then) * np.log(now / then))

    result = assess_with(logistic(a=2), data, features=["a", "sex"], reference=reference)

    found = {(m.name, m.subject): m for m in result.validation.stability}
    edges = [-np.inf, *np.quantile(reference.a, np.arange(1, 10) / 10, method="lower"), np.inf]
    shift = psi(*(pd.cut(rows.a, edges).value_counts(sort=False) for rows in (data, reference)))
    assert found["psi", "a"].value == pytest.approx(shift, rel=0.01)
    assert found["score_psi", "model"].value == pytest.approx(found["psi", "a"].value)
    assert 0.1 < found["psi", "a"].interval[1] < 0.3
    sexes = [rows.sex.fillna("-").value_counts() for rows in (data, reference)]
    expected = psi(*(counts.reindex(list("fm-"), fill_value=0) for counts in sexes))
    assert found["psi", "sex"].value == pytest.approx(expected)


def test_the_psi_of_rows_like_the_references_may_be_zero():
    found = audit(loans(300), reference=loans(300, seed=1)).validation

    assert [measure.interval[0] for measure in found.stability] == [0, 0, 0]
