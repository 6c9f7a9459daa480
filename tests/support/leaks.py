"""Runs the leak check on a linear model that is fitted to a table."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support.checks import run_check
from xdl_monitor.checks.leak import Leak


def fitted(data):
    """Return a linear model of `y`, as a function of a frame. Floats are values, not classes."""
    inputs = data.drop(columns="y")
    columns = pd.get_dummies(inputs).columns

    def encode(frame):
        if not columns.equals(frame.columns):  # pandas is slow to find that there is nothing to do
            frame = pd.get_dummies(frame).reindex(columns=columns, fill_value=0)
        values = frame.to_numpy(float)
        return np.where(np.isnan(values), -9, values)

    is_regression = data.y.dtype == float
    estimator = LinearRegression() if is_regression else LogisticRegression()
    model = make_pipeline(StandardScaler(), estimator).fit(encode(inputs), data.y)
    score = model.predict if is_regression else model.predict_proba
    return lambda frame: score(encode(frame))


def check_fitted(data, options=None, **settings):
    """Return the leak check's outcome for a linear model of this table's column `y`."""
    return run_check(Leak, fitted(data), data, options, label="y", **settings)


def found(outcome):
    """Return each flag's severity, subject and related features."""
    return [(flag.severity, flag.measure.subject, *flag.related) for flag in outcome.flags]
