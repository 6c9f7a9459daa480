"""Traffic that does not quite fit the model."""

from datetime import date

import numpy as np
import onnx
import pandas as pd
import pytest
from onnx import TensorProto, helper
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from tests.support.models import assess_with, linear_model, logistic, save_graph, two_classes
from xdl_monitor import InputError, assess
from xdl_monitor.data.sample import Column
from xdl_monitor.models.outputs.labels import outcomes
from xdl_monitor.models.outputs.spec import OutputSpec

RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "hours-per week": RNG.integers(10, 60, 400).astype("float32"),
        "country": RNG.choice(["NA", "FR", "?"], 400),
        "branch": RNG.choice(["007", "012"], 400),
    }
)
QUICK = {"explain": {"rows": 40, "samples": 500}, "anchors": {"rows": 0}}


def pipeline_file(path, handle_unknown="ignore"):
    encoder = OneHotEncoder(handle_unknown=handle_unknown)
    columns = make_column_transformer((encoder, ["country", "branch"]), remainder="passthrough")
    labels = (PEOPLE.country == "NA") | (PEOPLE["hours-per week"] > 45)
    pipeline = make_pipeline(columns, LogisticRegression()).fit(PEOPLE, labels * 1)
    onnx.save(to_onnx(pipeline, PEOPLE[:1], target_opset=18), path)
    return path


def scores(result):
    return {e.row: e.score if e.prediction == "1" else 1 - e.score for e in result.explanations}


def test_a_rewritten_input_name_finds_its_column_and_its_policy(tmp_path):
    settings = QUICK | {"policy": {"forbidden": ["hours_per_week"]}}

    result = assess(pipeline_file(tmp_path / "m.onnx"), PEOPLE, settings)

    assert result.model.features == ("hours-per week", "country", "branch")
    assert [finding.subject for finding in result.findings] == ["hours-per week"]
    assert not result.warnings


def test_categories_are_spelled_as_the_model_knows_them(tmp_path):
    model = pipeline_file(tmp_path / "m.onnx")
    country = PEOPLE.country.map({"NA": "NA", "FR": " fr ", "?": None})

    result = assess(model, PEOPLE.assign(country=country, branch=PEOPLE.branch.astype(int)), QUICK)

    assert scores(result) == scores(assess(model, PEOPLE, QUICK))
    assert "spelled otherwise than in the model (' fr ')" in result.warnings[0]


def test_a_spelling_that_has_changed_since_the_reference_is_a_fault_all_the_same(tmp_path):
    model, settings = pipeline_file(tmp_path / "m.onnx"), QUICK | {"checks": {"only": ["inputs"]}}
    lower_case = PEOPLE.assign(country=PEOPLE.country.replace("FR", "fr"))

    (finding,) = assess(model, lower_case, settings, reference=PEOPLE).findings

    assert (finding.subject, finding.measure) == ("country", "renamed_values")
    assert finding.impact.decisions > 0
    assert not assess(model, lower_case, settings, reference=lower_case).findings


def test_a_category_that_the_model_never_saw(tmp_path):
    data = PEOPLE.assign(country=PEOPLE.country.where(PEOPLE.index >= 40, "Atlantis"))

    lenient = assess(pipeline_file(tmp_path / "lenient.onnx"), data, QUICK)
    strict = assess(pipeline_file(tmp_path / "strict.onnx", "error"), data, QUICK)

    assert lenient.rows.rejected == 0
    assert "In 10% of rows, 'country' holds a category" in lenient.warnings[0]
    assert (strict.status, strict.rows.rejected) == ("complete", 40)
    assert "Unknown Category" in strict.rows.rejections[0].examples[0]


def test_rows_that_the_model_cannot_answer_are_rejected_unless_they_are_most(tmp_path):
    model = linear_model(tmp_path / "m.onnx", [[0, 1], [0, 1]])
    data = pd.DataFrame({"a": [np.nan, np.inf, *range(8)], "b": 1.0})

    result = assess_with(model, data, explain={"rows": 10})

    assert (result.rows.sampled, result.rows.rejected) == (8, 2)
    assert "'a' is missing or infinite" in result.rows.rejections[0].reason
    with pytest.raises(InputError, match="Most of the 3 sampled rows"):
        assess_with(model, data[:3])


def test_an_integer_input_never_truncates_or_wraps(tmp_path):
    nodes = [helper.make_node("Cast", ["n"], ["logit"], to=TensorProto.FLOAT)]
    model = save_graph(
        tmp_path / "m.onnx", nodes, {"n": (TensorProto.INT8, [None])}, {"logit": [None]}
    )

    result = assess_with(model, pd.DataFrame({"n": [1, 2, -3, 4, 1.5, 300, None]}))

    assert (result.rows.sampled, result.rows.rejected) == (4, 3)


def test_features_listed_in_another_order_go_by_name(tmp_path):
    model = pipeline_file(tmp_path / "m.onnx")
    backwards = QUICK | {"traffic": {"features": list(PEOPLE)[::-1]}}
    shifted = QUICK | {"traffic": {"features": ["country", "other", "branch"]}}

    assert scores(assess(model, PEOPLE, backwards)) == scores(assess(model, PEOPLE, QUICK))
    with pytest.raises(InputError, match="puts 'other' where the model takes 'country'"):
        assess(model, PEOPLE.assign(other=1), shifted)


