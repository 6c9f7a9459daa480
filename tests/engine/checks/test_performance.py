"""The performance check, on models and outcomes whose true losses are known."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import expit, softmax
from sklearn.ensemble import (
    GradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import brier_score_loss, r2_score, roc_auc_score
from sklearn.pipeline import make_pipeline

from tests.support.checks import run_check
from tests.support.models import (
    assess_with,
    check_named,
    counting,
    logistic,
    measure_of,
    reviews,
    two_classes,
)
from xdl_monitor import assess
from xdl_monitor.checks.baseline import Baseline
from xdl_monitor.checks.performance import Performance
from xdl_monitor.checks.performance.comparison import Judge
from xdl_monitor.checks.performance.gauges import BEYOND_CLAIM, SQUARED
from xdl_monitor.results import Estimate
from xdl_monitor.results.history import AuditHistory

WEIGHTS = {"a": 2.0, "b": 1.5, "c": 1.0}
CLASSIFIER = logistic(**WEIGHTS)
ONLY = {"only": ["performance"]}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def inputs(rng, rows=2000, *, mean=0.0, spread=1.0):
    return pd.DataFrame(rng.normal(mean, spread, (rows, 3)), columns=list(WEIGHTS))


def regressor(frame, **changed):
    return sum(weight * frame[name] for name, weight in (WEIGHTS | changed).items()).to_numpy()


def with_classes(frame, rng, offset=0.0, **changed):
    """Draw outcomes as `CLASSIFIER` expects, except for the weights that are changed."""
    chances = expit(regressor(frame, **changed) + offset)
    return frame.assign(y=(rng.random(len(frame)) < chances).astype(int))


def with_values(frame, rng, noise=1.0, **changed):
    return frame.assign(y=regressor(frame, **changed) + noise * rng.normal(size=len(frame)))


def shuffled(frame, rng, share):
    """Give a share of the rows each other's outcomes."""
    outcomes, rows = frame.y.to_numpy().copy(), rng.random(len(frame)) < share
    outcomes[rows] = rng.permutation(outcomes[rows])
    return frame.assign(y=outcomes)


def check(model, rows, reference=None, **settings):
    return run_check(Performance, model, rows, reference=reference, label="y", **settings)


def audit(model, traffic, reference=None):
    return assess_with(model, traffic, reference=reference, label="y", checks=ONLY)


def value(outcome, name):
    return measure_of(outcome, name, "model").value


def columns_named(outcome):
    tables = [block for block in outcome.evidence if block.title.startswith("Columns")]
    return [row[0] for table in tables for row in table.rows]


def test_without_a_baseline_it_is_skipped_but_gives_the_usual_metrics(rng):
    classes, values = with_classes(inputs(rng), rng), with_values(inputs(rng), rng)

    of_classes, of_values = check(CLASSIFIER, classes), check(regressor, values)

    chances = CLASSIFIER(classes)[:, 1]
    assert (of_classes.status, of_values.status) == ("skipped", "skipped")
    assert value(of_classes, "auc") == pytest.approx(roc_auc_score(classes.y, chances))
    assert value(of_classes, "brier_score") == pytest.approx(brier_score_loss(classes.y, chances))
    assert value(of_classes, "calibration_error") < 0.03
    assert value(of_values, "r_squared") == pytest.approx(r2_score(values.y, regressor(values)))
    assert "constant" not in of_classes.reason


def test_several_classes_get_the_mean_auc_and_are_flagged_when_two_trade_places(rng):
    def model(frame):
        return softmax(2 * frame[list(WEIGHTS)].to_numpy(), axis=1)

    def drawn():
        frame = inputs(rng)
        return frame.assign(y=(np.log(model(frame)) + rng.gumbel(size=(2000, 3))).argmax(axis=1))

    reference, traffic = drawn(), drawn()
    sound = check(model, traffic, reference)
    broken = check(model, traffic.assign(y=traffic.y.replace({1: 2, 2: 1})), reference)

    expected = roc_auc_score(traffic.y, model(traffic), multi_class="ovr")
    assert value(sound, "auc") == pytest.approx(expected)
    assert (sound.status, broken.status) == ("passed", "flagged")


