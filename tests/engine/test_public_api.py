import subprocess
import sys
from datetime import UTC, date, datetime
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest

import xdl_monitor
from tests.support.models import linear_model

STORE_IMAGE_AND_TOKENIZER_LIBRARIES = {
    *("sqlalchemy", "sqlmodel", "alembic", "psycopg"),
    *("PIL", "skimage", "torch", "tokenizers", "transformers"),
}
MODEL_LIBRARIES = {"lightgbm", "xgboost", "catboost", "skops", "mlflow", "torch", "transformers"}


def test_importing_assess_loads_no_store_image_or_tokenizer_library():
    program = "import sys; from xdl_monitor import assess; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()

    assert "xdl_monitor.checks.registry" in loaded
    assert not STORE_IMAGE_AND_TOKENIZER_LIBRARIES.intersection(loaded)
    assert not {"xdl_dashboards", "matplotlib"}.intersection(loaded)


def test_an_onnx_model_loads_no_other_kind_of_models_library(tmp_path):
    model = linear_model(tmp_path / "model.onnx", np.ones((2, 1)), then="Sigmoid")
    program = (
        "import sys, xdl_flows.init; from xdl_monitor.audit.opening import Settings, open_model; "
        "open_model(Settings(model={'path': sys.argv[1]})); print(*sys.modules)"
    )

    loaded = subprocess.check_output([sys.executable, "-c", program, model], text=True).split()

    assert "onnxruntime" in loaded
    assert not MODEL_LIBRARIES.intersection(loaded)


def test_every_public_name_can_be_imported():
    exported = {name: getattr(xdl_monitor, name) for name in xdl_monitor.__all__}

    assert exported.pop("__version__") == version("xdl-monitor")
    assert {value.__name__ for value in exported.values()} == {
        *("assess", "run_audit", "compare", "explain_row", "anchor_text", "load_settings"),
        *("Settings", "AuditResult", "Finding", "Measure", "InputError"),
    }


def test_a_row_is_explained_from_the_path_of_an_audit_file(project):
    row = project.traffic.iloc[7]

    account = xdl_monitor.explain_row(project.file, row.request_id)

    assert account.prediction == ("yes" if 2 * row.income - row.debt + 2 * row.promo > 0 else "no")
    assert not (project.folder / ".xdl").exists()


@pytest.mark.parametrize("until", ["2026-03-08", date(2026, 3, 8), pd.Timestamp("2026-03-08")])
def test_a_window_can_end_at_a_date_or_at_text(project, until):
    result = xdl_monitor.run_audit(project.file, until=until)

    assert result.window.until == datetime(2026, 3, 8, tzinfo=UTC)


def test_a_mended_model_is_preferred_from_the_path_of_an_audit_file(project):
    faulty = (project.folder / "model.onnx").rename(project.folder / "faulty.onnx")
    project.mend_model()

    comparison = xdl_monitor.compare(project.file, faulty)

    assert (comparison.preferred, comparison.untrustworthy) == ("current", ("promo",))
