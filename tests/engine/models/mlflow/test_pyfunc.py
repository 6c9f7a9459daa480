"""Custom pyfuncs: the arguments that they get, and the forms in which they answer."""

import pickle
import shutil

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.models import infer_signature
from scipy.special import expit

from tests.support.exports import loaded
from tests.support.mlflow_models import applicants, opened, save, scored
from tests.support.project import xdl
from xdl_monitor.data.sample import Column
from xdl_monitor.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:Hint. Inferred schema")

FRAME, OUTCOMES = applicants()
ROW = {"income": Column.of(np.array([0.5]))}
SCRIPT = """\
import mlflow, numpy, pydantic

class Applicant(pydantic.BaseModel):
    income: float
    loans: int

class Model(mlflow.pyfunc.PythonModel):
    def load_context(self, context):
        self.weight = float(open(context.artifacts["weight"]).read())

    def predict(self, model_input: list[Applicant], params=None) -> list[float]:
        print(model_input)
        return [self.weight * row.income + row.loans for row in model_input]

mlflow.models.set_model(Model())
"""


def pyfunc(folder, answer, example=None):
    """Save a pyfunc that returns `answer(rows)`."""

    class Custom(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            return answer(model_input)

    signature = False if example is None else infer_signature(example)
    return save(mlflow.pyfunc, Custom(), folder, signature=signature)


def of_chance(folder, answer):
    return pyfunc(folder, lambda rows: answer(expit(rows.income.to_numpy())), FRAME[["income"]])


def test_two_strings_are_a_pair_of_texts(tmp_path):
    pairs = pd.DataFrame({"query": ["NA", "1"], "passage": ["a b", "2"]})
    folder = pyfunc(tmp_path / "m", lambda rows: (rows["query"] + rows.passage).str.len(), pairs)

    assert loaded(folder, pairs, "text", trust_code=True, output="value")[1].tolist() == [[5], [2]]


def test_it_gets_each_type_that_its_signature_enforces(tmp_path):
    frame = FRAME.assign(
        rate=FRAME.income.astype("float32"),
        visits=FRAME.loans.astype("int32"),
        joined=pd.Timestamp("2026-01-01") + pd.to_timedelta(FRAME.loans, "D"),
        cover=np.where(FRAME.loans > 1, "None", "Full"),
        note=np.where(FRAME.is_new, "late", None),
    )

    def value(rows):
        parts = rows.rate, rows.visits, rows.joined.dt.day, rows.note.isna(), ~rows.is_new
        parts += (rows.cover == "None",)
        return (
            sum(part.to_numpy(float) for part in parts) + (rows.region == "02") + (rows.loans & 1)
        )

    log = frame.assign(joined=frame.joined.dt.strftime("%Y-%m-%dT%H:%M:%SZ"))
    folder = pyfunc(tmp_path / "m", value, frame)

    _, scores = scored(folder, log[log.columns[::-1]], trust_code=True, output="value")

    assert scores[:, 0] == pytest.approx(value(frame), abs=1e-6)


@pytest.mark.parametrize("example", [None, FRAME[["income", "loans"]].to_numpy("float32")])
def test_without_names_it_gets_the_listed_features(tmp_path, example):
    folder = pyfunc(tmp_path / "m", lambda rows: np.asarray(rows) @ [1, 2], example)

    traffic = {"features": ["income", "loans"]}
    _, scores = scored(folder, FRAME, traffic, trust_code=True, output="value")

    assert scores[:, 0] == pytest.approx(FRAME.income + 2 * FRAME.loans, abs=1e-6)


def test_a_model_logged_as_code_gets_its_records_and_prints_nothing(tmp_path, capsys, monkeypatch):
    (tmp_path / "script.py").write_text(SCRIPT)
    (tmp_path / "weight.txt").write_text("3")
    artifacts = {"weight": str(tmp_path / "weight.txt")}
    folder = save(mlflow.pyfunc, str(tmp_path / "script.py"), tmp_path / "m", artifacts=artifacts)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(elsewhere)
    capsys.readouterr()

    model, scores = scored(folder, FRAME, trust_code=True, output="value")

    assert scores[:, 0] == pytest.approx(3 * FRAME.income + FRAME.loans)
    assert [*model.identity.files] == [
        "model/MLmodel",
        "model/artifacts/weight.txt",
        "model/script.py",
    ]
    assert (capsys.readouterr(), [*elsewhere.iterdir()]) == (("", ""), [])


def words(chance, cut_off=0.5):
    return np.where(chance >= cut_off, "yes", "no")


@pytest.mark.parametrize(
    ("answer", "classes"),
    [
        (lambda p: np.column_stack([1 - p, p]), ("0", "1")),
        (lambda p: pd.DataFrame({"no": 1 - p, "yes": p}), ("no", "yes")),
        (
            lambda p: pd.DataFrame({"proba_0": 1 - p, "proba_1": p, "label": words(p)}),
            ("no", "yes"),
        ),
        (
            lambda p: pd.DataFrame({"prediction": p > 0.5, "score": p, "model": "v1"}),
            ("False", "True"),
        ),
        (lambda p: pd.DataFrame({"probability": p, "threshold": 0.5}), ("0", "1")),
        (lambda p: pd.DataFrame({"label": words(p), "score": np.maximum(p, 1 - p)}), ("no", "yes")),
        (lambda p: {"predictions": words(p), "probabilities": np.c_[1 - p, p]}, ("no", "yes")),
        (lambda p: [{"scores": {"no": 1 - q, "yes": q}} for q in p], ("no", "yes")),
    ],
    ids=["array", "classes", "numbered", "label", "named", "confidence", "dictionary", "records"],
)
def test_probabilities_are_found_in_each_usual_form(tmp_path, answer, classes):
    model, scores = scored(of_chance(tmp_path / "m", answer), FRAME, trust_code=True)

    assert (model.output_spec.kind, model.output_spec.classes) == ("probabilities", classes)
    assert scores[:, 1] == pytest.approx(expit(FRAME.income), abs=1e-6)


def test_a_label_beside_a_score_gives_the_cut_off(tmp_path):
    folder = of_chance(tmp_path / "m", lambda p: pd.DataFrame({"p": p, "decision": words(p, 0.7)}))

    model, _ = scored(folder, FRAME, trust_code=True)

    assert model.task.threshold == pytest.approx(0.7, abs=0.005)


@pytest.mark.parametrize(
    "answer",
    [
        lambda p: np.array(["a", "b", "c"])[(3 * p).astype(int)],
        # Only the winner's probability is known, which says nothing of the other two.
        lambda p: pd.DataFrame(
            {"label": np.array(["a", "b", "c"])[(3 * p).astype(int)], "score": 0.4 + 3 * p % 1 / 2}
        ),
    ],
)
def test_labels_are_audited_as_labels(tmp_path, answer):
    model, scores = scored(of_chance(tmp_path / "m", answer), FRAME, trust_code=True)

    assert (model.output_spec.kind, model.output_spec.classes) == ("labels", ("a", "b", "c"))
    assert (scores.argmax(axis=1) == (3 * expit(FRAME.income)).astype(int)).all()


def test_a_feature_that_comes_back_with_the_answer_is_not_taken_for_it(tmp_path):
    frame = FRAME.rename(columns={"income": "credit_score"})
    folder = pyfunc(tmp_path / "m", lambda rows: rows.assign(price=-rows.credit_score), frame)

    _, scores = scored(folder, frame, trust_code=True, output="value")

    assert scores[:, 0] == pytest.approx(-frame.credit_score)


def test_one_of_several_values_must_be_chosen(tmp_path):
    folder = of_chance(tmp_path / "m", lambda p: pd.DataFrame({"price": 9 * p, "days": 30 * p}))

    with pytest.raises(InputError, match=r"'price', 'days'. Set model\.output_name"):
        scored(folder, FRAME, trust_code=True)
    _, scores = scored(folder, FRAME, trust_code=True, output_name="days", output="value")

    assert scores[:, 0] == pytest.approx(30 * expit(FRAME.income))


def test_one_answer_for_a_whole_batch_is_explained(tmp_path):
    folder = of_chance(tmp_path / "m", lambda p: {"probability": p[0]})

    with pytest.raises(InputError, match="an answer for each row"):
        scored(folder, FRAME, trust_code=True)


def test_a_worker_refuses_a_folder_that_was_replaced(tmp_path):
    sent = pickle.dumps(opened(of_chance(tmp_path / "m", lambda p: p), trust_code=True))
    shutil.rmtree(tmp_path / "m")
    of_chance(tmp_path / "m", lambda p: 1 - p)

    with pytest.raises(InputError, match="found another model"):
        pickle.loads(sent).predict(ROW)


def test_a_missing_module_is_named(tmp_path):
    folder = of_chance(tmp_path / "m", lambda p: p)
    (folder / "python_model.pkl").write_bytes(b"cnot_installed\nModel\n.")

    with pytest.raises(InputError, match="needs the module 'not_installed'"):
        opened(folder, trust_code=True)


@pytest.fixture
def of_dictionaries(tmp_path):
    class Hinted(mlflow.pyfunc.PythonModel):
        def predict(self, model_input: list[dict[str, float]]) -> list[float]:
            return [float(expit(row["income"])) for row in model_input]

    return save(mlflow.pyfunc, Hinted(), tmp_path / "m")


def test_a_gap_reaches_a_dictionary_of_floats_as_nan(of_dictionaries):
    frame = FRAME[["income"]].assign(loans=FRAME.loans.mask(FRAME.is_new))

    traffic = {"features": list(frame)}
    _, scores = scored(of_dictionaries, frame, traffic, trust_code=True, output="probabilities")

    np.testing.assert_allclose(scores[:, 1], expit(frame.income), atol=1e-6)


def test_init_does_not_doubt_the_order_of_a_dictionary(of_dictionaries, tmp_path):
    FRAME[["loans", "income"]].assign(y=OUTCOMES).to_csv(log := tmp_path / "log.csv", index=False)
    options = "--label", "y", "--trust-code", "--out", tmp_path / "audit.toml"

    run = xdl("init", of_dictionaries, log, *options)

    assert run.status == 0, run.err
    assert "the log's order" not in run.out


@pytest.mark.parametrize("name", ["yhat", "prediction"])
def test_a_forecast_in_whole_numbers_is_told_from_its_interval(tmp_path, name):
    def forecast(rows):
        units = (100 * rows.income).round().astype(int)
        return pd.DataFrame({f"{name}_lower": units - 20, name: units, f"{name}_upper": units + 20})

    folder = pyfunc(tmp_path / "m", forecast, FRAME[["income"]])

    _, scores = scored(folder, FRAME, trust_code=True, output="value")

    np.testing.assert_allclose(scores[:, 0], (100 * FRAME.income).round())
