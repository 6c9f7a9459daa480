"""Later audits reuse the oracle and the generators, for as long as those fit the traffic."""

from datetime import UTC, datetime

import numpy as np
import pytest

from tests.support.models import linear_model
from tests.support.project import xdl
from xdl_monitor import run_audit
from xdl_monitor.results.redaction import without_rows

FIRST_WEEK = datetime(2026, 3, 8, tzinfo=UTC)


@pytest.fixture
def project(project):
    noise = np.random.default_rng(1).normal(0, 0.2, len(project.traffic))
    project.traffic["sex"] = np.where(project.traffic.debt + noise > 0, "f", "m")
    project.save(project.traffic)
    project.edit("rows = 20", "rows = 0")
    project.add('[policy]\nprotected = ["sex"]\n[checks]\nonly = ["confounding"]')
    project.add("[checks.confounding]\ngenerators = 3\nexemplars = 400")
    return project


def origins(result):
    return {artefact.role: artefact.origin for artefact in result.artefacts()}


@pytest.mark.slow
def test_fits_are_reused_until_the_traffic_moves_and_a_repeat_is_the_same(project):
    first, second = run_audit(project.file, until=FIRST_WEEK), run_audit(project.file)
    repeat = run_audit(project.file, until=FIRST_WEEK)
    project.save(project.traffic.assign(debt=3 - project.traffic.debt))
    moved = run_audit(project.file)

    assert origins(first) == origins(moved) == {"oracle": "fitted", "generators": "fitted"}
    assert set(origins(second).values()) == {"reused"}
    assert [a.sha256 for a in second.artefacts()] == [a.sha256 for a in first.artefacts()]
    assert repeat.checks == first.checks


def test_a_rerun_reads_the_same_further_rows_and_tells_if_they_changed(project):
    project.edit("[traffic]", "[traffic]\nsample = 400")
    project.edit("exemplars = 400", "min_oracle_accuracy = 0.99")  # so that nothing is searched
    project.save(project.traffic.drop(index=range(3000, 3300)))
    result = run_audit(project.file)

    def rerun(traffic):
        project.save(traffic)
        return xdl("verify", project.file, "--rerun", result.id, "--json").json["rerun"]

    further = {*result.larger_ids} - {*result.sampled_ids}
    assert (len(result.sampled_ids), len(further)) == (400, 1200)
    assert not without_rows(result).larger_ids
    assert rerun(project.traffic)["outcome"] == "same"  # though 300 rows have come late
    lost = rerun(project.traffic[project.traffic.request_id != min(further)])
    assert (lost["outcome"], "further rows" in lost["differences"][0]) == ("inputs_changed", True)


def test_compare_shows_both_models_confounding_and_confidence(project):
    gentle = linear_model(project.folder / "gentle.onnx", [[0, 0.5], [0, 0], [0, 0]])
    linear_model(project.folder / "model.onnx", [[0, 1], [0, -4], [0, 0]])
    plot = project.folder / "paths.svg"

    comparison = xdl("compare", project.file, gentle, "--json", "--plot", plot).json

    current, other = comparison["current"], comparison["other"]
    assert [model["confounding"][0]["verdict"] for model in (current, other)] == [
        "flagged",
        "passed",
    ]
    steep, flat = (model["confidence"]["lines"][0]["y"][-1] for model in (current, other))
    assert steep > 0.9 > 0.75 > flat > 0.5
    assert "Towards yes: model.onnx" in plot.read_text()
