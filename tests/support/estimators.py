"""A table with every awkward type of column, and saved estimators opened against it as CSV."""

import pickle
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
from scipy.special import expit

from xdl_monitor.audit.in_memory import load_from_memory
from xdl_monitor.audit.loading import InputLoader
from xdl_monitor.config import as_settings

_ROWS = 300


def _customers():
    rng = np.random.default_rng(0)

    def pick(*values):
        return pd.Series([values[index] for index in rng.integers(len(values), size=_ROWS)])

    frame = pd.DataFrame(
        {
            "id": range(_ROWS),
            "income": rng.normal(size=_ROWS),
            "grade": pick(1, 2, 3),
            "member": pick(True, False),
            "zip": pick("10001", "94105", "60629"),
            "branch": pick("007", "012", "120"),
            "country": pick("NA", "None", "FR"),
            "rooms": pick(1, 2, 3, np.nan),
            "owner": pick(True, False, np.nan),
            "colour": pick("red", "blue", "blue", np.nan),
            "rate": pick(0.1, 0.2, 0.7),
            "joined": pd.to_datetime(pick("2024-01-13", "2024-06-02", "2024-11-30")),
            "note": pick("pays late", "pays on time", "none", "new customer"),
        }
    )
    # Every column matters, so that one in the wrong type changes the scores.
    effects = sum(pd.factorize(frame[name])[0] % 2 - 0.5 for name in frame.columns[2:])
    return frame.assign(late=(rng.random(_ROWS) < expit(frame.income + 2 * effects)).astype(int))


CUSTOMERS = _customers()
LATE = CUSTOMERS.late


class WritesAFile:
    """Loading its pickle makes a file, which shows that the pickle ran."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def load_frame(model, frame, /, **settings):
    """Load an audit's inputs from a model and a frame in memory."""
    return load_from_memory(model, frame, {"traffic": {"id": "id"}} | settings)


def load_file(path, *, model=None, traffic=None):
    """Load an audit's inputs from a trusted model's file, with `CUSTOMERS` as its log."""
    CUSTOMERS.to_csv(log := path.with_name("log.csv"), index=False)
    settings = {
        "model": {"path": str(path), "trust_code": True} | (model or {}),
        "traffic": {"source": str(log), "id": "id"} | (traffic or {}),
        "checks": {"only": []},
    }
    return InputLoader.open(as_settings(settings)).load()


def load_saved(folder, content, **sections):
    """Save anything with cloudpickle, and load it as `load_file` does."""
    (path := folder / "model.pkl").write_bytes(cloudpickle.dumps(content))
    return load_file(path, **sections)


def scores_of(inputs, *, as_worker=False):
    """Score the sample again, and return the rows in the log's order."""
    sample, model = inputs.traffic.sample, inputs.traffic.space.model
    model = pickle.loads(pickle.dumps(model)) if as_worker else model
    return model.score(sample.features)[np.argsort(np.array(sample.ids, int))]
