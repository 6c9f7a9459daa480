"""The example notebook runs in a real kernel, and shows what its text says."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "examples" / "notebook" / "audit.ipynb"


@pytest.mark.slow
def test_the_notebook_finds_the_leak_and_then_the_unequal_treatment(tmp_path, monkeypatch):
    for variable in ("IPYTHONDIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / "jupyter"))
    folder = tmp_path / "work"
    folder.mkdir()
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)

    NotebookClient(notebook, resources={"metadata": {"path": folder}}).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert {output.output_type for output in outputs} == {"execute_result"}  # nothing is printed
    shown = [output.data for output in outputs if "AuditResult" in output.data["text/plain"]]
    before, after = (data["text/plain"] for data in shown)
    assert "(leak): Is purchaser_type known" in before
    assert "purchaser_type" not in after
    assert "race" in after
    assert all("<svg" in data["text/html"] for data in shown)
    assert [path.name for path in folder.iterdir()] == ["audit.html"]
