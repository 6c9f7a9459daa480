"""`assess` takes models and data as they are in a notebook, with no settings."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from scipy.sparse import csr_matrix
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBRegressor

from xdl_monitor import InputError, assess
from xdl_monitor.audit.in_memory import load_from_memory

ROWS = 200
NUMBERS = ["income", "debt"]
QUICK = {"explain": {"rows": 5}, "anchors": {"rows": 5}, "checks": {"only": ["forbidden"]}}


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(ROWS, 2)), columns=NUMBERS)
    frame["plan"] = pd.Categorical(rng.choice(["basic", "plus"], ROWS))
    frame["cards"] = pd.array(rng.choice([1, 2, None], ROWS), "Int64")
    frame["opened"] = pd.date_range("2025-01-01", periods=ROWS)
    frame["sex"] = rng.choice(["f", "m"], ROWS)
    frame["repaid"] = (frame.income - frame.debt + rng.normal(size=ROWS) > 0).astype(int)
    return frame.set_axis(rng.permutation(ROWS) + 1000)


@pytest.fixture(scope="module")
def model(loans):
    return LogisticRegression().fit(loans[NUMBERS], loans.repaid)


@pytest.fixture(scope="module")
def nameless(loans):
    return LogisticRegression().fit(loans[NUMBERS].to_numpy(), loans.repaid)


def scores_by_label(inputs):
    labels = [inputs.index_labels[row] for row in inputs.traffic.sample.ids]
    return labels, inputs.traffic.space.scores[:, -1]


def pipeline():
    encoder = make_column_transformer(
        (OneHotEncoder(), ["plan"]), (SimpleImputer(), [*NUMBERS, "cards"])
    )
    return make_pipeline(encoder, LogisticRegression())


@pytest.mark.parametrize(
    ("estimator", "columns"),
    [
        (pipeline(), [*NUMBERS, "plan", "cards", "opened"]),
        (LinearRegression(), NUMBERS),
        (LGBMClassifier(n_estimators=5, verbose=-1), [*NUMBERS, "plan", "cards"]),
        (XGBRegressor(n_estimators=5, enable_categorical=True), [*NUMBERS, "plan", "cards"]),
        (
            CatBoostClassifier(5, cat_features=["plan"], silent=True, allow_writing_files=False),
            [*NUMBERS, "plan"],
        ),
    ],
    ids=["pipeline", "regression", "lightgbm", "xgboost", "catboost"],
)
def test_an_estimator_scores_each_row_of_a_wider_frame_as_it_does_itself(loans, estimator, columns):
    estimator.fit(loans[columns], loans.repaid)

    labels, scores = scores_by_label(load_from_memory(estimator, loans))

    rows = loans.loc[labels, columns]
    is_classifier = hasattr(estimator, "predict_proba")
    own = estimator.predict_proba(rows)[:, 1] if is_classifier else estimator.predict(rows)
    assert scores == pytest.approx(own, abs=1e-5)


def test_arrays_and_frames_suit_a_model_that_was_fitted_on_either(loans, model, nameless):
    array, expected = loans[NUMBERS].to_numpy(), model.predict_proba(loans[NUMBERS])[:, 1]

    def takes_arrays(rows):
        return nameless.predict_proba(rows[:, :2])

    for estimator, data, names in [
        (model, array, NUMBERS),
        (nameless, array, ["x0", "x1"]),
        (nameless.predict_proba, array.tolist(), ["x0", "x1"]),
        (takes_arrays, array, ["x0", "x1"]),
        (nameless, loans[NUMBERS].reset_index(drop=True), NUMBERS),
    ]:
        inputs = load_from_memory(estimator, data, reference=array)
        labels, scores = scores_by_label(inputs)
        assert list(inputs.traffic.sample.features) == names
        assert scores == pytest.approx(expected[labels])


def test_a_model_without_names_is_not_given_a_column_that_may_be_the_outcome(loans, nameless):
    frame = loans[["repaid", *NUMBERS, "sex"]]

    named = load_from_memory(nameless, frame, outcomes=frame.repaid)
    guessed = load_from_memory(nameless, frame.rename(columns={"repaid": "target"}))

    assert list(named.traffic.sample.features) == list(guessed.traffic.sample.features) == NUMBERS
    assert "was given all but 'sex', 'target'" in guessed.warnings[0]
    with pytest.raises(InputError, match="takes 2 columns and does not name them, but the data"):
        load_from_memory(nameless, frame)
    with pytest.raises(InputError, match="does not name them"):  # either could be the surplus
        load_from_memory(nameless, loans[NUMBERS].assign(y=loans.repaid), protected="debt")


@pytest.mark.parametrize(
    "shaped", [list, np.array, pd.Series, lambda texts: pd.DataFrame({"mood": "ok", "body": texts})]
)
def test_texts_need_no_column_of_a_given_name(shaped):
    texts = [f"{word} film number {number}" for number in range(60) for word in ("good", "dull")]
    reader = make_pipeline(CountVectorizer(), LogisticRegression()).fit(texts, [1, 0] * 60)

    labels, scores = scores_by_label(load_from_memory(reader, shaped(texts), reference=texts))

    assert scores == pytest.approx(reader.predict_proba(texts)[labels, 1])


def test_outcomes_and_attributes_may_be_columns_or_lie_beside_the_data(loans, model):
    features, repaid = loans[NUMBERS], loans.repaid

    for data, arguments in [
        (loans, {"outcomes": "repaid", "protected": ["sex"], "reference": loans}),
        (loans.set_index("sex", append=True), {"outcomes": "repaid", "protected": "sex"}),
        (features, {"outcomes": repaid, "protected": loans[["sex"]]}),
        (features.to_numpy(), {"outcomes": repaid, "protected": loans.sex}),
        (features, {"outcomes": repaid.tolist(), "protected": loans.sex}),
    ]:
        beside = {"reference": features, "reference_outcomes": repaid.to_numpy()}
        inputs = load_from_memory(model, data, **beside | arguments)
        for rows in (inputs.labelled.tested, inputs.labelled_reference.tested):
            expected = loans.set_index("income").loc[rows.sample.features["income"].cells()]
            assert rows.outcomes.tolist() == expected.repaid.tolist()
        expected = loans.set_index("income").loc[inputs.traffic.sample.features["income"].cells()]
        assert inputs.traffic.sample.protected["sex"].cells().tolist() == expected.sex.tolist()


def test_a_reference_may_have_outcomes_before_the_data_does(loans, model):
    features = loans[NUMBERS]

    inputs = load_from_memory(model, features, reference=features, reference_outcomes=loans.repaid)

    assert (inputs.labelled, len(inputs.labelled_reference.tested.sample)) == (None, ROWS)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(np.arange(ROWS)[::-1]),
        pd.Index([f" 00{number}.0" for number in range(ROWS)]),
        pd.date_range("2026-01-01", periods=ROWS, freq="h", tz="Europe/Oslo"),
        pd.MultiIndex.from_product([["north", "south"], range(ROWS // 2)]),
    ],
    ids=["integers", "texts", "times", "pairs"],
)
def test_the_index_names_the_rows_and_does_not_choose_them(loans, model, index):
    frame = loans.set_axis(index)
    settings = QUICK | {"traffic": {"sample": 100}}

    result = assess(model, frame, settings)

    rows = frame.loc[result.to_frame("anchors").row[:5]]
    assert [anchor.row for anchor in result.anchors[:5]] == list(map(str, rows.index))
    scores = [explanation.score for explanation in result.explanations]
    assert scores == pytest.approx(model.predict_proba(rows[NUMBERS]).max(axis=1))
    drawn = load_from_memory(model, loans, settings).traffic.sample.ids[:5]
    assert rows.income.tolist() == loans.income.loc[list(map(int, drawn))].tolist()


@pytest.mark.parametrize(
    "index", [[7] * ROWS, [None, *range(1, ROWS)], ["1", *range(1, ROWS)]], ids=["7", "None", "'1'"]
)
def test_an_index_that_does_not_tell_rows_apart_gives_way_to_positions(loans, model, index):
    inputs = load_from_memory(model, loans.set_axis(index))

    positions, scores = scores_by_label(inputs)

    assert len(positions) == ROWS
    assert scores == pytest.approx(model.predict_proba(loans[NUMBERS].iloc[positions])[:, 1])
    assert "use frame.iloc" in inputs.warnings[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, y: {"data": x, "settings": y}, "Pass true outcomes as outcomes=y"),
        (lambda x, y: {"data": x, "outcomes": y[:5]}, "outcomes has 5 values, for 200 rows"),
        (lambda x, y: {"data": x, "outcomes": y.sort_index()}, "outcomes has another index"),
        (lambda x, y: {"data": x, "outcomes": x}, "or have one value for each row"),
        (lambda x, y: {"data": x, "outcomes": "paid"}, "no column 'paid'"),
        (lambda x, y: {"data": x, "reference_outcomes": y}, "needs the reference"),
        (lambda x, y: {"data": np.ones((9, 3))}, "takes 2 columns, but the data has 3"),
        (lambda x, y: {"data": np.ones((9, 2, 2))}, "has 3 dimensions"),
        (lambda x, y: {"data": csr_matrix(x)}, "sparse matrix"),
        (lambda x, y: {"data": []}, "has no rows"),
        (lambda x, y: {"data": "loans.csv"}, "must be a pandas DataFrame, .* not str"),
    ],
)
def test_a_call_that_cannot_be_meant_is_refused(loans, model, call, message):
    with pytest.raises(InputError, match=message):
        assess(model, **call(loans[NUMBERS], loans.repaid))


def test_an_audit_leaves_no_trace(loans, model, tmp_path, monkeypatch, capfd, recwarn):
    monkeypatch.chdir(tmp_path)
    frame = loans.drop(columns="repaid")

    assess(model, frame, QUICK, outcomes=loans.repaid, reference=frame)

    pd.testing.assert_frame_equal(frame, loans.drop(columns="repaid"))
    assert (list(tmp_path.iterdir()), tuple(capfd.readouterr()), recwarn.list) == ([], ("", ""), [])
