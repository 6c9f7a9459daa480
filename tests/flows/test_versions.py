"""A log that several versions of a model have written."""

import numpy as np
import pytest

from tests.support.models import linear_model
from tests.support.project import xdl


@pytest.fixture
def project(project):
    """Version 1.10, which ignores `promo`, takes over from 1.9 on the 11th."""
    is_old = project.traffic.received_at < "2026-03-11"
    scores = 2 * project.traffic.income - project.traffic.debt + 2 * is_old * project.traffic.promo
    project.traffic["served"] = np.where(scores > 0, "yes", "no")
    project.traffic["release"] = np.where(is_old, "1.9", "1.10")
    project.save(project.traffic)
    (project.folder / "model.onnx").rename(project.folder / "model-1.9.onnx")
    linear_model(project.folder / "model-1.10.onnx", [[0, 2], [0, -1], [0, 0]])
    project.edit('"model.onnx"', '"model-{version}.onnx"')
    project.edit(
        'label = "outcome"', 'label = "outcome"\nversion = "release"\nprediction = "served"'
    )
    project.add('[checks]\nonly = ["replay", "shortcut"]')
    return project


def test_rows_are_audited_with_the_model_that_scored_them(project):
    project.audit("--until", "2026-03-08")
    assert [finding["subject"] for finding in project.findings()] == ["promo"]

    result = project.audit("--json", "--until", "2026-03-15", "--fail-on", "warning")

    assert (result.status, result.json["model"]["version"]) == (0, "1.10")
    assert [
        (
            audit["model_version"],
            audit["rows_sampled"],
            audit["is_new_model"],
            len(audit["findings"]),
        )
        for audit in project.history()
    ] == [("1.10", 4 * 288, True, 0), ("1.9", 3 * 288, False, 1), ("1.9", 7 * 288, False, 1)]
    assert project.findings() == []
    assert "1.10 new" in xdl("history", project.file).out


def test_a_retired_models_file_may_be_gone_but_not_the_one_in_service(project):
    (project.folder / "model-1.9.onnx").unlink()
    assert "Version 1.9 was not audited" in project.audit("--json").json["warnings"][-1]

    (project.folder / "model-1.10.onnx").unlink()
    assert project.audit().status == 2


def test_a_version_in_service_that_cannot_be_audited_resolves_nothing(project):
    project.audit("--until", "2026-03-08")
    project.save(project.traffic.assign(release=np.resize(["1.9", "1.10"], 4032), served=None))
    (project.folder / "model-1.9.onnx").unlink()

    assert project.audit("--until", "2026-03-15").status == 3

    assert [finding["subject"] for finding in project.findings()] == ["promo"]


def test_a_row_is_explained_by_the_model_that_scored_it(project):
    def promo_weight(row):
        weights = xdl("explain", project.file, "--row", row, "--json").json["weights"]
        return sum(abs(weight["weight"]) for weight in weights if weight["feature"] == "promo")

    assert promo_weight("r10") > 0.2 > 0.05 > promo_weight("r4000")
    rows = xdl("explain", project.file, "r4000", "r10", "--json").json
    used = [{c["feature"] for c in row["contributions"] if c["contribution"]} for row in rows]
    assert used == [{"income", "debt"}, {"income", "debt", "promo"}]


def test_a_cell_of_the_log_cannot_lead_to_another_folder(project):
    project.save(project.traffic.assign(release="x/../../other"))

    run = project.audit()

    assert (run.status, "cannot be part of a file's name" in run.err) == (2, True)


def test_a_value_that_two_rows_have_is_no_version(project):
    project.traffic.loc[project.traffic.index[-2:], "release"] = "ann-smith"
    project.save(project.traffic)

    result = project.audit("--json").json

    assert (result["model"]["version"], result["rows"]["rejected"]) == ("1.10", 2)
    assert "too rare to be a version" in result["rows"]["rejections"][0]["reason"]
    assert "ann-smith" not in str([result["warnings"], result["failures"], project.history()])
