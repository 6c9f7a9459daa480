"""Everything that this plugin takes from Evidently's private or legacy interfaces.

Evidently has no public way to build a widget, to encode a snapshot as its UI does, or to read a
report's data from a preset. These may change in any release, which is why `pyproject.toml` caps
its version. Check this module first when raising that cap.
"""

import pandas as pd
from evidently._pydantic_compat import PrivateAttr  # from the pydantic that Evidently's models use
from evidently.core.report import Context
from evidently.legacy.model.widget import BaseWidgetInfo
from evidently.legacy.renderers.html_widgets import (
    CounterData,
    TabData,
    counter,
    group_widget,
    plotly_figure,
    table_data,
    text_widget,
    widget_tabs,
)
from evidently.legacy.utils import NumpyEncoder

__all__ = [
    "BaseWidgetInfo",
    "CounterData",
    "NumpyEncoder",
    "PrivateAttr",
    "TabData",
    "counter",
    "group_widget",
    "input_frames",
    "plotly_figure",
    "table_data",
    "text_widget",
    "widget_tabs",
]


def input_frames(context: Context) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Return the current and the reference data that a report is being run on."""
    current, reference = context._input_data
    return current.as_dataframe(), None if reference is None else reference.as_dataframe()