def test_columns_in_the_wrong_order_for_a_matrix_are_noticed_from_the_outcomes(tmp_path):
    model = linear_model(tmp_path / "m.onnx", [[0, 1], [0, -1]])
    data = pd.DataFrame(RNG.normal(size=(500, 2)), columns=["a", "b"]).eval("y = a > b")

    assert not assess_with(model, data, features=["a", "b"], label="y").warnings
    assert (
        "no better than chance"
        in assess_with(model, data, features=["b", "a"], label="y").warnings[0]
    )


def test_a_one_hot_group_is_varied_and_reported_as_one_feature():
    colours = RNG.choice(["red", "green", "blue"], 600)
    data = pd.get_dummies(pd.DataFrame({"colour": colours, "grade": RNG.integers(3, size=600)}))
    members = ["colour_red", "colour_green", "colour_blue"]
    data.loc[0, members] = True

    def model(frame):
        assert (frame[members].sum(axis=1) == 1).all()
        return two_classes(frame.colour_red & (frame.grade == 2))

    result = assess_with(
        model,
        data,
        traffic={"one_hot": {"colour": members}, "categories": {"grade": ["A", "B", "C"]}},
        anchors={"rows": 60},
        policy={"forbidden": ["colour_red"]},
        checks={"only": ["forbidden"]},
    )

    assert (result.model.features, result.rows.rejected) == (("grade", "colour"), 1)
    assert {tuple(map(str, a.conditions)) for a in result.anchors if a.prediction == "1"} == {
        ("grade = C", "colour = red")
    }
    assert result.findings[0].subject == "colour"


def test_a_function_gets_the_users_own_values_and_types_back():
    data = pd.DataFrame(
        {
            "a": [1, 2, 3],
            "flag": [True, False, True],
            "category": pd.Categorical(["x", "y", None]),
            "text": pd.Series(["", None, "NA"], dtype=object),
            "waited": pd.to_timedelta([1, 2, None], unit="D"),
            "day": [date(2026, 3, day) for day in (1, 2, 3)],
        }
    )
    seen = []

    assess_with(lambda frame: seen.append(frame) or logistic(a=1)(frame), data)

    pd.testing.assert_frame_equal(seen[0].sort_values("a", ignore_index=True), data)
    assert seen[0].sort_values("a").text.tolist() == ["", None, "NA"]


def test_an_estimators_method_brings_its_features_and_classes():
    numbers = PEOPLE[["hours-per week"]]
    estimator = LogisticRegression().fit(numbers, 1 + (numbers.iloc[:, 0] > 40))

    assert assess(estimator.predict_proba, PEOPLE, QUICK).model.classes == ("1", "2")
    assert assess(estimator.predict, PEOPLE, QUICK).model.classes == ("1", "2")


def test_an_imputer_still_sees_its_own_marker(tmp_path):
    steps = (
        SimpleImputer(missing_values="?", strategy="most_frequent"),
        OneHotEncoder(handle_unknown="ignore"),
    )
    data = PEOPLE[["country"]]
    pipeline = make_pipeline(*steps, LogisticRegression()).fit(data, (data.country == "FR") * 1)
    onnx.save(to_onnx(pipeline, data[:1], target_opset=18), tmp_path / "m.onnx")

    for logged in (data, data.replace("?", None)):
        result = assess(tmp_path / "m.onnx", logged, QUICK)
        assert scores(result) == pytest.approx(
            scores(assess(pipeline.predict_proba, data, QUICK)), abs=1e-5
        )


def matched(labels, classes, file_classes=(), unknown=()):
    column = Column.of(np.array(labels, object if isinstance(labels[0], str) else float))
    return outcomes(
        column, OutputSpec("probabilities", None, classes, file_classes), unknown
    ).tolist()


@pytest.mark.parametrize(
    ("labels", "classes", "file_classes"),
    [
        ([" >50k.", "<=50K"], ("<=50K", ">50K"), ("<=50K", ">50K")),
        (["TRUE", "false"], ("0", "1"), ("0", "1")),
        ([1.0, 0.0], ("False", "True"), ("False", "True")),
        (["Y", "N"], ("no", "yes"), ("no", "yes")),
        ([1.0, 0.0], ("refused", "approved"), ()),
        ([1.0, -1.0], ("refused", "approved"), ("-1", "1")),
        (["mild", "none"], ("none", "mild"), ()),
    ],
)
def test_labels_spelled_another_way_are_matched_where_that_is_certain(
    labels, classes, file_classes
):
    assert matched(labels, classes, file_classes) == [1, 0]


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["good", "bad"], ("0", "1")),
        ([1.0, 0.0], ("bad", "good")),
        ([1.0, 2.0], ("0", "1")),
        (["yes"], ("0", "1", "2")),
    ],
)
def test_labels_are_refused_where_it_is_not(labels, classes):
    with pytest.raises(InputError, match=r"model\.classes"):
        matched(labels, classes, classes)


def test_labels_that_mean_no_outcome():
    assert np.isnan(matched(["N/A", "pending"], ("a", "b"), unknown=["Pending"])).all()


def test_an_input_that_the_model_drops_has_no_unknown_categories(tmp_path):
    columns = make_column_transformer((OneHotEncoder(), ["country"]))
    pipeline = make_pipeline(columns, LogisticRegression()).fit(
        PEOPLE, (PEOPLE.country == "FR") * 1
    )
    onnx.save(to_onnx(pipeline, PEOPLE[:1], target_opset=18), tmp_path / "m.onnx")

    result = assess(tmp_path / "m.onnx", PEOPLE, QUICK)

    assert ("branch" in result.model.features, result.warnings) == (True, ())