def test_a_model_that_is_no_better_than_a_constant_is_told_so(rng):
    outcome = check(CLASSIFIER, with_classes(inputs(rng), rng, a=0, b=0, c=0))

    assert "no better than a constant" in outcome.reason


@pytest.mark.parametrize(("rise", "severity"), [(0.35, "warning"), (1.5, "critical")])
def test_the_harm_is_the_loss_added_and_severity_follows_it(rng, rise, severity):
    traffic = with_values(inputs(rng), rng, noise=(1 + rise) ** 0.5)

    outcome = check(regressor, traffic, with_values(inputs(rng), rng))

    (flag,) = outcome.flags
    assert (flag.measure.subject, flag.severity) == ("model", severity)
    assert 1 + flag.impact.loss_added == pytest.approx(1 + rise, rel=0.12)
    assert value(outcome, "population_share") < 0.15
    assert columns_named(outcome) == []


@pytest.mark.parametrize(("model", "draw"), [(CLASSIFIER, with_classes), (regressor, with_values)])
def test_the_column_whose_effect_reversed_is_named(rng, model, draw):
    outcome = check(model, draw(inputs(rng), rng, b=-1.5), draw(inputs(rng), rng))

    (flag,) = outcome.flags
    assert columns_named(outcome) == ["b"]
    assert "errors follow b" in flag.summary
    assert not flag.related


def test_neither_of_two_columns_is_named_if_either_could_be_to_blame(rng):
    def drawn(**changed):
        frame = inputs(rng)
        return with_values(frame.assign(twin=frame.b + rng.normal(0, 0.1, 2000)), rng, **changed)

    outcome = check(regressor, drawn(b=-1.5), drawn())

    assert (outcome.status, columns_named(outcome)) == ("flagged", [])


def test_a_misjoined_column_is_named_and_not_the_neighbour_that_fills_in_for_it(rng):
    def drawn():
        frame = inputs(rng)
        return with_values(frame.assign(near=frame.a + rng.normal(0, 0.5, 2000)), rng)

    traffic = drawn()
    outcome = check(regressor, traffic.assign(a=rng.permutation(traffic.a)), drawn())

    assert columns_named(outcome) == ["a"]


def test_a_fault_that_the_baseline_already_had_is_not_blamed(rng):
    reference, traffic = (with_values(inputs(rng), rng, noise, c=-1) for noise in (1, 2))

    outcome = check(regressor, traffic, reference)

    assert (outcome.status, columns_named(outcome)) == ("flagged", [])


def test_a_higher_base_rate_passes_while_the_model_stays_calibrated(rng):
    reference, traffic = (with_classes(inputs(rng, mean=mean), rng) for mean in (-0.9, 0))

    outcome = check(CLASSIFIER, traffic, reference)

    assert outcome.status == "passed"
    assert measure_of(outcome, "loss_rise", "model").interval[0] > 0.3


def test_a_base_rate_that_the_model_does_not_follow_is_flagged(rng):
    reference, traffic = (with_classes(inputs(rng, mean=-0.9), rng, shift) for shift in (0, 4))

    (flag,) = check(CLASSIFIER, traffic, reference).flags

    assert f"that is the outcome for {traffic.y.mean():.0%}" in flag.summary


def test_a_weak_model_is_flagged_for_a_doubled_loss_that_a_constant_nearly_shares(rng):
    def model(frame):
        return two_classes(expit(0.1 * regressor(frame) - 2))

    def drawn(rows, base_rate):
        return inputs(rng, rows).assign(y=rng.permutation(np.arange(rows) < base_rate * rows) * 1)

    # The Brier score goes from 0.11 to 0.22, and a constant's from 0.11 to 0.20.
    assert check(model, drawn(250, 0.27), drawn(2000, 0.12)).status == "flagged"


