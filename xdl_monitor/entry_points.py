"""Finds the checks and explainers that other packages add."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from xdl_monitor.errors import InputError, first_line


def with_installed(built_in: Sequence[type[Any]], group: str, base: type[Any]) -> dict[str, Any]:
    """The built-in classes, and then those of the entry-point group, by their names."""
    classes = {own.name: own for own in built_in}
    for point in declared(group):
        source = f"The entry point {point.name} = {point.value} in {group}"
        try:
            loaded = point.load()
        except Exception as error:  # another package's code may raise anything
            raise InputError(f"{source} cannot be loaded: {first_line(error)}") from error
        is_subclass = isinstance(loaded, type) and issubclass(loaded, base)
        if not is_subclass or getattr(loaded, "name", None) != point.name:
            raise InputError(f"{source} must be a {base.__name__} whose name is {point.name!r}.")
        if classes.setdefault(point.name, loaded) is not loaded:
            raise InputError(f"{source} has a name that is taken.")
    return classes


@cache
def declared(group: str) -> list[EntryPoint]:
    return sorted(entry_points(group=group), key=lambda point: point.name)
