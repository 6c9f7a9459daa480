"""Whatever happens to a file, the command ends with a result or with a message."""

import gzip

import numpy as np
import onnx
import pytest
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier


@pytest.fixture(params=["model", "parquet", "csv.gz", "jsonl.gz"])
def victim(request, project):
    project.edit("rows = 20", "rows = 0")
    traffic = project.traffic[:300]
    project.save(traffic)
    if request.param == "model":
        inputs = traffic[["income", "debt", "promo"]].to_numpy(np.float32)
        forest = RandomForestClassifier(2, max_depth=2, random_state=0).fit(inputs, traffic.outcome)
        onnx.save(
            to_onnx(forest, inputs[:1], name="forest", target_opset=18),
            project.folder / "model.onnx",
        )
        return project.folder / "model.onnx"
    path = project.folder / f"traffic.{request.param}"
    if request.param != "parquet":
        lines = traffic.to_json(orient="records", lines=True, date_format="iso")
        path.write_bytes(
            gzip.compress((traffic.to_csv() if "csv" in path.name else lines).encode(), mtime=0)
        )
    project.edit("traffic.parquet", path.name)
    return path


def test_a_truncated_file_exits_2(project, victim):
    content = victim.read_bytes()

    for length in np.linspace(0, len(content) - 1, 15, dtype=int):
        victim.write_bytes(content[:length])
        run = project.audit()
        assert (run.status, victim.name in run.err) == (2, True), (length, run.err)
    assert not (project.folder / ".xdl").exists()


def test_a_corrupt_file_exits_2_unless_it_is_still_valid(project, victim):
    content, rng, statuses = victim.read_bytes(), np.random.default_rng(0), []

    for _ in range(40):
        at = rng.integers(len(content) - 4)
        victim.write_bytes(content[:at] + rng.bytes(4) + content[at + 4 :])
        run = project.audit("--json")
        assert run.status in (0, 2), (at, run.err)
        statuses.append(run.status)
    assert 2 in statuses
