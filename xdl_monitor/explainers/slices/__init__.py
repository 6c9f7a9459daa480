"""Finds the slices of a table, each a few conditions on its columns, where a number is highest."""

from xdl_monitor.explainers.slices.search import Slice, SliceFinder, find_slices

__all__ = ["Slice", "SliceFinder", "find_slices"]