@pytest.mark.parametrize(("beyond_claim", "is_flagged"), [(2, True), (1, False)])
def test_a_rise_that_is_uncertain_against_a_constant_counts_if_calibration_went(
    beyond_claim, is_flagged
):
    def window(*ratios):
        names = (*SQUARED, BEYOND_CLAIM)
        return {name: Estimate(np.log(r), 0.02) for name, r in zip(names, ratios, strict=True)}

    weeks = [{"model": window(1, ratio, 1)} for ratio in [0.8, 1.25] * 4]
    baseline = Baseline(
        "performance", {"model": window(1, 1, 1)}, weeks, AuditHistory(), None, None
    )
    judge = Judge(0.2, 0.01, is_unresolved=False, is_brief=False)

    assert (
        judge.compare(window(2, 1.2, beyond_claim), baseline).verdict == "flagged"
    ) == is_flagged


def test_a_narrower_population_lowers_r_squared_and_passes(rng):
    reference, traffic = (with_values(inputs(rng, spread=spread), rng) for spread in (1, 0.3))

    outcome = check(regressor, traffic, reference)

    assert value(outcome, "r_squared") < 0.5
    assert outcome.status == "passed"


def test_a_narrower_population_lowers_the_auc_and_passes(rng):
    reference, pool = (with_classes(inputs(rng, rows), rng) for rows in (2000, 8000))

    outcome = check(CLASSIFIER, pool[regressor(pool).clip(-3, -1) == regressor(pool)], reference)

    assert value(outcome, "auc") < 0.7
    assert outcome.status == "passed"


def test_more_of_the_rows_that_were_always_hard_is_only_information(rng):
    def drawn(share_hard):
        frame = inputs(rng, spread=0.3)
        is_hard = rng.random(2000) < share_hard
        return with_values(frame.assign(a=frame.a + 4 * is_hard), rng, np.where(is_hard, 4, 1))

    outcome = check(regressor, drawn(0.6), drawn(0.2))

    assert [flag.severity for flag in outcome.flags] == ["info"]
    assert value(outcome, "population_share") > 0.8


def test_a_population_on_which_the_model_is_of_no_use_is_a_fault(rng):
    reference = with_classes(inputs(rng, mean=-1.2), rng)
    traffic = with_classes(inputs(rng, spread=0.1), rng)

    outcome = check(CLASSIFIER, traffic, reference)

    assert outcome.flags[0].severity in ("warning", "critical")
    assert value(outcome, "population_share") > 0.8


def test_a_model_that_made_no_mistake_may_make_one_but_not_many(rng):
    def model(frame):
        return two_classes(frame.a > 0)

    def drawn(mistakes):
        frame = inputs(rng, 500)
        return frame.assign(y=((frame.a > 0) ^ (frame.index < mistakes)).astype(int))

    assert not check(model, drawn(2), drawn(0)).flags
    assert check(model, drawn(100), drawn(0)).flags


def test_a_huge_error_raises_nothing_today_and_hides_nothing_in_the_reference(rng):
    sound, noisy, outlying = (with_values(inputs(rng), rng, noise) for noise in (1, 1.4, 1))
    outlying.loc[0, "y"] = 1000

    assert not check(regressor, outlying, sound).flags
    wide = outlying.assign(y=outlying.y.clip(upper=100))
    assert "mean absolute error" in check(regressor, noisy, wide).flags[0].summary


def test_rare_outcomes_are_weighted_back_and_a_lost_ranking_is_found(rng):
    def model(frame):
        return two_classes(expit(0.5 * regressor(frame) - 5))

    def drawn():
        frame = inputs(rng, 20_000)
        return frame.assign(y=(rng.random(20_000) < model(frame)[:, 1]).astype(int))

    reference, traffic, small = drawn(), drawn(), {"traffic": {"sample": 1000}}
    sound = check(model, traffic, reference, **small)
    broken = check(model, shuffled(traffic, rng, 0.5), reference, **small)

    expected = brier_score_loss(traffic.y, model(traffic)[:, 1])
    assert value(sound, "brier_score") == pytest.approx(expected, rel=0.1)
    assert sound.status == "passed"
    assert "ranks rows less well" in broken.flags[0].summary


