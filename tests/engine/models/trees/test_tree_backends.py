"""What the three libraries' back ends share: files, refusals, objects in memory and workers."""

import json
import pickle
import struct

import catboost
import lightgbm
import numpy as np
import pytest
import xgboost

from tests.support.boosters import (
    APPLICANTS,
    APPROVED,
    CATBOOST,
    LIGHTGBM,
    NUMBERS,
    TIER,
    XGBOOST,
    as_categories,
    assert_scores,
    load,
)
from xdl_monitor import InputError
from xdl_monitor.config import Settings
from xdl_monitor.data.sample import Column
from xdl_monitor.locations import locate
from xdl_monitor.modalities.table.modality import TableModality
from xdl_monitor.models.backends.trees.backend import LoadedTreeBackend, is_tree_model

TABLE = as_categories(NUMBERS.assign(grade=APPLICANTS.grade), "grade")
COLUMNS = {
    name: Column.of(cells.to_numpy(object if name == "grade" else float))
    for name, cells in TABLE.items()
}
CLASSIFIERS = {
    "LightGBM": lambda: lightgbm.LGBMClassifier(**LIGHTGBM),
    "XGBoost": lambda: xgboost.XGBClassifier(**XGBOOST, enable_categorical=True, missing=1),
    "CatBoost": lambda: catboost.CatBoostClassifier(**CATBOOST, cat_features=["grade"]),
}


def saved(model, path):
    getattr(model, "booster_", model).save_model(str(path))
    return path


@pytest.fixture(scope="module", params=CLASSIFIERS)
def fitted(request):
    return request.param, CLASSIFIERS[request.param]().fit(TABLE, APPROVED)


def test_a_wrapper_in_memory_scores_alike_after_pickling_and_prints_nothing(fitted, capfd):
    library, model = fitted
    assert is_tree_model(model)

    backend = LoadedTreeBackend(model, Settings(), TableModality.input_format)
    output = pickle.loads(pickle.dumps(backend)).probe(COLUMNS)

    assert capfd.readouterr() == ("", "")
    assert (backend.format, output.likely_kind) == (library, "probabilities")
    np.testing.assert_allclose(output.values[:, -1], model.predict_proba(TABLE)[:, 1], atol=1e-6)


def test_a_wrapper_that_was_never_fitted_is_refused(fitted):
    with pytest.raises(InputError, match="cannot be used"):
        LoadedTreeBackend(CLASSIFIERS[fitted[0]](), Settings(), TableModality.input_format)


def test_a_file_on_an_object_store_is_known_by_its_content(fitted, tmp_path):
    library, model = fitted
    remote = locate(f"memory://{tmp_path.name}/model")
    remote.write_bytes(saved(model, tmp_path / "model.ubj").read_bytes())

    assert TableModality.open_model(remote, Settings()).format == library


@pytest.mark.parametrize("share", [0.05, 0.5, 0.97])
def test_a_truncated_file_is_refused(fitted, tmp_path, share):
    path = saved(fitted[1], tmp_path / "model.ubj")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])

    with pytest.raises(InputError, match=f"(?i)is a damaged {fitted[0]} model"):
        load(path, TABLE)


@pytest.mark.parametrize("lost", [1, 5, 1000])
def test_a_cut_xgboost_file_never_reaches_the_parser_that_would_overrun_it(tmp_path, lost):
    path = saved(CLASSIFIERS["XGBoost"]().fit(TABLE, APPROVED), tmp_path / "model.ubj")
    path.write_bytes(path.read_bytes()[:-lost])

    with pytest.raises(InputError, match="cut short"):
        load(path, TABLE)


def test_a_lightgbm_tree_that_cannot_be_parsed_does_not_abort_the_process(tmp_path):
    path = saved(CLASSIFIERS["LightGBM"]().fit(TABLE, APPROVED), tmp_path / "model.txt")
    path.write_text(path.read_text().replace("left_child=", "left_xxxxx="))

    with pytest.raises(InputError, match="left_child"):
        load(path, TABLE)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.json", json.dumps({"weights": [1]}).encode(), "is no model that LightGBM"),
        ("model.json", b'[\n  { "nodeid": 0, "depth": 0', "Use save_model"),
        ("model.dump", b"booster[0]:\n0:[f0<1]", "Use save_model"),
        ("0001.model", b"binf" + bytes(200), "old binary format"),
        (
            "0001.model",
            bytes(136) + struct.pack("<Q15sQ6s", 15, b"binary:logistic", 6, b"gbtree"),
            "old binary format",
        ),
    ],
)
def test_other_files_are_told_apart(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)

    with pytest.raises(InputError, match=message):
        load(tmp_path / name, TABLE)


@pytest.mark.parametrize(
    ("ranker", "queries"),
    [
        (lightgbm.LGBMRanker(**LIGHTGBM), {"group": [20] * 20}),
        (xgboost.XGBRanker(**XGBOOST), {"group": [20] * 20}),
        (catboost.CatBoostRanker(**CATBOOST), {"group_id": np.arange(400) // 20}),
    ],
    ids=CLASSIFIERS,
)
def test_a_ranker_is_audited_only_as_a_value(tmp_path, ranker, queries):
    path = saved(ranker.fit(NUMBERS, TIER, **queries), tmp_path / "model.ubj")

    with pytest.raises(InputError, match="is a ranker"):
        load(path, NUMBERS)
    assert_scores(load(path, NUMBERS, {"output": "value"}), ranker.predict(NUMBERS))
