"""How a result is shown in a notebook and saved as a report.

The engine draws nothing. The package that does, `xdl_dashboards`, is found by its entry point when
a result is first shown, so that importing the engine loads no plotting library.
"""

from collections.abc import Callable
from typing import Any

from xdl_monitor.entry_points import declared
from xdl_monitor.errors import InputError
from xdl_monitor.results.record import Record

_GROUP = "xdl_monitor.views"


class Viewable(Record):
    """A record that a notebook shows as HTML."""

    def _repr_html_(self) -> str:
        html: str = view("notebook")(self)
        return html


def view(name: str) -> Callable[..., Any]:
    for point in declared(_GROUP):
        if point.name == name:
            function: Callable[..., Any] = point.load()
            return function
    raise InputError(f"The entry point {name} in {_GROUP} is missing. Install xdl-monitor again.")