@pytest.mark.parametrize(
    ("model", "output"),
    [
        (lambda frame: two_classes(regressor(frame) > 0), "auto"),
        (lambda frame: 0.01 * regressor(frame), "scores"),
    ],
    ids=["decisions", "scores"],
)
def test_a_model_without_probabilities_is_judged_by_its_error_rate(rng, model, output):
    reference, traffic = with_classes(inputs(rng), rng), with_classes(inputs(rng), rng)
    settings = {"model_settings": {"output": output}}

    sound = check(model, traffic, reference, **settings)
    broken = check(model, shuffled(traffic, rng, 0.5), reference, **settings)

    mistakes = (regressor(traffic) > 0) != traffic.y
    assert value(sound, "brier_score") == pytest.approx(mistakes.mean())
    assert sound.status == "passed"
    assert "error rate" in broken.flags[0].summary


@pytest.mark.parametrize(
    ("forest", "draw"),
    [(RandomForestClassifier, with_classes), (RandomForestRegressor, with_values)],
)
def test_training_rows_as_the_reference_raise_nothing_and_hide_nothing(rng, forest, draw):
    training, first, second = (draw(inputs(rng, 1000), rng) for _ in range(3))
    fitted = forest(30, random_state=0).fit(training[list(WEIGHTS)], training.y)
    model = getattr(fitted, "predict_proba", fitted.predict)
    broken = shuffled(second, rng, 0.6)

    early = audit(model, first, training)
    later = check(model, second, training, history=[early])

    assert not early.findings
    assert "does unusually well on the reference" in check_named(early, "performance").reason
    assert later.status == "passed"
    fallen = check(model, broken, training, history=[early])
    assert (fallen.status, list(fallen.caveats)) == ("flagged", [])
    assert check(model, broken, training).status == "flagged"


def test_training_rows_are_recognised_for_a_model_that_overfits_them_mildly(rng):
    def draw(rows):
        frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list(WEIGHTS))
        return with_classes(frame, rng, -1.5, a=0.8, b=0.4, c=0)

    training, traffic = draw(2000), draw(3000)
    # A few large steps leave it nearly calibrated on its training rows, so its claim tells nothing.
    boosted = GradientBoostingClassifier(n_estimators=15, learning_rate=0.7, random_state=0)
    boosted.fit(training[list(WEIGHTS)], training.y)

    outcome = check(boosted.predict_proba, traffic, training)

    assert not outcome.flags
    assert "does unusually well on the reference" in outcome.reason


def test_training_rows_are_recognised_for_a_model_that_gives_only_decisions(rng):
    training, traffic = (with_classes(inputs(rng, 1000), rng) for _ in range(2))
    forest = RandomForestClassifier(30, min_samples_leaf=3, random_state=0)
    forest.fit(training[list(WEIGHTS)], training.y)

    outcome = check(lambda frame: two_classes(forest.predict(frame)), traffic, training)

    assert "does unusually well on the reference" in outcome.reason


def check_media(kind, model, traffic, reference):
    settings = {"checks": ONLY, "anchors": {"rows": 0}, "explain": {"rows": 0}}
    settings |= {"summaries": {"prototypes": 0}, "traffic": {"kind": kind, "label": "y"}}
    return check_named(assess(model, traffic, settings, reference=reference), "performance")


def labelled_reviews(rng):
    texts = reviews(1500, rng)
    chances = counting(good=1.5, bad=-1.5)(texts)[:, 1]
    return pd.DataFrame({"text": texts, "y": (rng.random(1500) < chances).astype(int)})


def test_texts_are_judged_too(rng):
    model, reference, traffic = counting(good=1.5, bad=-1.5), *map(labelled_reviews, [rng, rng])

    assert check_media("text", model, traffic, reference).status == "passed"
    assert check_media("text", model, shuffled(traffic, rng, 1), reference).status == "flagged"


def test_training_texts_are_recognised_by_the_models_own_probabilities(rng):
    training, traffic = labelled_reviews(rng), labelled_reviews(rng)
    model = make_pipeline(CountVectorizer(), RandomForestClassifier(30, random_state=0))

    outcome = check_media(
        "text", model.fit(training.text, training.y).predict_proba, traffic, training
    )

    assert outcome.status == "inconclusive"
    assert "does unusually well on the reference" in outcome.reason


def test_images_are_judged_too(rng, tmp_path):
    def model(images):
        return two_classes(np.where(np.mean(images, axis=(1, 2, 3)) > 128, 0.9, 0.1))

    def drawn(name, share_wrong):
        is_bright, paths = rng.random(200) < 0.5, [tmp_path / f"{name}{i}.png" for i in range(200)]
        for path, level in zip(paths, np.where(is_bright, 170, 30), strict=True):
            Image.fromarray(rng.integers(level, level + 50, (8, 8, 3), np.uint8)).save(path)
        outcomes = is_bright ^ (np.arange(200) < 200 * share_wrong)
        return pd.DataFrame({"path": map(str, paths), "y": outcomes.astype(int)})

    reference = drawn("reference", 0.1)

    assert check_media("image", model, drawn("sound", 0.1), reference).status == "passed"
    assert check_media("image", model, drawn("broken", 0.4), reference).status == "flagged"


def test_selective_or_few_outcomes_are_inconclusive(rng):
    reference, traffic = (with_classes(inputs(rng, spread=0.1), rng) for _ in range(2))

    selective = check(
        CLASSIFIER, traffic.assign(y=traffic.y.where(regressor(traffic) > 0)), reference
    )
    few = check(CLASSIFIER, traffic[:25], reference)

    assert (selective.status, few.status) == ("inconclusive", "inconclusive")
    assert not selective.profile


def test_outcomes_of_one_class_that_arrive_first_raise_nothing(rng):
    def model(frame):
        return two_classes(expit(0.1 * regressor(frame) - 2))

    def drawn():
        frame = inputs(rng)
        return frame.assign(y=(rng.random(2000) < model(frame)[:, 1]).astype(int))

    traffic = drawn()
    has_arrived = rng.random(2000) < np.where(traffic.y, 0.5, 0.1)

    outcome = check(model, traffic.assign(y=traffic.y.where(has_arrived)), drawn())

    assert outcome.status == "inconclusive"
    assert "labels.delay" in outcome.reason


def one_bad_day(rng, spoil, spread=1.0):
    """Return the flags of a day that follows a sound one."""

    def day(number):
        rows = with_classes(inputs(rng, 1000, spread=spread), rng)
        return rows.assign(at=pd.Timestamp(2026, 3, number, tz="UTC"))

    settings = {"reference": day(1).drop(columns="at"), "features": list(WEIGHTS)}
    settings["traffic"] = {"time": "at", "window": "1d"}
    sound = assess_with(CLASSIFIER, day(2), label="y", checks=ONLY, **settings)
    return check(CLASSIFIER, spoil(day(3)), history=[sound], **settings).flags


def test_a_strong_model_that_falls_to_chance_is_critical_in_one_day(rng):
    (flag,) = one_bad_day(rng, lambda rows: shuffled(rows, rng, 1))

    assert flag.severity == "critical"
    assert flag.measure.value == pytest.approx(flag.impact.loss_added)


def test_a_day_that_leaves_some_skill_is_a_warning_that_accounts_for_its_measure(rng):
    (flag,) = one_bad_day(rng, lambda rows: shuffled(rows, rng, 0.6))

    assert flag.severity == "warning"
    assert f"as it is judged, the rise is {flag.measure.value:.0%}" in flag.summary


def test_a_weak_model_that_falls_to_chance_for_one_day_is_not_critical(rng):
    flags = one_bad_day(rng, lambda rows: rows.assign(y=(rows.a < 0).astype(int)), spread=0.3)

    assert [flag.severity for flag in flags] == ["warning"]
